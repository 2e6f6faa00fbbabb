package forecast

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func (s *simulation) askStatefulSet(pod *state.Pod, set *state.Workload) answer {
	_, ordinal, ok := state.SplitOrdinal(pod.Name)
	if !ok || !set.HasMember(ordinal) {
		return surplus("StatefulSet %s has been scaled down", set.Name)
	}
	if earlier := s.blockingPod(set, ordinal); earlier != "" {
		return never("StatefulSet %s creates pods in order, and %s is not Ready", set.Name, earlier)
	}
	next := set.Status.UpdateRevision
	if ordinal < set.Spec.Ordinals.First()+s.keptOnCurrentRevision(set, ordinal) {
		next = set.Status.CurrentRevision
	}
	if mine := pod.Labels().Get(appsv1.StatefulSetRevisionLabel); mine != "" && next != "" && mine != next {
		return changed("the pod runs revision %s, and StatefulSet %s would create revision %s", mine, set.Name, next)
	}
	return answer{}
}

// keptOnCurrentRevision returns how many of the lowest ordinals get the current revision, at the time when this ordinal is re-created.
// It follows the controller's newVersionedStatefulSetPod.
func (s *simulation) keptOnCurrentRevision(set *state.Workload, ordinal int) int {
	strategy := set.Spec.UpdateStrategy
	if partition := strategy.RollingUpdate.Partition; partition != nil {
		return int(*partition)
	}
	if strategy.Type != string(appsv1.RollingUpdateStatefulSetStrategyType) {
		return 0
	}
	// Without a rollingUpdate it goes by status.currentReplicas, which stops counting a pod once that is Terminating.
	kept := int(set.Status.CurrentReplicas)
	removed := map[int]bool{}
	for _, member := range s.Removed {
		if owner := member.Controller(); owner == nil || owner.UID != set.UID {
			continue
		}
		_, number, _ := state.SplitOrdinal(member.Name)
		removed[number] = true
		if !member.Terminating() && member.Labels().Get(appsv1.StatefulSetRevisionLabel) == set.Status.CurrentRevision {
			kept--
		}
	}
	if set.Spec.PodManagementPolicy == string(appsv1.ParallelPodManagement) {
		return kept
	}
	// The pods with lower ordinals have been re-created by then, and count again if they have the current revision.
	first := set.Spec.Ordinals.First()
	for earlier := first; earlier < ordinal; earlier++ {
		if removed[earlier] && earlier < first+kept {
			kept++
		}
	}
	return kept
}

// blockingPod returns the pod with a lower ordinal that an OrderedReady StatefulSet waits for, or "".
func (s *simulation) blockingPod(set *state.Workload, ordinal int) string {
	if set.Spec.PodManagementPolicy == string(appsv1.ParallelPodManagement) {
		return ""
	}
	for earlier := set.Spec.Ordinals.First(); earlier < ordinal; earlier++ {
		name := fmt.Sprintf("%s-%d", set.Name, earlier)
		member, presence := state.Pods.Within(s.View, set.Namespace, name)
		switch {
		case presence == state.Unknown, slices.Contains(s.change.Repaired, state.Key(set.Namespace, name)):
		case presence == state.Absent:
			return name
		case s.surelyGoes(member.UID):
			if !s.comesBack(member, nil) {
				return name
			}
		case !member.Ready(), member.Terminating():
			return name
		}
	}
	return ""
}

// releaseClaims records the PVCs that a StatefulSet deletes once a pod that it has scaled away is gone.
func (s *simulation) releaseClaims(set *state.Workload, pod *state.Pod, by *removal) {
	_, ordinal, numbered := state.SplitOrdinal(pod.Name)
	if !numbered || !set.Spec.ClaimRetention.DeletesWhenScaled() || set.HasMember(ordinal) {
		return
	}
	for _, template := range set.Spec.ClaimTemplates {
		key := state.Key(pod.Namespace, template.Meta.Name+"-"+pod.Name)
		s.released[key] = mostCertain(s.released[key], by)
	}
}

func fromClaimTemplate(set *state.Workload, pod *state.Pod, claim string) bool {
	for _, template := range set.Spec.ClaimTemplates {
		if template.Meta.Name+"-"+pod.Name == claim {
			return true
		}
	}
	return false
}
