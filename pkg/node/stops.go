package node

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// A runtime ends a sandbox's processes first, and then calls the CNI plugin's DEL. If that fails,
// the interface stays up with its IP, while the kubelet no longer lists the pod.

// VerifyStops returns nil unless a node may have such a sandbox. It serves where the event that names the pod has expired.
func VerifyStops(v *state.View, name string) *Doubt {
	if read, _ := v.Runtime(name); !answered(read) {
		return nil // Verify judges a kubelet that does not answer, or may not be asked.
	}
	read, asked := v.Ask(state.Need{Verb: state.SandboxStops, Name: name})
	switch {
	case !asked, read.Denied(), read.Outcome == state.NotServed:
		return nil
	case read.Outcome != state.Complete:
		return &Doubt{Node: name, Why: "its kubelet's metrics could not be read: " + read.Reason}
	case read.Unstopped:
		return &Doubt{Node: name, Unstopped: true, Why: "its kubelet's metrics show a pod sandbox that the kubelet cannot stop, and that sandbox keeps its IP"}
	}
	return nil
}

// FailedToStop returns the nodes that have said that they could not stop a pod of this namespace/name.
func FailedToStop(v *state.View, pod string) []Doubt { return failedStops(v)[pod] }

var failedStops = state.Derive(func(v *state.View) map[string][]Doubt {
	byPod := map[string][]Doubt{}
	seen := map[[2]string]bool{}
	events, _ := state.Events.Select(v, state.WithReason("FailedKillPod"))
	for _, event := range events {
		pod, host := event.About.Key(), event.Host()
		if !seen[[2]string{pod, host}] {
			seen[[2]string{pod, host}] = true
			byPod[pod] = append(byPod[pod], Doubt{Node: host, Unstopped: true, Why: fmt.Sprintf("it failed to stop pod %s, whose sandbox keeps its IP: %s", pod, event.Quote())})
		}
	}
	return byPod
})
