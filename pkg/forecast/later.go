package forecast

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// endangerLater foresees the volumes that are erased some time after the change, because of it.
func (f *future) endangerLater() {
	later := &future{View: f.View, change: f.change, gone: maps.Clone(f.gone), applied: f.applied}
	later.Removed, later.Endangered = slices.Clone(f.Removed), f.Endangered
	for _, pod := range f.Removed {
		if job := f.mayBeCleanedUp(pod); job != nil {
			later.gone[job.UID] = pod
		}
	}
	for _, node := range f.change.Fence {
		pods, _ := state.Pods.Select(f.View, state.OnNode(node))
		for _, pod := range pods {
			// It outlasts the fence, but is evicted from the dead node. The fence then lets it go.
			if _, evicted := EvictedAfter(pod, corev1.TaintNodeUnreachable); evicted && f.gone[pod.UID] == nil {
				later.Removed, later.gone[pod.UID] = append(later.Removed, pod), pod
			}
		}
	}
	if len(later.gone) == len(f.gone) {
		return
	}
	later.collectGarbage()
	f.Endangered, f.Consequences = later.Endangered, append(f.Consequences, later.Of(api.DataErased)...)
}
