// Package forecast returns the state that follows a change: what Kubernetes deletes, what it re-creates
// and where, and what that costs. It models only what decides safety. It knows nothing of
// resources, host ports, topology spread, quotas or admission.
package forecast

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Change is what is done to a cluster.
type Change struct {
	// Evict are pods that are asked to stop.
	Evict []*state.Pod
	// Fence are powered-off nodes that get the out-of-service taint.
	Fence []string
	// Drain are nodes that are cordoned, and whose pods are evicted as kubectl drain does.
	Drain []string
	// Apply holds manifests, which are applied before all else.
	Apply *state.State
	// Retain are the PVs that are set to Retain first.
	Retain []string
	Bind   []Binding
	// StartFirst means that each evicted pod keeps running until its replacement is Available.
	StartFirst bool
	// Repaired are the pods, as namespace/name, that will be Ready by then.
	Repaired []string
}

// Binding binds a PV to a PVC.
type Binding struct {
	Volume string
	Claim  state.Ref
}

// Outcome is what follows from a change.
type Outcome struct {
	// State is the cluster afterwards; read it with View.Through. It still has the objects that are deleted only under some condition.
	// It also still has the pods of a manifest's workload that has no PVC, because those are read only if nodes are drained too.
	State *state.Overlay
	// Removed are the pods that the change itself removes.
	Removed []*state.Pod
	// Collected are the pods that are deleted with the Removed pods: their dependents, and the other pods of a Job that fails.
	Collected []*state.Pod
	// Deleted are the PVCs that are deleted.
	Deleted []Deletion
	// Endangered are the PVs whose data would be lost, or may be, unless they are set to Retain.
	Endangered []Danger
	// Doubts name the Endangered PVs that are deleted only if an owner that could not be read belongs to a removed pod.
	Doubts       []string
	Replacements []Replacement
	// Consequences are sorted, worst first.
	Consequences []api.Consequence
}

// Certainty says on what a removal depends. A lower value is more certain.
type Certainty int

// The certainties.
const (
	Certain Certainty = iota
	// IfChosen is for the pods of a workload that scales down, and whose controller may choose any of them.
	IfChosen
	// IfTemplateChanged is for a manifest whose template may differ in a field that is not read, such as env.
	IfTemplateChanged
	// IfRenumbered is for a manifest that omits a StatefulSet's ordinals, which may then start at 0 again.
	IfRenumbered
	// eventually is for what the change may cause to be deleted some time later. It shows only in Outcome.Endangered.
	eventually
)

// Deletion is a PVC that is deleted, and the pod whose removal causes that.
type Deletion struct {
	Claim     *state.Claim
	With      *state.Pod
	Certainty Certainty
	// Erases is the PV whose data is lost with the PVC, or nil. It is the PV as the change leaves it.
	Erases *state.Volume
	// Manifest is where the manifest is that removes the pod, or nil.
	Manifest *state.Location
	// Ephemeral means that the PVC was made for one pod alone.
	Ephemeral bool
	// Deferred means that another pod still uses the PVC, which blocks the deletion for now.
	Deferred bool
}

// Decided reports a deletion that the change neither brings about nor completes.
func (d Deletion) Decided() bool {
	return d.Claim.Terminating() && (d.Deferred || d.Certainty != Certain)
}

// Danger is a PV whose data may be lost, and the pod whose removal causes that.
type Danger struct {
	Volume *state.Volume
	With   *state.Pod
}

// Judge returns what follows from the replacements in a model that the forecast does not know, such as an IP allocator.
// The view shows the cluster before the change.
type Judge func(*state.View, Change, []Replacement) []api.Consequence

// Judges are asked in every forecast that evicts, drains or fences.
var Judges = state.NewSlot[Judge]()

// Inputs is what a forecast may read, besides what the plugins provide.
func Inputs() check.Inputs { return disk.UserInputs().With(PreflightInputs()) }

// PreflightInputs is what OfPreflight may read. All is on demand, so that a scan does not pay for it.
func PreflightInputs() check.Inputs {
	inputs := check.Inputs{
		OnDemand: append(disk.Inputs().Kinds(), state.Budgets.Kind),
		Readings: []*check.Reading{resourcesOf.Reading, metadataOf.Reading},
		Verbs:    []state.Verb{state.GetHeader},
	}
	inputs.OnDemand = append(inputs.OnDemand, state.KindsOfWorkloads()...)
	return inputs
}

// Of returns the consequences of one kind.
func (o *Outcome) Of(kind api.ConsequenceKind) []api.Consequence {
	return keep(o.Consequences, func(c api.Consequence) bool { return c.Kind == kind })
}

// Of forecasts a change. The outcome is valid only once the view has neither pending reads nor gaps.
// No part returns early for a pending read, so that all are made in few rounds. Callers may share the outcome, and must not change it.
func Of(v *state.View, change Change) Outcome {
	others := len(change.Evict) + len(change.Drain) + len(change.Bind) + len(change.Repaired)
	if len(change.Fence) == 0 || change.Apply != nil || others > 0 {
		return simulate(v, change)
	}
	// Every finding on a dead node asks about the same fence.
	change.Fence = slices.Clone(change.Fence)
	change.Retain = slices.Clone(change.Retain)
	return fences(v, fmt.Sprint(change.Fence, change.Retain), func(v *state.View) Outcome { return simulate(v, change) })
}

var fences = byKey[Outcome]()

// keep returns the items that match, in a new slice.
func keep[T any](items []T, matches func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if matches(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
