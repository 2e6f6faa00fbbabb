package live

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/netip"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// directFailure is a failed read of a kubelet at its own IP, with what that shows.
type directFailure struct {
	error
	read state.Read
}

func (f directFailure) Unwrap() error { return f.error }

// getDirectly reads the Node each time, as the API server's proxy does, so that it never dials an IP that the Node has given up.
func (s *Source) getDirectly(ctx context.Context, limit time.Duration, page kube.KubeletPage, accept string, read func(*http.Response) error) error {
	var node struct {
		Status nodeEndpoint `json:"status"`
	}
	if err := s.get(ctx, objectTimeout, kube.Request{Path: kube.Path(state.Nodes.Kind, "", page.Node)}, kube.Into(&node)); err != nil {
		return directFailure{err, unclear("the Node could not be read: " + err.Error())}
	}
	address, err := node.Status.kubeletAddress()
	if err != nil {
		return directFailure{err, unclear(err.Error())}
	}
	options := s.options.Kubelets
	client, err := s.client.Kubelet(kube.Kubelet{Node: page.Node, Address: address, Roots: options.Roots, Insecure: options.Insecure})
	if err != nil {
		return directFailure{err, unclear(err.Error())}
	}
	defer client.Close()
	if err := client.LogIn(ctx); err != nil {
		return err
	}
	// One attempt is enough on a new connection, and a second would hide how the first one failed.
	ctx, cancel := within(ctx, limit)
	defer cancel()
	err = client.Do(ctx, kube.Request{Method: http.MethodGet, Path: page.Path, Accept: accept}, read)
	if err == nil || kube.Code(err) != 0 {
		s.reachesNodes.Store(true)
	}
	if err == nil || login.Failed(err) {
		return err
	}
	return directFailure{err, failedDirectly(err, page, s.reachesNodes.Load())}
}

// nodeEndpoint is the part of a Node's status that says where its kubelet listens.
type nodeEndpoint struct {
	Addresses       []corev1.NodeAddress       `json:"addresses"`
	DaemonEndpoints corev1.NodeDaemonEndpoints `json:"daemonEndpoints"`
}

// kubeletAddress resolves no name and assumes no port. A link-local IP would be a cloud's metadata service.
func (n nodeEndpoint) kubeletAddress() (netip.AddrPort, error) {
	port := n.DaemonEndpoints.KubeletEndpoint.Port
	if port <= 0 || port > math.MaxUint16 {
		return netip.AddrPort{}, errors.New("the Node does not list the kubelet's port")
	}
	for _, wanted := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, address := range n.Addresses {
			ip, _ := netip.ParseAddr(address.Address)
			usable := ip.IsGlobalUnicast() || ip.IsLoopback()
			if address.Type == wanted && usable {
				return netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
			}
		}
	}
	return netip.AddrPort{}, errors.New("the Node has no InternalIP or ExternalIP that is valid for a kubelet")
}

func unclear(reason string) state.Read {
	return state.Read{Outcome: state.Failed, Cause: state.CauseUnclear, Reason: reason}
}

// failedDirectly says what a failure shows of the kubelet and its machine.
// ReachesNodes means that some kubelet has answered us. Until then, a silent machine may only be out of our reach.
func failedDirectly(err error, page kube.KubeletPage, reachesNodes bool) state.Read {
	if reply, replied := errors.AsType[*kube.Error](err); replied {
		return refusedDirectly(reply, page)
	}
	switch message := err.Error(); {
	case untrusted(err):
		return state.Read{Outcome: state.Forbidden, Cause: state.CauseUntrustedKubelet, Reason: "the kubelet's certificate " + certificateFault(err)}
	case connectionRefused(message):
		return kubeletDown
	case strings.Contains(message, handshakeHangs):
		return kubeletHangs
	case strings.Contains(message, "remote error: tls"):
		return state.Read{Outcome: state.Refused, Reason: "the kubelet is up, but does not trust your client certificate"}
	case notConnected.MatchString(message) && reachesNodes:
		return state.Read{Outcome: state.Failed, Reason: message}
	case reachesNodes, errors.Is(err, kube.ErrOtherNode):
		return unclear(message)
	}
	return unclear(err.Error() + "; check that firewalls and NetworkPolicies let this machine reach the kubelets' port")
}

func refusedDirectly(reply *kube.Error, page kube.KubeletPage) state.Read {
	// A kubelet names the subresources that it would have accepted.
	_, accepted, ofKubelet := strings.Cut(reply.Message, "subresource")
	switch {
	case reply.Code == http.StatusForbidden && ofKubelet && !strings.Contains(accepted, page.Subresource()):
		return state.Read{
			Outcome: state.Forbidden, Cause: state.CauseOldKubelet,
			Reason: "the kubelet requires nodes/proxy, as kubelets before Kubernetes 1.33 do",
		}
	case reply.Code == http.StatusForbidden:
		return state.Read{
			Outcome: state.Forbidden, Cause: state.CauseKubeletForbids,
			Reason: fmt.Sprintf("you may not query the kubelet (get nodes/%s)", page.Subresource()),
		}
	case reply.Code == http.StatusUnauthorized:
		return state.Read{
			Outcome: state.Refused,
			Reason:  "the kubelet is up, but rejects your credentials: it cannot reach the API server, or its authentication.webhook is off",
		}
	case reply.Code == http.StatusMethodNotAllowed:
		return debuggingOff
	case reply.Code/100 == 3:
		return state.Read{Outcome: state.Refused, Reason: "the kubelet is up, but answers with an HTTP redirect, which is never followed"}
	}
	return state.Read{Outcome: state.Refused, Reason: "the kubelet is up, but the request failed: " + reply.Error()}
}

// certificateFault names no node, so that many kubelets with one fault give one gap.
func certificateFault(err error) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "has expired, or is not valid yet"
	}
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return "contains neither the Node's name nor its IP"
	}
	return "is self-signed, or from a CA that is not trusted"
}
