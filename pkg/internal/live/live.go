// Package live reads a running cluster. Every read is consistent, and its
// client cannot write.
package live

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const connectTimeout = 10 * time.Second

// Options configures a Source.
type Options struct {
	Config  *rest.Config
	Context string
	Schema  *state.Schema
	// Namespace is listed instead when the whole cluster may not be.
	Namespace string
	ChunkSize int
	// NoKubelets leaves the nodes unasked.
	NoKubelets bool
	Kubelets   KubeletOptions
	// Probe lists the API servers whose caches may be measured: "auto" or HOST:PORT.
	Probe []string
	// Progress, if set, is told what is being waited for.
	Progress func(string)
}

// Source is a connected cluster.
type Source struct {
	options Options
	link
	uid string
	// groups maps each served API group to its versions; nil if discovery failed.
	groups    atomic.Pointer[map[string][]string]
	leases    leaseHistory
	stops     stopHistory
	unreached unreachedPorts
	known     knownRecords
	detour    detour
	// reachesNodes is set once a kubelet has answered at its own IP.
	reachesNodes atomic.Bool
}

// Connect checks that the cluster answers and accepts our credentials.
func Connect(ctx context.Context, options Options) (*Source, error) {
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	if err := options.Kubelets.complete(options.Config); err != nil {
		return nil, err
	}
	s := &Source{options: options}
	if err := s.open(options.Config); err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	ctx = s.timed(ctx)
	options.Progress("connecting")
	uid, err := s.identify(ctx)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.uid = uid
	s.rediscover(ctx)
	return s, nil
}

// Cluster has no UID if we may not read kube-system.
func (s *Source) Cluster() state.Cluster {
	return state.Cluster{Context: s.options.Context, UID: s.uid}
}

// Config is how the cluster was reached.
func (s *Source) Config() *rest.Config { return s.options.Config }

// Now is the API server's clock, which is what the ages in objects go by.
func (s *Source) Now() state.Time { return state.At(time.Now().Add(time.Duration(s.skew.Load()))) }

// Settle waits before the second look.
func (s *Source) Settle(ctx context.Context, wait time.Duration) (bool, error) {
	return true, kube.Countdown(ctx, wait, "waiting to check again, in case a finding is transient", s.options.Progress)
}

// identify makes a read that has to reach etcd. It returns no UID if we may not read kube-system.
func (s *Source) identify(ctx context.Context) (uid string, err error) {
	var namespace state.Namespace
	request := kube.Request{Path: kube.Path(state.Namespaces.Kind, "", metav1.NamespaceSystem)}
	err = s.get(ctx, connectTimeout, request, kube.Into(&namespace))
	switch {
	case login.Failed(err):
		return "", err
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case kube.ServerSaid(err, http.StatusForbidden) && strings.Contains(err.Error(), `"system:anonymous"`):
		return "", fmt.Errorf("the API server at %s received no credentials; log in, or choose another --context", s.host())
	case err == nil, kube.ServerSaid(err, http.StatusForbidden):
		return namespace.UID.String(), nil
	case kube.Code(err) == http.StatusUnauthorized:
		return "", s.unauthorized()
	case untrusted(err):
		return "", fmt.Errorf("the certificate of %s is not trusted: %w; check the kubeconfig's certificate-authority", s.host(), err)
	}
	return "", fmt.Errorf("cannot reach the API server at %s: %w; check the network and --context, or scan saved files with --from", s.host(), err)
}

func (s *Source) host() string { return secret.FromAddress(s.options.Config.Host) }

func (s *Source) unauthorized() error {
	return fmt.Errorf("%s rejected the credentials (expired or invalid); log in again, then retry", s.host())
}
