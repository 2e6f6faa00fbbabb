package wire

import (
	"reflect"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// podScratch is room for the parts of a pod that are mostly pruned or shared
// at once, and would be most of a scan's garbage.
type podScratch struct {
	volumes                    [8]state.PodVolume
	conditions                 [8]state.Condition
	containers, initContainers [4]state.Container
	statuses, initStatuses     [4]state.ContainerStatus
}

func (s *podScratch) lend(pod *state.Pod) {
	pod.Spec.Volumes, pod.Status.Conditions = s.volumes[:0], s.conditions[:0]
	pod.Spec.Containers, pod.Spec.InitContainers = s.containers[:0], s.initContainers[:0]
	pod.Status.Containers, pod.Status.InitContainers = s.statuses[:0], s.initStatuses[:0]
}

// reclaim comes after pruning, because until then each pod's token mount has a name of its own.
func (s *podScratch) reclaim(pod *state.Pod, recent alike) {
	pod.Spec.Volumes = movedOut(pod.Spec.Volumes, s.volumes[:])
	shareOrMoveOut(&pod.Spec.Containers, s.containers[:], recent)
	shareOrMoveOut(&pod.Spec.InitContainers, s.initContainers[:], recent)
	shareOrMoveOut(&pod.Status.Conditions, s.conditions[:], recent)
	shareOrMoveOut(&pod.Status.Containers, s.statuses[:], recent)
	shareOrMoveOut(&pod.Status.InitContainers, s.initStatuses[:], recent)
}

func shareOrMoveOut[E any](items *[]E, scratch []E, recent alike) {
	if len(*items) == 0 {
		*items = nil
		return
	}
	part := reflect.ValueOf(items)
	if hash := hashOf(part); !recent.find(part, hash) {
		*items = movedOut(*items, scratch)
		recent.keep(part, hash)
	}
}

func movedOut[E any](items, scratch []E) []E {
	switch {
	case len(items) == 0:
		return nil
	case &items[0] == &scratch[0]:
		return slices.Clone(items)
	}
	return items
}
