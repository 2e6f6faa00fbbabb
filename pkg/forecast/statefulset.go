package forecast

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func (f *future) askStatefulSet(pod *state.Pod, set *state.Workload) answer {
	ordinal, ok := ordinalOf(pod)
	if !ok || !wantsOrdinal(set, ordinal) {
		return surplus("StatefulSet %s has been scaled down", set.Name)
	}
	if earlier := f.holdsUp(set, ordinal); earlier != "" {
		return never("StatefulSet %s creates pods in order, and %s is not Ready", set.Name, earlier)
	}
	next := set.Status.UpdateRevision
	if ordinal < set.Spec.Ordinals.First()+int(set.Spec.UpdateStrategy.RollingUpdate.Partition) {
		next = set.Status.CurrentRevision
	}
	if mine := pod.Labels.Get(appsv1.StatefulSetRevisionLabel); mine != "" && next != "" && mine != next {
		return changed("it runs revision %s, and StatefulSet %s would create %s", mine, set.Name, next)
	}
	return answer{}
}

func ordinalOf(pod *state.Pod) (int, bool) { return ordinalIn(pod.Name) }

func ordinalIn(name string) (int, bool) {
	dash := strings.LastIndex(name, "-")
	ordinal, err := strconv.Atoi(name[dash+1:])
	return ordinal, dash > 0 && err == nil
}

func wantsOrdinal(set *state.Workload, ordinal int) bool {
	first := set.Spec.Ordinals.First()
	return ordinal >= first && ordinal < first+int(ptr.Deref(set.Spec.Replicas, 1))
}

// holdsUp returns the earlier member that an OrderedReady set waits for, or "".
func (f *future) holdsUp(set *state.Workload, ordinal int) string {
	if set.Spec.PodManagementPolicy == string(appsv1.ParallelPodManagement) {
		return ""
	}
	for earlier := set.Spec.Ordinals.First(); earlier < ordinal; earlier++ {
		name := fmt.Sprintf("%s-%d", set.Name, earlier)
		member, presence := state.Pods.Within(f.View, set.Namespace, name)
		switch {
		case presence == state.Unknown, slices.Contains(f.change.Mended, state.Key(set.Namespace, name)):
		case presence == state.Absent:
			return name
		case f.gone[member.UID] != nil:
			if !f.comesBackReady(member) {
				return name
			}
		case !member.Ready(), member.Terminating():
			return name
		}
	}
	return ""
}

// comesBackReady hopes so of a member that goes too, unless it has nowhere to run.
func (f *future) comesBackReady(member *state.Pod) bool {
	set, _ := f.Controller(member)
	nodes, _ := f.candidates(&Replacement{Of: member, Owner: set})
	return len(nodes) > 0
}

// scaledAway reports a claim that its StatefulSet deletes once a surplus member is gone.
func (f *future) scaledAway(pod *state.Pod, claim *state.Claim) bool {
	set, _ := f.Controller(pod)
	if set == nil {
		return false
	}
	versions := f.applied[set.UID]
	if versions == nil {
		versions = []*state.Workload{set}
	}
	return anyScalesAway(versions, pod, claim) || anyScalesAway(f.reset[set.UID], pod, claim)
}

// onlyIfRenumbered reports a claim that is scaled away by nothing but a reset of its StatefulSet's ordinals.
func (f *future) onlyIfRenumbered(pod *state.Pod, claim *state.Claim) bool {
	owner := pod.Controller()
	return owner != nil && anyScalesAway(f.reset[owner.UID], pod, claim) && !anyScalesAway(f.applied[owner.UID], pod, claim)
}

func anyScalesAway(versions []*state.Workload, pod *state.Pod, claim *state.Claim) bool {
	ordinal, ok := ordinalOf(pod)
	return ok && slices.ContainsFunc(versions, func(set *state.Workload) bool {
		deletes := set.Spec.ClaimRetention.WhenScaled == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
		return deletes && !wantsOrdinal(set, ordinal) && fromClaimTemplate(set, pod, claim.Name)
	})
}

func fromClaimTemplate(set *state.Workload, pod *state.Pod, claim string) bool {
	for _, template := range set.Spec.ClaimTemplates {
		if template.Meta.Name+"-"+pod.Name == claim {
			return true
		}
	}
	return false
}
