package source

import (
	"cmp"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// KubeletsOff is the answer for a kubelet under --kubelets=off.
var KubeletsOff = state.Read{Outcome: state.NotAsked, Reason: "--kubelets=off was given"}

// NotRecorded is what files answer for a read that they do not hold.
func NotRecorded(need state.Need) state.Read {
	what := map[state.Verb]string{
		state.PodProxy: "proxy metrics", state.PodLog: "container logs", state.WatchLeases: "a watch of the node Leases",
		state.ProbeCaches: "a probe of the API servers", state.RunningPods: "kubelet responses", state.DesiredPods: "kubelet responses",
		state.KubeletPort: "kubelet responses", state.SandboxStops: "kubelet metrics", state.GetHeader: need.Type.Kind + " objects",
	}[need.Verb]
	if need.Kind != nil {
		what = need.Kind.String()
	}
	return state.Read{Outcome: state.NotAsked, Cause: state.CauseNotInFiles, Reason: "the files do not contain " + cmp.Or(what, string(need.Verb))}
}

// Files is what a dump has to say besides its objects.
type Files struct {
	PassedOver []api.PassedOver
	Notices    []string
}
