package kubevirt

import (
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// handOver is how long the source of a migration may outlive it, or the target of one that failed.
const handOver = 5 * time.Minute

// migrating reports a migration that is under way, or has only just ended.
func (vm *instance) migrating(v *state.View) bool {
	if last := vm.Status.Migration; last != nil && (!last.Completed && !last.Failed || v.Now().Sub(last.End) < handOver) {
		return true
	}
	// The target pod can exist before the instance tells of it.
	return vm.hasMigration(v, func(m *migration) bool {
		// KubeVirt makes no target for a VM that has two pods already, so a duplicate keeps the next migration Pending.
		waiting := m.Status.Phase == "Pending" && v.Now().Sub(m.Created) > handOver
		return !waiting && m.Status.Phase != "Succeeded" && m.Status.Phase != "Failed"
	})
}

// abandoned reports the target of a migration that failed before the instance heard of it. That pod soon ends by itself.
func (vm *instance) abandoned(v *state.View, pod *state.Pod) bool {
	return v.Now().Sub(pod.Started()) < handOver && vm.hasMigration(v, func(m *migration) bool {
		return m.Status.Phase == "Failed" && m.UID.String() == pod.Labels().Get(migrationLabel)
	})
}

func (vm *instance) hasMigration(v *state.View, matches func(*migration) bool) bool {
	return slices.ContainsFunc(migrations.All(v), func(m *migration) bool {
		return m.Namespace == vm.Namespace && m.Spec.Instance == vm.Name && matches(m)
	})
}
