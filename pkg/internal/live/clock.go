package live

import (
	"net/http"
	"regexp"
	"sync/atomic"
	"time"
)

// clockReader learns the API server's time from its replies, refusals included.
type clockReader struct {
	next http.RoundTripper
	skew *atomic.Int64
}

// datePrecision allows for a header that counts whole seconds, and for the way back.
const datePrecision = 3 * time.Second

// proxied replies carry the date of a kubelet or a pod.
var proxied = regexp.MustCompile(`/(nodes|pods)/[^/]+/proxy(/|$)`)

func (c clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	if err != nil || proxied.MatchString(request.URL.Path) {
		return response, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		if ahead := time.Until(date); (ahead - time.Duration(c.skew.Load())).Abs() > datePrecision {
			c.skew.Store(int64(ahead))
		}
	}
	return response, nil
}
