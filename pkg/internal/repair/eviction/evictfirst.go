package eviction

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// EvictFirst makes an eviction wait until the pod has a replacement that works as well as it did.
// Otherwise the next eviction would take a second replica away.
func EvictFirst(v *state.View, pod *state.Pod, evict check.Step) check.Step {
	if pod.Controller() == nil {
		return evict
	}
	controller, _ := v.Controller(pod)
	earlier, gone := successorsOf(v, pod), evict.Done
	evict.Patience += minReady(controller)
	evict.Done = func(v *state.View) error {
		if gone != nil {
			if err := gone(v); err != nil {
				return err
			}
		}
		if current, _ := state.Pods.Get(v, pod.Namespace, pod.Name); current != nil && current.UID == pod.UID {
			return nil // The eviction was not needed after all.
		}
		waiting := fmt.Errorf("pod %s has no replacement yet", pod.Key())
		for _, next := range withoutThese(successorsOf(v, pod), earlier) {
			err := judgeSuccessor(v, pod, next, evict.Replacement, minReady(controller))
			if err == nil {
				return nil
			}
			if waiting = aboutReplacement(next, err); check.IsFatal(err) {
				break
			}
		}
		return waiting
	}
	return evict
}

func judgeSuccessor(v *state.View, old, next *state.Pod, replacement check.Replacement, minReady time.Duration) error {
	if next.Status.Phase() == "Succeeded" {
		return nil
	}
	if replacement.Sound != nil {
		if err := replacement.Sound(v, next); err != nil {
			return err
		}
	}
	if !old.Ready() {
		return nil
	}
	return checkAvailable(v, next, minReady)
}

// successorsOf returns the pods of a pod's controller that could take its place.
func successorsOf(v *state.View, pod *state.Pod) []*state.Pod {
	if pod.ControlledBy("DaemonSet") {
		return siblingsOf(v, pod, state.OnNode(pod.Spec.NodeName))
	}
	siblings := siblingsOf(v, pod, state.Scope{Namespace: pod.Namespace})
	if pod.ControlledBy("StatefulSet") {
		return slices.DeleteFunc(siblings, func(other *state.Pod) bool { return other.Name != pod.Name })
	}
	return siblings
}
