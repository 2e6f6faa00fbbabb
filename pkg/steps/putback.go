package steps

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// EndDetachment returns a detached pod to its ReplicaSet, whatever has happened meanwhile, a rollout or a scale included.
// The last step names the pod that is then one too many, for the guards to judge. It returns nil for a pod that is not detached.
// Earlier are the ReplicaSet's pods from before the detachment, which only the run that detached the pod knows.
func EndDetachment(v *state.View, planned *state.Pod, earlier []*state.Pod) *check.Repair {
	pod, _ := StillDetached(v, planned)
	if pod == nil {
		return nil
	}
	set := FormerReplicaSet(v, pod)
	if set == nil {
		return endWithoutReplicaSet(v, pod)
	}
	repair := &check.Repair{Title: fmt.Sprintf("Return pod %s to ReplicaSet %s", pod.Key(), set.Name)}
	extra := extraPod(v, pod, set, earlier)
	back := comeback{pod: pod, set: set, earlier: earlier}
	for _, displaced := range displacedBy(v, pod, set, extra) {
		back.named = append(back.named, state.Pods.Ref(displaced))
	}
	if extra != nil && slices.Contains(back.named, state.Pods.Ref(extra)) {
		repair.Steps = append(repair.Steps, back.markAsExtra(extra))
	}
	repair.Steps = append(repair.Steps, back.attach())
	return repair
}

// endWithoutReplicaSet does what the rollout that deleted the ReplicaSet would have done.
func endWithoutReplicaSet(v *state.View, pod *state.Pod) *check.Repair {
	if err := checkWhole(v, pod); err != nil {
		return check.Blocked(fmt.Sprintf("the ReplicaSet of pod %s is gone, and %v", pod.Key(), err), "when other pods have taken over its work, run repair again or delete the pod")
	}
	evict := Evict(pod, "The pod's ReplicaSet no longer exists, and its Deployment is Available without the pod.", func(v *state.View, current *state.Pod) (bool, error) {
		return true, checkWhole(v, current)
	})
	evict.Replacement.StartsFirst = true
	return &check.Repair{Title: "Evict pod " + pod.Key() + ", which has been replaced", Steps: []check.Step{evict}}
}

// checkWhole says why the Deployment of a detached pod may still need it, or returns nil.
func checkWhole(v *state.View, pod *state.Pod) error {
	ref, owned := DeploymentOfDetached(pod)
	if !owned {
		return errors.New("so is its Deployment")
	}
	deployment, _ := state.Deployments.Get(v, ref.Namespace, ref.Name)
	if deployment == nil {
		return errors.New("so is its Deployment")
	}
	status := deployment.Status
	if status.ObservedGeneration < deployment.Generation || status.Available < ptr.Deref(deployment.Spec.Replicas, 1) {
		return fmt.Errorf("Deployment %s does not have all its replicas Available", deployment.Name) //nolint:staticcheck // It is a kind's name.
	}
	return nil
}

// comeback is the return of a detached pod to its ReplicaSet.
type comeback struct {
	pod     *state.Pod
	set     *state.Workload
	earlier []*state.Pod
	// named are the pods of which the plan says that one will go.
	named []state.Ref
}

// checkOnlyNamedGo fails if the ReplicaSet would now remove a pod that has started, and that the plan does not name.
func (c comeback) checkOnlyNamedGo(v *state.View, detached, extra *state.Pod) error {
	for _, displaced := range displacedBy(v, detached, c.set, extra) {
		if progress(displaced) > pending && !slices.Contains(c.named, state.Pods.Ref(displaced)) {
			return fmt.Errorf("ReplicaSet %s would now remove pod %s", c.set.Name, displaced.Key())
		}
	}
	return nil
}

// markAsExtra is needed because, of pods that are all Ready, a ReplicaSet removes one from its fullest node, and not the youngest.
func (c comeback) markAsExtra(extra *state.Pod) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.Pods.Ref(extra), Item: "annotation " + corev1.PodDeletionCost,
		Why: "The annotation tells the ReplicaSet that this is the pod to remove.",
		Prepare: func(v *state.View) (*check.Write, error) {
			detached, podErr := StillDetached(v, c.pod)
			current, extraErr := stillThere(v, extra)
			if detached == nil || current == nil {
				return nil, errors.Join(podErr, extraErr)
			}
			if err := c.checkOnlyNamedGo(v, detached, current); err != nil {
				return nil, err
			}
			return &check.Write{Annotations: map[string]string{corev1.PodDeletionCost: lowestCost}}, nil
		},
	}
}

func (c comeback) attach() check.Step {
	pod := c.pod
	return check.Step{
		Action: check.Patch, Target: state.Pods.Ref(pod), Item: "label " + HashLabel, Effect: check.Displaces(), Affects: c.named,
		Why: "The label returns the pod to its ReplicaSet.", Risk: "The ReplicaSet removes a pod if it then has one too many.",
		Prepare: func(v *state.View) (*check.Write, error) {
			current, err := StillDetached(v, pod)
			if current == nil {
				return nil, err
			}
			if err := c.checkOnlyNamedGo(v, current, extraPod(v, current, c.set, c.earlier)); err != nil {
				return nil, err
			}
			detachment, _ := DetachmentOf(current)
			patch := []check.PatchOp{
				{Op: "remove", Path: labelPath(DetachedLabel)},
				{Op: "add", Path: labelPath(HashLabel), Value: check.JSON(detachment.Hash)},
			}
			if i := slices.IndexFunc(current.Owners(), isPassiveDeployment); i >= 0 {
				patch = append(patch, check.PatchOp{Op: "remove", Path: check.Pointer("metadata", "ownerReferences", strconv.Itoa(i))})
			}
			return &check.Write{Version: current.ResourceVersion, Patch: patch}, nil
		},
		Done: func(v *state.View) error {
			current, err := stillThere(v, pod)
			if current != nil && current.Controller() == nil {
				return fmt.Errorf("the ReplicaSet has not adopted pod %s", pod.Key())
			}
			return err
		},
	}
}
