package cni

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// NeedInjector refuses an eviction unless an injector is Ready now in each namespace that has one.
// Only the webhook's configuration says which of several would serve the new pod, and we do not read it.
func NeedInjector(v *state.View, name string, is func(*state.Pod) bool) error {
	const harm = "so the pod might not come back with a working proxy"
	listed := state.Pods.Where(v, func(pod *state.Pod) bool { return is(pod) && !pod.Finished() })
	if len(listed) == 0 {
		return fmt.Errorf("no %s is Ready, %s", name, harm)
	}
	serving := func(pod *state.Pod) bool { return is(pod) && pod.Ready() && !pod.Terminating() }
	for _, injector := range listed {
		if current, _ := state.Pods.Select(v, state.Scope{Namespace: injector.Namespace}); !slices.ContainsFunc(current, serving) {
			return fmt.Errorf("no %s is Ready in namespace %s, %s", name, injector.Namespace, harm)
		}
	}
	return nil
}
