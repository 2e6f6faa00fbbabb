package steps

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// EvictRights is what Evict needs.
func EvictRights() []check.Right {
	return []check.Right{{Kind: state.Pods.Kind, Subresource: "eviction", Verbs: []string{"create"}}}
}

// Evict evicts this incarnation of a pod, and waits until it is gone. still, if
// not nil, is asked just before the write; it returns whether the eviction is
// still needed, or why it must not happen.
func Evict(pod *state.Pod, why string, still func(*state.View, *state.Pod) (bool, error)) check.Step {
	grace := pod.Spec.Grace()
	if grace <= 0 {
		grace = corev1.DefaultTerminationGracePeriodSeconds // 0 would be a force delete.
	}
	return check.Step{
		Action: check.Evict, Target: state.Pods.Ref(pod), Why: why, Risk: risk(pod), Patience: time.Duration(grace) * time.Second,
		Prepare: func(v *state.View) (*check.Write, error) {
			current, presence := state.Pods.Get(v, pod.Namespace, pod.Name)
			switch {
			case presence == state.Unknown:
				return nil, check.ErrUnknown
			case presence == state.Absent, current.UID != pod.UID, current.Terminating():
				return nil, nil
			}
			if still != nil {
				if needed, err := still(v, current); !needed || err != nil {
					return nil, err
				}
			}
			return &check.Write{GraceSeconds: grace}, nil
		},
		Done: func(v *state.View) error {
			// A pod that is not Terminating was spared by still.
			if current, presence := state.Pods.Get(v, pod.Namespace, pod.Name); presence == state.Present && current.UID == pod.UID && !current.Terminating() {
				return nil
			}
			return PodGone(v, pod)
		},
	}
}

// PodGone returns nil once this incarnation of a pod has left the API.
func PodGone(v *state.View, pod *state.Pod) error {
	current, presence := state.Pods.Get(v, pod.Namespace, pod.Name)
	switch {
	case presence == state.Unknown:
		return check.ErrUnknown
	case presence == state.Present && current.UID == pod.UID:
		return fmt.Errorf("pod %s is still there", pod.Key())
	}
	return nil
}

// SurelyReplaced reports a controller that always makes a new pod. A Job or an operator may not.
func SurelyReplaced(pod *state.Pod) bool {
	return slices.ContainsFunc([]string{"ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController"}, pod.ControlledBy)
}

func risk(pod *state.Pod) string {
	risks := []string{"its containers stop"}
	switch {
	case pod.Controller() == nil:
		risks = append(risks, "nothing re-creates it")
	case pod.ControlledBy("Job"):
		risks = append(risks, "it uses up one of its Job's retries, which may be the last")
	case pod.ControlledBy("StatefulSet"):
		risks = append(risks, "its StatefulSet is one member short until it is back")
	case !SurelyReplaced(pod):
		risks = append(risks, "its "+pod.Controller().Kind+" may not re-create it")
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(volume state.PodVolume) bool { return volume.EmptyDir != nil && volume.EmptyDir.Medium == "" }) {
		risks = append(risks, "its emptyDir data is lost")
	}
	return strings.Join(risks, "; ")
}
