package cni

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// NeedInjector refuses an eviction unless one of the injector's pods is Ready now, in whichever namespace it runs.
func NeedInjector(v *state.View, name string, is func(*state.Pod) bool) error {
	serving := func(pod *state.Pod) bool { return is(pod) && pod.Ready() && !pod.Terminating() }
	for _, listed := range state.Pods.Where(v, is) {
		if current, _ := state.Pods.Select(v, state.Scope{Namespace: listed.Namespace}); slices.ContainsFunc(current, serving) {
			return nil
		}
	}
	return fmt.Errorf("no %s is Ready, so the pod would not come back with a working proxy", name)
}
