package steps

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// EvictRights is what Evict needs, with starting the replacement first and the Lease of the pod's workload.
func EvictRights() []check.Right {
	return []check.Right{
		{Kind: state.Pods.Kind, Subresource: "eviction", Verbs: []string{"create"}},
		// Where owner references are guarded, as on OpenShift, only someone who may delete a pod may change them.
		{Kind: state.Pods.Kind, Verbs: []string{"patch", "delete"}},
		{Kind: state.NodeLeases.Kind, Verbs: []string{"get", "create", "patch", "delete"}},
	}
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
		Action: check.Evict, Target: state.Pods.Ref(pod), Why: why, Risk: "The pod's containers stop.", Patience: time.Duration(grace) * time.Second,
		Prepare: func(v *state.View) (*check.Write, error) {
			current, err := stillThere(v, pod)
			if current == nil {
				return nil, err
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
			if current := PodNow(v, state.Pods.Ref(pod)); current != nil && !current.Terminating() {
				return nil
			}
			return PodGone(v, pod)
		},
	}
}

// WorkloadOf returns the workload whose pods one run at a time may end: a pod's Deployment, say. A bare pod has none.
func WorkloadOf(v *state.View, pod *state.Pod) (state.Ref, bool) {
	if deployment, detached := DeploymentOfDetached(pod); detached {
		return deployment, true
	}
	workload, _ := v.TopOwner(pod)
	return workload, pod.Controller() != nil
}

// WorkloadLease names the Lease that a run holds while it ends pods of a workload.
func WorkloadLease(workload state.Ref) state.Ref {
	return state.NodeLeases.Named(workload.Namespace, "kubectl-safety-repair-"+workload.UID)
}

// WorkloadLeaseDuration is how long that Lease outlasts a run that was killed.
const WorkloadLeaseDuration = 15 * time.Second

// PodNow reads this incarnation of a pod afresh. It returns nil if that is gone, or has not been read.
func PodNow(v *state.View, ref state.Ref) *state.Pod {
	pod, presence := state.Pods.Get(v, ref.Namespace, ref.Name)
	if presence != state.Present || pod.UID.String() != ref.UID {
		return nil
	}
	return pod
}

// PodGone returns nil once this incarnation of a pod has left the API.
func PodGone(v *state.View, pod *state.Pod) error {
	current, presence := state.Pods.Get(v, pod.Namespace, pod.Name)
	switch {
	case presence == state.Unknown:
		return check.ErrUnknown
	case presence == state.Present && current.UID == pod.UID:
		return fmt.Errorf("pod %s still exists", pod.Key())
	}
	return nil
}
