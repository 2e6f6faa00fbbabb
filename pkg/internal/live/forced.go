package live

import (
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// forcedAtLeast leaves time to report a force delete whose containers stopped at once.
	forcedAtLeast = 20 * time.Second
	// forcedAtMost applies where no kubelet ever says. It is as long as the API keeps an event.
	forcedAtMost = time.Hour
)

// forceDelete is a pod that left the API while its containers ran. After an
// ordinary deletion, the pod's last state says that they have ended.
type forceDelete struct {
	pod *state.Pod
	at  time.Time
}

type forceDeletes []forceDelete

func (f *forceDeletes) pods(now time.Time) []*state.Pod {
	*f = slices.DeleteFunc(*f, func(forced forceDelete) bool { return now.Sub(forced.at) > forcedAtMost })
	var pods []*state.Pod
	for _, forced := range *f {
		pods = append(pods, forced.pod)
	}
	return pods
}

// review forgets the pods that a kubelet no longer runs, and reports whether any are left on its node.
func (f *forceDeletes) review(answer state.Answer, asked time.Time) (left bool) {
	onNode := func(forced forceDelete) bool { return forced.pod.Spec.NodeName == answer.Name }
	*f = slices.DeleteFunc(*f, func(forced forceDelete) bool {
		runs := func(pod *state.Pod) bool { return pod.UID == forced.pod.UID && len(pod.Spec.Containers) > 0 }
		return onNode(forced) && asked.Sub(forced.at) >= forcedAtLeast && !slices.ContainsFunc(answer.Pods, runs)
	})
	return slices.ContainsFunc(*f, onNode)
}
