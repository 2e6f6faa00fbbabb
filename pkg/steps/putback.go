package steps

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// EndDetachment returns a detached pod to its ReplicaSet, whatever has happened meanwhile, a rollout or a scale included.
// The last step names the pod that is then one too many, for the guards to judge. It returns nil for a pod that is not detached.
func EndDetachment(v *state.View, planned *state.Pod) *check.Repair {
	pod, _ := StillDetached(v, planned)
	if pod == nil {
		return nil
	}
	set := FormerReplicaSet(v, pod)
	if set == nil {
		return endWithoutReplicaSet(v, pod)
	}
	repair := &check.Repair{Title: fmt.Sprintf("Return pod %s to ReplicaSet %s", pod.Key(), set.Name)}
	displaced := displacedBy(v, pod, set)
	if extra := extraPod(v, pod, set); extra != nil && displaced[0].UID == extra.UID {
		repair.Steps = append(repair.Steps, markAsExtra(extra, pod))
	}
	repair.Steps = append(repair.Steps, attach(pod, set, displaced))
	return repair
}

// endWithoutReplicaSet does what the rollout that deleted the ReplicaSet would have done.
func endWithoutReplicaSet(v *state.View, pod *state.Pod) *check.Repair {
	if err := checkWhole(v, pod); err != nil {
		return check.Blocked(fmt.Sprintf("the ReplicaSet of pod %s is gone, and %v", pod.Key(), err), "once other pods do its work, run repair again or delete it")
	}
	evict := Evict(pod, "its ReplicaSet is gone, and its Deployment is Available without it", func(v *state.View, current *state.Pod) (bool, error) {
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

// extraPod returns the youngest pod that the ReplicaSet has started since it let go of this one, or nil.
func extraPod(v *state.View, pod *state.Pod, set *state.Workload) *state.Pod {
	const clockSlack = 2 * time.Second
	detachment, _ := DetachmentOf(pod)
	members := ActivePods(v, set)
	if len(members) < int(ptr.Deref(set.Spec.Replicas, 1)) {
		return nil // There is room for both.
	}
	var youngest *state.Pod
	for _, member := range members {
		isNew := member.UID != pod.UID && member.Created.Add(clockSlack) >= detachment.Since
		if isNew && (youngest == nil || member.Created > youngest.Created) {
			youngest = member
		}
	}
	return youngest
}

// displacedBy returns the pods of which the ReplicaSet removes one, once it has this one back.
// Without an extra pod it returns none: what goes then is the doing of a scale or a rollout.
func displacedBy(v *state.View, pod *state.Pod, set *state.Workload) []*state.Pod {
	extra := extraPod(v, pod, set)
	if extra == nil {
		return nil
	}
	all := append(ActivePods(v, set), pod)
	least := progress(slices.MinFunc(all, func(a, b *state.Pod) int { return progress(a) - progress(b) }))
	if progress(extra) == least {
		return []*state.Pod{extra}
	}
	return slices.DeleteFunc(all, func(member *state.Pod) bool { return progress(member) > least })
}

// How far a pod has got. A ReplicaSet removes one that has got least far, and only among those heeds a deletion cost.
const (
	unscheduled = iota
	pending
	unready
	ready
)

func progress(pod *state.Pod) int {
	switch {
	case pod.Spec.NodeName == "":
		return unscheduled
	case pod.Status.Phase == string(corev1.PodPending):
		return pending
	case !pod.Ready():
		return unready
	}
	return ready
}

// markAsExtra is needed because, of pods that are all Ready, a ReplicaSet removes one from its fullest node, and not the youngest.
func markAsExtra(extra, pod *state.Pod) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.Pods.Ref(extra), Item: "annotation " + corev1.PodDeletionCost,
		Why: "tells the ReplicaSet that this is the pod to remove",
		Prepare: func(v *state.View) (*check.Write, error) {
			detached, podErr := StillDetached(v, pod)
			current, extraErr := stillThere(v, extra)
			if detached == nil || current == nil {
				return nil, errors.Join(podErr, extraErr)
			}
			return &check.Write{Annotations: map[string]string{corev1.PodDeletionCost: strconv.Itoa(math.MinInt32)}}, nil
		},
	}
}

func attach(pod *state.Pod, set *state.Workload, displaced []*state.Pod) check.Step {
	var named []state.Ref
	for _, one := range displaced {
		named = append(named, state.Pods.Ref(one))
	}
	return check.Step{
		Action: check.Patch, Target: state.Pods.Ref(pod), Item: "label " + HashLabel, Effect: check.Displaces(), Affects: named,
		Why: "returns it to its ReplicaSet", Risk: "the ReplicaSet removes a pod if it then has one too many",
		Prepare: func(v *state.View) (*check.Write, error) {
			current, err := StillDetached(v, pod)
			if current == nil {
				return nil, err
			}
			for _, one := range displacedBy(v, current, set) {
				if progress(one) > pending && !slices.Contains(named, state.Pods.Ref(one)) {
					return nil, fmt.Errorf("ReplicaSet %s would now remove pod %s", set.Name, one.Key())
				}
			}
			detachment, _ := DetachmentOf(current)
			patch := []check.PatchOp{
				{Op: "remove", Path: labelPath(DetachedLabel)},
				{Op: "add", Path: labelPath(HashLabel), Value: check.JSON(detachment.Hash)},
			}
			if i := slices.IndexFunc(current.Owners, isPassiveDeployment); i >= 0 {
				patch = append(patch, check.PatchOp{Op: "remove", Path: check.Pointer("metadata", "ownerReferences", strconv.Itoa(i))})
			}
			return &check.Write{Version: current.ResourceVersion, Patch: patch}, nil
		},
		Done: func(v *state.View) error {
			current, err := stillThere(v, pod)
			if current != nil && current.Controller() == nil {
				return fmt.Errorf("its ReplicaSet has not adopted pod %s", pod.Key())
			}
			return err
		},
	}
}
