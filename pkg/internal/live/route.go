package live

import (
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// KubeletAccess is the way to the kubelets.
type KubeletAccess string

// The ways.
const (
	// Auto is Proxy, and in a pod Direct where the proxy is forbidden.
	Auto KubeletAccess = "auto"
	// Proxy goes through the API server, which needs nodes/proxy.
	Proxy KubeletAccess = "proxy"
	// Direct dials each Node's own IP, which needs nodes/pods and nodes/metrics.
	Direct KubeletAccess = "direct"
)

// KubeletOptions say how kubelets are reached. The zero value is the proxy.
type KubeletOptions struct {
	Access KubeletAccess
	// InPod means that we run in the cluster that we read.
	InPod bool
	// Roots verify kubelets in place of the cluster's CA.
	Roots *x509.CertPool
	// Insecure sends credentials to kubelets that are not verified.
	Insecure bool
}

// complete leaves Auto only where it may take the detour, and sets Roots wherever kubelets may be dialed.
func (o *KubeletOptions) complete(config *rest.Config) (err error) {
	// A kubelet would ignore the impersonation, and judge the user's own permissions.
	switch {
	case o.Access == Direct && impersonates(config):
		return errors.New("kubelets do not support impersonation; remove --as, or use --kubelet-access=proxy")
	case o.Access == Direct:
	case o.Access == Auto && o.InPod && !impersonates(config):
	default:
		o.Access = Proxy
		return nil
	}
	if o.Roots == nil {
		o.Roots, err = kube.ClusterCA(config)
	}
	return err
}

func impersonates(config *rest.Config) bool {
	as := config.Impersonate
	return as.UserName != "" || as.UID != "" || len(as.Groups) > 0
}

// getKubelet reads a page of a kubelet, by whichever way is open.
func (s *Source) getKubelet(ctx context.Context, limit time.Duration, page kube.KubeletPage, accept string, read func(*http.Response) error) error {
	if s.options.Kubelets.Access != Direct && !s.detour.isOpen() {
		err := s.get(ctx, limit, kube.Request{Path: page.Proxied(), Accept: accept}, read)
		if !kube.ServerSaid(err, http.StatusForbidden) || !s.openDetour(ctx) {
			return err
		}
	}
	return s.getDirectly(ctx, limit, page, accept, read)
}

// detourLasts is how soon a watch notices that its role has changed.
const detourLasts = time.Minute

// detour is Auto's way around a forbidden proxy.
type detour struct {
	mutex   sync.Mutex
	allowed bool
	asked   time.Time
}

func (d *detour) isOpen() bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return d.allowed && time.Since(d.asked) < detourLasts
}

// openDetour asks for the permission first, so that no kubelet is dialed or shown a token for a role that was not meant for it.
func (s *Source) openDetour(ctx context.Context) bool {
	if s.options.Kubelets.Access != Auto {
		return false
	}
	d := &s.detour
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if time.Since(d.asked) >= detourLasts {
		d.allowed, d.asked = s.mayAskDirectly(ctx), time.Now()
	}
	return d.allowed
}

func (s *Source) mayAskDirectly(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{Verb: "get", Resource: state.Nodes.Resource, Subresource: "pods"}
	request := asDryRun(kube.Request{Path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"}, string(check.JSON(review)))
	return s.client.Do(ctx, request, kube.Into(&review)) == nil && review.Status.Allowed
}
