package live

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestATunnelHidesWhetherAMachineIsUp(t *testing.T) {
	for message, want := range map[string]state.Outcome{
		"dial tcp 192.0.2.7:10250: connect: connection refused":                                    state.Refused,
		"dial tcp 127.0.0.1:10250: connect: connection refused":                                    state.Refused,
		"dial tcp 127.0.0.1:6443: connect: connection refused":                                     state.Failed,
		"dial unix /run/konnectivity-server.socket: connect: connection refused":                   state.Failed,
		"proxy error from 127.0.0.1:6443 while dialing 192.0.2.7:10250, code 502: 502 Bad Gateway": state.Failed,
		"No agent available": state.Failed,
	} {
		got := failedKubelet(&kube.Error{Code: http.StatusServiceUnavailable, Message: proxyFailure + message, Status: &metav1.Status{}})
		if got.Outcome != want || (got.Cause == state.CauseTunnel) != (want == state.Failed) {
			t.Errorf("%s: got %+v, want %s", message, got, want)
		}
	}
}

func TestOnlyAFailedConnectionLooksLikeAMachineThatIsOff(t *testing.T) {
	off, up, unclear := state.Read{Outcome: state.Failed}, state.Read{Outcome: state.Refused}, state.Read{Outcome: state.Failed, Cause: state.CauseUnclear}
	for message, want := range map[string]state.Read{
		"dial tcp 192.0.2.7:10250: connect: no route to host":                      off,
		"dial tcp 192.0.2.7:10250: i/o timeout":                                    off,
		"net/http: TLS handshake timeout":                                          up,
		"http2: client connection lost":                                            unclear,
		"read tcp 192.0.2.1:4000->192.0.2.7:10250: read: connection reset by peer": unclear,
		"EOF": unclear,
	} {
		got := failedKubelet(&kube.Error{Code: http.StatusServiceUnavailable, Message: proxyFailure + message, Status: &metav1.Status{}})
		if got.Outcome != want.Outcome || got.Cause != want.Cause {
			t.Errorf("%s: got %+v, want %+v", message, got, want)
		}
	}
}
