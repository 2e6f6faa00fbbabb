package forecast

import (
	"maps"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// simulation is a forecast in the making.
type simulation struct {
	// View shows the cluster before the change, and next shows State as far as it has been worked out.
	*state.View
	next   *state.View
	change Change
	Outcome

	// gone holds, by UID, why each object is deleted.
	gone map[state.UID]*removal
	// losses holds what is deleted in each namespace. Owner references do not cross namespaces.
	losses map[string]*losses
	// released holds, by namespace/name, the PVCs that a StatefulSet deletes with one of its pods.
	released map[string]*removal
	// rollouts holds, by a pod's UID, its workload as the manifests leave it. It is nil for a pod that is scaled away.
	rollouts map[state.UID]*state.Workload
	// failedJobs holds, by UID, why each Job fails.
	failedJobs map[state.UID]string
	// deleted holds the PVCs of Deleted by namespace/name, and endangered the names of the PVs of Endangered.
	deleted    map[string]*state.Claim
	endangered map[string]bool
	// foreseen holds the summaries of the Consequences.
	foreseen map[string]bool
	// eligible holds the nodes that meet some requirements, which the pods of a workload have in common.
	eligible map[string][]string
}

// removal is why an object is deleted.
type removal struct {
	// pod is the pod that the change itself removes. It is the object, or the object is deleted with it.
	pod       *state.Pod
	certainty Certainty
	// forced means that the pod is evicted or fenced, and not retired by its own controller.
	forced bool
	// manifest is where the manifest is that retires the pod.
	manifest *state.Location
}

// mostCertain is for an object that either removal is enough to delete. Both may be nil.
func mostCertain(a, b *removal) *removal {
	if a == nil || b != nil && b.certainty < a.certainty {
		return b
	}
	return a
}

// leastCertain is for an object that is deleted only if both removals happen. Both may be nil.
func leastCertain(a, b *removal) *removal {
	if a == nil || b != nil && b.certainty > a.certainty {
		return b
	}
	return a
}

// losses are the objects of one namespace that are deleted.
type losses struct {
	pods []*state.Pod
	// uids are those of the pods, and of all other objects.
	uids []state.UID
}

func simulate(v *state.View, change Change) Outcome {
	s := newSimulation(v, change)
	s.write()
	s.removePods()
	s.retire()
	s.settle(Certain)
	s.clearAway()

	forces := len(change.Evict)+len(change.Fence)+len(change.Drain) > 0
	if !forces && len(change.Bind) == 0 {
		// No verdict depends on where the pods of a rollout are scheduled, so RBAC need not allow those reads.
		s.View = v.Quietly()
		s.next = s.Through(s.State)
	}
	s.replace()
	s.startWaitingWriters()
	if forces {
		for _, judge := range Judges.All(v) {
			s.Consequences = append(s.Consequences, judge(v, change, s.Replacements)...)
		}
		s.lookAhead()
	}

	api.SortWorstFirst(s.Consequences)
	return s.Outcome
}

func newSimulation(v *state.View, change Change) *simulation {
	overlay := v.NewOverlay()
	return &simulation{
		View: v, next: v.Through(overlay), change: change, Outcome: Outcome{State: overlay},
		gone: map[state.UID]*removal{}, losses: map[string]*losses{}, released: map[string]*removal{},
		rollouts: map[state.UID]*state.Workload{}, failedJobs: map[state.UID]string{}, deleted: map[string]*state.Claim{},
		endangered: map[string]bool{}, foreseen: map[string]bool{}, eligible: map[string][]string{},
	}
}

// settle follows the removals until they cause no more, and records the PVCs that are deleted.
// With the horizon eventually, it also follows what only may happen, or happens late.
func (s *simulation) settle(horizon Certainty) {
	for _, namespace := range slices.Sorted(maps.Keys(s.losses)) {
		lost := s.losses[namespace]
		for known := 0; known < len(lost.uids); {
			known = len(lost.uids)
			s.collectPods(namespace)
			s.endJobs(namespace, horizon)
			s.collectClaims(namespace)
		}
		s.recordClaims(namespace)
	}
}

// lose records that an object is deleted. It returns false if that was already recorded.
func (s *simulation) lose(object state.Object, with *removal) bool {
	meta := object.Metadata()
	earlier := s.gone[meta.UID]
	s.gone[meta.UID] = mostCertain(earlier, with)
	if earlier != nil {
		return false
	}
	if s.losses[meta.Namespace] == nil {
		s.losses[meta.Namespace] = &losses{}
	}
	lost := s.losses[meta.Namespace]
	lost.uids = append(lost.uids, meta.UID)
	if pod, isPod := object.(*state.Pod); isPod {
		lost.pods = append(lost.pods, pod)
	}
	return true
}

func (s *simulation) surelyGoes(uid state.UID) bool {
	return s.gone[uid] != nil && s.gone[uid].certainty == Certain
}

func (s *simulation) fenced(node string) bool { return slices.Contains(s.change.Fence, node) }

// foresee records a consequence of removing a pod, once. The returned pointer is valid until the next call.
func (s *simulation) foresee(kind api.ConsequenceKind, pod *state.Pod, item, summary string, others ...state.Ref) *api.Consequence {
	consequence := api.Consequence{Kind: kind, Objects: append([]state.Ref{state.Pods.Ref(pod)}, others...), Item: item, Summary: summary}
	if s.foreseen[summary] {
		return &consequence
	}
	s.foreseen[summary] = true
	s.Consequences = append(s.Consequences, consequence)
	return &s.Consequences[len(s.Consequences)-1]
}

// podItem is the Item of a consequence for another pod than the removed one.
func podItem(pod *state.Pod) string { return "pod/" + pod.Name }
