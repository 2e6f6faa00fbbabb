package login

import (
	"context"
	"net/http"
	"sync"
)

// Interruptible lets a request's context end the wait for a kubeconfig's auth-provider.
// The one for OIDC renews its token without a context or a time limit.
func Interruptible(next http.RoundTripper, server string) http.RoundTripper {
	return interruptible{next: next, server: server}
}

type interruptible struct {
	next   http.RoundTripper
	server string
}

// abandoned holds, by server, a channel that is closed when the last request that was given up has ended.
var abandoned sync.Map

func (i interruptible) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	// While one request is stuck in the provider, more would only pile up behind it.
	if ended, ok := abandoned.Load(i.server); ok {
		select {
		case <-ended.(chan struct{}):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	var response *http.Response
	var err error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		response, err = i.next.RoundTrip(request)
	}()
	select {
	case <-ended:
		return response, err
	case <-ctx.Done():
		// A reply that still comes needs no closing, because the end of the context does that.
		abandoned.Store(i.server, ended)
		return nil, context.Cause(ctx)
	}
}
