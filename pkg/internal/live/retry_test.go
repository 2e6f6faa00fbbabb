package live

import (
	"net/http"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestAKubeletThatCannotBeDialledIsNotRetried(t *testing.T) {
	const refused = "dial tcp 192.0.2.1:10250: connect: connection refused"
	for message, want := range map[string]struct {
		retried bool
		cause   state.Cause
	}{
		"etcdserver: leader changed":                                    {retried: true},
		"error trying to reach service: " + refused:                     {cause: state.CauseConnectionRefused},
		`Get "https://192.0.2.1:10250/containerLogs/a/b/c": ` + refused: {},
		`Get "https://192.0.2.1:10250/containerLogs/a/b/c": EOF`:        {retried: true},
		"no preferred addresses found; known addresses: []":             {},
	} {
		err := &kube.Error{Code: http.StatusInternalServerError, Message: message}
		if retried, cause := isRetryable(err), causeOf(err); retried != want.retried || cause != want.cause {
			t.Errorf("%s: retried = %v, cause = %q", message, retried, cause)
		}
	}
}
