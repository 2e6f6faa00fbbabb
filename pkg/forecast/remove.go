package forecast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// write makes the change's own writes in the next state.
func (s *simulation) write() {
	if s.change.Apply != nil {
		apply(s.State, s.change.Apply)
	}
	for _, name := range s.change.Retain {
		state.Update(s.State, state.Volumes, "", name, func(volume *state.Volume) {
			volume.Spec.ReclaimPolicy = string(corev1.PersistentVolumeReclaimRetain)
		})
	}
	for _, binding := range s.change.Bind {
		claim := binding.Claim
		state.Update(s.State, state.Volumes, "", binding.Volume, func(volume *state.Volume) {
			volume.Spec.ClaimRef = &state.ClaimRef{Namespace: claim.Namespace, Name: claim.Name, UID: state.UIDOf(claim.UID)}
			volume.Status.Phase = string(corev1.VolumeBound)
		})
		state.Update(s.State, state.Claims, claim.Namespace, claim.Name, func(claim *state.Claim) {
			claim.Spec.VolumeName = binding.Volume
			claim.Status.Phase = string(corev1.ClaimBound)
		})
	}
	for _, name := range s.change.Drain {
		state.Update(s.State, state.Nodes, "", name, func(node *state.Node) { node.Spec.Unschedulable = true })
	}
	for _, name := range s.change.Fence {
		state.Update(s.State, state.Nodes, "", name, func(node *state.Node) {
			node.Spec.Taints = append(slices.Clip(node.Spec.Taints), FenceTaint())
		})
	}
}

// removePods removes the pods that are evicted, fenced or drained.
func (s *simulation) removePods() {
	pods := slices.Clone(s.change.Evict)
	for _, node := range s.change.Fence {
		onNode, _ := state.Pods.Select(s.View, state.OnNode(node))
		pods = append(pods, keep(onNode, RemovedByFence)...)
	}
	for _, pod := range append(pods, drained(s.View, s.change.Drain)...) {
		s.remove(&removal{pod: pod, forced: true})
	}
}

func (s *simulation) remove(r *removal) {
	if s.lose(r.pod, r) {
		s.Removed = append(s.Removed, r.pod)
	}
}

// drained returns the pods that kubectl drain evicts.
func drained(v *state.View, nodes []string) []*state.Pod {
	var pods []*state.Pod
	for _, node := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		for _, pod := range v.PodsOn(node) {
			if !OutlastsDrain(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// OutlastsDrain reports a pod that kubectl drain leaves on its node.
// kubectl drain does evict the pods of a DaemonSet of another API group, such as OpenKruise's.
func OutlastsDrain(pod *state.Pod) bool {
	owner := pod.Controller()
	isDaemon := owner != nil && state.DaemonSets.Is(owner.In(pod.Namespace))
	return pod.Mirror() || isDaemon && !pod.Finished()
}

// clearAway removes from the next state the objects that are certain to be deleted.
func (s *simulation) clearAway() {
	for _, pod := range slices.Concat(s.Removed, s.Collected) {
		if s.surelyGoes(pod.UID) {
			s.State.Remove(state.Pods.Kind, pod)
		}
	}
	for _, deletion := range s.Deleted {
		claim := deletion.Claim
		switch {
		case deletion.Certainty != Certain:
		case deletion.Deferred:
			now := s.Now()
			state.Update(s.State, state.Claims, claim.Namespace, claim.Name, func(claim *state.Claim) { claim.Unshare().Deleted = now })
		case deletion.Erases != nil:
			s.State.Remove(state.Claims.Kind, claim)
			s.State.Remove(state.Volumes.Kind, deletion.Erases)
		default:
			s.State.Remove(state.Claims.Kind, claim)
			state.Update(s.State, state.Volumes, "", claim.Spec.VolumeName, func(volume *state.Volume) {
				volume.Status.Phase = string(corev1.VolumeReleased)
			})
		}
	}
}

// lookAhead finds the PVs whose data may be lost some time after the change, because of the change.
func (s *simulation) lookAhead() {
	for _, node := range s.change.Fence {
		pods, _ := state.Pods.Select(s.View, state.OnNode(node))
		for _, pod := range pods {
			// A pod may tolerate the fence, but not the unreachable taint. It is evicted later, and the fence then completes its deletion.
			if _, evicted := EvictedAfter(pod, corev1.TaintNodeUnreachable); evicted {
				s.lose(pod, &removal{pod: pod, certainty: eventually, forced: true})
			}
		}
	}
	s.settle(eventually)
}
