// Package holder says who holds a disk or an address. A holder is a pod, unless a
// plugin says that several pods are one, as a virtual machine's are.
package holder

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Grouping is a plugin's knowledge of pods that belong together.
type Grouping struct {
	// Of returns the object that a pod stands for, if it is one of the plugin's pods.
	Of func(*state.View, *state.Pod) (state.Ref, bool)
	// Outlives says, from the name of a pod that is gone, how to see whether its
	// holder still has the pod's address. It returns nil for other pods, and may be nil.
	Outlives func(settings check.Settings, namespace, pod string) (advice []check.Advice)
}

// Groupings holds those of the plugins.
var Groupings = state.NewSlot[Grouping]()

// Of returns a pod's holder, which is usually the pod itself.
func Of(v *state.View, pod *state.Pod) state.Ref {
	for _, grouping := range Groupings.All(v) {
		if group, ok := grouping.Of(v, pod); ok {
			return group
		}
	}
	return state.Pods.Ref(pod)
}

// Same reports that two pods are one holder, so that they rightly share disks and addresses.
func Same(v *state.View, a, b *state.Pod) bool { return a == b || Of(v, a) == Of(v, b) }

// Outlives returns advice if no list of pods can show that a pod's address is free, and else nil.
func Outlives(p *check.Pass, namespace, pod string) []check.Advice {
	for _, grouping := range Groupings.All(p.View) {
		if grouping.Outlives == nil {
			continue
		}
		if advice := grouping.Outlives(p.Settings, namespace, pod); advice != nil {
			return advice
		}
	}
	return nil
}
