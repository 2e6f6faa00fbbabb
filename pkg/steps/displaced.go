package steps

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// lowestCost is the deletion cost that marks a pod as the one for its ReplicaSet to remove.
const lowestCost = "-2147483648"

func isMarked(pod *state.Pod) bool { return pod.Annotations.Get(corev1.PodDeletionCost) == lowestCost }

// extraPod returns a pod that the ReplicaSet has started since it let go of this one, or nil.
// That is the youngest, unless one is marked already: a scale-up does not take the mark back.
func extraPod(v *state.View, pod *state.Pod, set *state.Workload, earlier []*state.Pod) *state.Pod {
	const clockSlack = 2 * time.Second
	detachment, _ := DetachmentOf(pod)
	members := ActivePods(v, set)
	if len(members) < int(ptr.Deref(set.Spec.Replicas, 1)) {
		return nil // There is room for both.
	}
	var youngest *state.Pod
	for _, member := range members {
		// Creation times are in whole seconds, so an earlier pod can look as young as the extra one.
		wasThere := member.UID == pod.UID || slices.ContainsFunc(earlier, func(other *state.Pod) bool { return other.UID == member.UID })
		isNew := !wasThere && member.Created.Add(clockSlack) >= detachment.Since
		if isNew && isMarked(member) {
			return member
		}
		if isNew && (youngest == nil || member.Created > youngest.Created) {
			youngest = member
		}
	}
	return youngest
}

// displacedBy returns the pods of which the ReplicaSet removes one, once it has this one back and the extra pod is marked.
// Without an extra pod it returns none: what goes then is the doing of a scale or a rollout.
func displacedBy(v *state.View, pod *state.Pod, set *state.Workload, extra *state.Pod) []*state.Pod {
	if extra == nil {
		return nil
	}
	all := append(ActivePods(v, set), pod)
	least := progress(slices.MinFunc(all, func(a, b *state.Pod) int { return progress(a) - progress(b) }))
	candidates := slices.DeleteFunc(all, func(member *state.Pod) bool { return progress(member) > least })
	if progress(extra) > least {
		return candidates
	}
	return slices.DeleteFunc(candidates, func(member *state.Pod) bool { return member.UID != extra.UID && !isMarked(member) })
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
	case pod.Status.Phase() == string(corev1.PodPending):
		return pending
	case !pod.Ready():
		return unready
	}
	return ready
}
