package live

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
)

const attempts = 4

// get makes a GET, trying again after faults that tend to pass. All attempts
// share the time limit.
func (s *Source) get(ctx context.Context, limit time.Duration, request kube.Request, read func(*http.Response) error) error {
	return getFrom(ctx, s.client, limit, request, read)
}

func getFrom(ctx context.Context, client *kube.Client, limit time.Duration, request kube.Request, read func(*http.Response) error) error {
	if err := client.LogIn(ctx); err != nil {
		return err
	}
	ctx, cancel := within(ctx, limit)
	defer cancel()
	request.Method = http.MethodGet
	pause := 100 * time.Millisecond
	for attempt := 1; ; attempt++ {
		err := client.Do(ctx, request, read)
		switch {
		case err == nil:
			return nil
		case login.Failed(err):
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case attempt == attempts || !isRetryable(err):
			return err
		}
		wait := pause
		if failed, ok := errors.AsType[*kube.Error](err); ok {
			wait = max(wait, failed.RetryAfter)
		}
		if kube.Sleep(ctx, wait) != nil {
			return err
		}
		pause *= 3
	}
}

func within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %s", limit))
}

// permanent marks an error that another attempt would only repeat.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isRetryable(err error) bool {
	if failed, ok := errors.AsType[*kube.Error](err); ok {
		return (failed.Code == http.StatusTooManyRequests || failed.Code >= 500) && !unreachable(failed)
	}
	_, final := errors.AsType[permanent](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	return !final && !untrusted(err) && !unresolved
}

// unreachable reports that the API server works and what it proxies to does not. A log has words of its own:
// the failed dial to the kubelet, or that the Node has no address. A connection that was only dropped is worth another try.
func unreachable(err *kube.Error) bool {
	has := func(words string) bool { return strings.Contains(err.Message, words) }
	return has(proxyFailure) || has("/containerLogs/") && has("dial tcp") || has("no preferred addresses found")
}

func untrusted(err error) bool {
	_, ok := errors.AsType[*tls.CertificateVerificationError](err)
	return ok
}
