package live

import (
	"context"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
)

// nearby is a reply time that only a local network gives. There, gzip costs
// the API server more time than the smaller reply saves.
const nearby = 5 * time.Millisecond

// link is how the API server is reached.
type link struct {
	// client multiplexes small requests. bulk uses HTTP/1.1, which moves a long list for less CPU.
	client, bulk *kube.Client
	// streaming is client without --request-timeout, for watches.
	streaming *kube.Client
	near      atomic.Bool
	// skew is how far the API server's clock is ahead of ours, in nanoseconds.
	skew atomic.Int64
}

func (l *link) open(config *rest.Config) (err error) {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockReader{next: next, skew: &l.skew} })
	if l.client, err = kube.NewReader(config); err != nil {
		return err
	}
	l.streaming = l.client.WithoutTimeout()
	config.NextProtos = []string{"http/1.1"}
	l.bulk, err = kube.NewReader(config)
	return err
}

// Close closes the connections to the API server.
func (l *link) Close() {
	l.client.Close()
	l.bulk.Close()
}

// timed notes whether a request made with the context is answered at once.
// Connecting is not timed, because a tunnel on this machine would look near.
func (l *link) timed(ctx context.Context) context.Context {
	var sent atomic.Pointer[time.Time]
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { sent.Store(new(time.Now())) },
		GotFirstResponseByte: func() {
			if start := sent.Load(); start != nil && time.Since(*start) < nearby {
				l.near.Store(true)
			}
		},
	})
}
