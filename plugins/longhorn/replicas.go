package longhorn

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var replicasByVolume = state.Derive(func(v *state.View) map[string][]*replica {
	byVolume := map[string][]*replica{}
	for r := range replicas.Each(v) {
		byVolume[r.Spec.Volume] = append(byVolume[r.Spec.Volume], r)
	}
	return byVolume
})

// replicasOn returns none if the list may lack some, because then no replica can be called the last.
func replicasOn(v *state.View, node string) []*replica {
	if !replicas.Whole(v) {
		return nil
	}
	return replicas.Where(v, func(r *replica) bool { return r.Spec.Node == node })
}

// isLast reports a replica with data whose volume has no usable one on a node that stays in service.
func isLast(e forecast.Eviction, r *replica) bool {
	survives := func(other *replica) bool { return isUsable(e.View, other) && e.InService(other.Spec.Node) }
	return r.hasData() && !slices.ContainsFunc(replicasByVolume(e.View)[r.Spec.Volume], survives)
}

// isUsable follows ListVolumePDBProtectedHealthyReplicasRO, which counts a replica only if its instance manager runs.
func isUsable(v *state.View, r *replica) bool {
	return r.healthy() && !r.down() && !managersAreDown(v, r.Spec.Node)
}

var managersByNode = state.Derive(func(v *state.View) map[string][]*state.Pod {
	byNode := map[string][]*state.Pod{}
	for _, pod := range state.Pods.Where(v, isInstanceManager) {
		byNode[pod.Spec.NodeName] = append(byNode[pod.Spec.NodeName], pod)
	}
	return byNode
})

// managersAreDown is false for a node with no instance manager's pod, which a dump may simply lack.
func managersAreDown(v *state.View, node string) bool {
	managers := managersByNode(v)[node]
	return len(managers) > 0 && !slices.ContainsFunc(managers, mayServe)
}

func mayServe(manager *state.Pod) bool {
	if manager.Finished() || manager.Terminating() || manager.Status.Phase() == string(corev1.PodPending) {
		return false
	}
	return !isFalse(manager.Status.Conditions(), string(corev1.PodReady))
}
