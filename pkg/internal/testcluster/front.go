package testcluster

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
)

// Front is a proxy before the API server. It records requests, lets a test
// tamper with them, and stands in for simulated kubelets.
type Front struct {
	URL string

	mutex     sync.Mutex
	requests  []Request
	intercept Interceptor
	ahead     atomic.Int64
}

// Request is one that Front has received.
type Request struct {
	Method, Path, Body, UserAgent string
	Query                         url.Values
}

// Interceptor handles a request in place of next.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

func (c *Cluster) startFront() *Front {
	target, err := url.Parse(c.Config.Host)
	c.must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	c.must(err)
	quiet := log.New(io.Discard, "", 0)
	upstream := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet}
	front := &Front{}
	upstream.ModifyResponse = func(response *http.Response) error {
		response.Header.Set("Date", front.Now().UTC().Format(http.TimeFormat))
		return nil
	}
	next := c.standIns(c.measuring(upstream))
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if intercept := front.record(r); intercept != nil {
			intercept(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	}))
	certificate, err := tls.LoadX509KeyPair(c.path("tls.crt"), c.path("tls.key"))
	c.must(err)
	server.TLS, server.EnableHTTP2, server.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, true, quiet
	server.StartTLS()
	c.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	front.URL = server.URL
	return front
}

func (f *Front) record(r *http.Request) Interceptor {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.requests = append(f.requests, Request{r.Method, r.URL.Path, string(body), r.UserAgent(), r.URL.Query()})
	return f.intercept
}

// Intercept routes every request through a function; nil ends that.
func (f *Front) Intercept(intercept Interceptor) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.intercept = intercept
}

// Advance sets the clock that clients are shown ahead, so that objects look older than they are.
func (f *Front) Advance(d time.Duration) { f.ahead.Add(int64(d)) }

// Now is the clock that clients are shown.
func (f *Front) Now() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }

// Take returns the requests since the last Take or Writes.
func (f *Front) Take() []Request {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	taken := f.requests
	f.requests = nil
	return taken
}

// Writes is Take without the GETs and the bookkeeping, and without what a test's own kubectl sent.
func (f *Front) Writes() []Request {
	return slices.DeleteFunc(f.Take(), func(r Request) bool {
		return r.Method == http.MethodGet || strings.HasPrefix(r.UserAgent, "kubectl/") || IsBookkeeping(r.Path) || IsDryRunOfAPlan(r.Method, r.Query)
	})
}

// IsBookkeeping reports the path of a POST that changes no workload: a review, which stores nothing, or an Event.
func IsBookkeeping(path string) bool {
	return strings.HasSuffix(path, "reviews") || strings.HasSuffix(path, "/events")
}

// IsDryRunOfAPlan reports the dry run by which a plan asks whether a pod would be admitted, or whether a name is taken.
func IsDryRunOfAPlan(method string, query url.Values) bool {
	return method == http.MethodPost && query.Get("dryRun") == "All" && !query.Has("timeout")
}
