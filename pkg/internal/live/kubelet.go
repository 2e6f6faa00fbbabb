package live

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	proxyTimeout    = 5 * time.Second
	maxKubeletReply = 64 << 20
	// deniedAfter refusals in a row, we spare the audit log thousands more.
	deniedAfter = 32
)

// kubeletsForbidden keeps the authorizer's own reason, by which a plugin can tell a refusal that no role lifts.
func kubeletsForbidden(refusal error) state.Read {
	read := state.Read{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: "you may not query kubelets (get nodes/proxy)"}
	if _, reason, given := strings.Cut(refusal.Error(), "at the cluster scope: "); given {
		read.Reason += ": " + reason
	}
	return read
}

type proxyAccess struct {
	refusals atomic.Int32
	granted  atomic.Bool
	// refused is the latest refusal.
	refused atomic.Pointer[state.Read]
}

func (s *Source) fetchKubelet(ctx context.Context, answer *state.Answer, access *proxyAccess) error {
	if s.options.NoKubelets {
		answer.Read = source.KubeletsOff
		return nil
	}
	if access.refusals.Load() >= deniedAfter && !access.granted.Load() {
		answer.Read = *access.refused.Load()
		return nil
	}
	err := s.askKubelet(ctx, answer, proxyTimeout)
	if kube.ServerSaid(err, http.StatusForbidden) {
		access.refused.Store(new(failedKubelet(err)))
		access.refusals.Add(1)
	} else {
		access.granted.Store(true)
	}
	return err
}

func (s *Source) askKubelet(ctx context.Context, answer *state.Answer, limit time.Duration) error {
	// Without its slash, /runningpods/ redirects out of the proxy.
	page := kube.KubeletPage{Node: answer.Name, Path: "/runningpods/"}
	if answer.Verb == state.DesiredPods {
		page.Path = "/pods"
	}
	err := s.getKubelet(ctx, limit, page, "", func(response *http.Response) error {
		objects, _, err := decodeJSONList(io.LimitReader(response.Body, maxKubeletReply), state.Pods.Kind, func(item []byte) (state.Object, error) {
			return s.decodeJSON(item, state.Pods.Kind)
		})
		answer.Pods = s.kubeletsPods(objects, answer.Need)
		return err
	})
	if kube.Missing(err, answer.Name) {
		answer.Read = state.Read{Outcome: state.NotServed, Reason: "the Node has been deleted"}
		return nil
	}
	return err
}

// kubeletsPods keeps a kubelet's own record only where the API's cannot stand for it.
func (s *Source) kubeletsPods(reported []state.Object, asked state.Need) []*state.Pod {
	pods := slices.Grow([]*state.Pod(nil), len(reported))
	sharer := state.NewSharer()
	for _, object := range reported {
		own, ok := object.(*state.Pod)
		if !ok {
			continue
		}
		pod := own
		if asked.Verb == state.RunningPods {
			pod = s.known.asListed(own, asked.Name)
		}
		if pod == own {
			sharer.Share(pod)
		}
		pods = append(pods, pod)
	}
	return pods
}

// These are the same by either way to a kubelet.
var (
	debuggingOff = state.Read{Outcome: state.Unsupported, Reason: "the kubelet's debug handlers are off"}
	kubeletDown  = state.Read{Outcome: state.Refused, Reason: "connection refused (the machine is up, but its kubelet is not)"}
	kubeletHangs = state.Read{Outcome: state.Refused, Reason: "the machine is up and accepts connections, but its kubelet hangs"}
)

const handshakeHangs = "TLS handshake timeout"

func connectionRefused(message string) bool {
	return strings.Contains(message, "connection refused") || strings.Contains(message, "actively refused")
}

func failedKubelet(err error) state.Read {
	if direct, ok := errors.AsType[directFailure](err); ok {
		return direct.read
	}
	failed, replied := errors.AsType[*kube.Error](err)
	switch {
	case kube.ServerSaid(err, http.StatusForbidden):
		return kubeletsForbidden(err)
	case !replied:
		return unclear(err.Error())
	case failed.Code == http.StatusMethodNotAllowed:
		return debuggingOff
	case throughTunnel(failed):
		return state.Read{
			Outcome: state.Failed, Cause: state.CauseTunnel,
			Reason: "the API server's tunnel failed, so it is not known whether the machine is up: " + strings.TrimPrefix(failed.Message, proxyFailure),
		}
	case connectionRefused(failed.Message):
		return kubeletDown
	case strings.Contains(failed.Message, handshakeHangs):
		return kubeletHangs
	case strings.Contains(failed.Message, "x509:"), strings.Contains(failed.Message, "remote error: tls"):
		return state.Read{Outcome: state.Refused, Reason: "the kubelet is up, but it and the API server do not trust each other's certificates"}
	case failed.Status == nil && failed.Code == http.StatusInternalServerError:
		return state.Read{Outcome: state.Refused, Reason: "the kubelet is up, but the request failed: " + failed.Message}
	case failed.Code == http.StatusForbidden && !strings.HasPrefix(failed.Message, "Forbidden (user="):
		// A kubelet names the user whom it refuses.
		return state.Read{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: "a proxy in front of the API server refuses nodes/proxy"}
	case failed.Status == nil && (failed.Code == http.StatusUnauthorized && failed.Message == "Unauthorized" || failed.Code == http.StatusForbidden):
		return state.Read{Outcome: state.Refused, Reason: "the kubelet is up, but rejects the API server's credentials"}
	}
	read := state.Read{Outcome: state.Failed, Reason: strings.TrimPrefix(failed.Message, proxyFailure)}
	if !notConnected.MatchString(failed.Message) {
		read.Cause = state.CauseUnclear
	}
	return read
}

const proxyFailure = "error trying to reach service: "

var (
	// tunnelWords are those of konnectivity, and of the HTTP CONNECT proxy of k3s and RKE2.
	tunnelWords = regexp.MustCompile(`(?i)dial unix|dialing proxy|proxy error from|rpc error|no agent available|502 Bad Gateway`)
	// notConnected lists the failures that a machine which is off gives. Any other may come from one that is up.
	notConnected = regexp.MustCompile(`no route to host|network is unreachable|host is down|dial tcp \S+ (i/o timeout|connect: connection timed out)`)
	// ownPort is a dial to the API server's own machine.
	ownPort = regexp.MustCompile(`dial tcp (?:127\.[\d.]+|\[::1\]|localhost):(\d+)`)
)

// throughTunnel reports a failure that says nothing of the node: a refusal may be
// the tunnel's own, and the kubelet's refusal may arrive as a 502.
func throughTunnel(failed *kube.Error) bool {
	const kubeletPort = "10250"
	dialled := ownPort.FindStringSubmatch(failed.Message)
	return failed.Code == http.StatusBadGateway || tunnelWords.MatchString(failed.Message) || dialled != nil && dialled[1] != kubeletPort
}
