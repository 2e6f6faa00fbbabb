// Package forecast says what Kubernetes would do after a change: what it deletes,
// what it re-creates and where, and what that costs. It models only what decides
// safety. It knows nothing of resources, host ports, topology spread, quotas or admission.
package forecast

import (
	"cmp"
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
	// Apply holds manifests. Only what their controllers would delete is forecast here; see also Workloads.
	Apply *state.State
	// Retain are the volumes that are set to Retain first.
	Retain []string
	Bind   []Binding
	// StartFirst means that the replacements of the evicted pods start while those still run.
	StartFirst bool
	// Mended are the pods, as namespace/name, that will be Ready by then.
	Mended []string
}

// Binding gives a volume to a claim.
type Binding struct {
	Volume string
	Claim  state.Ref
}

var worstFirst = []api.ConsequenceKind{api.DataErased, api.SecondWriter, api.AddressReissued, api.NotRecreated, api.CannotStart, api.ComesBackChanged, api.LocalDataLost, api.UnknownConsequence}

// Outcome is what follows from a change.
type Outcome struct {
	// Removed are the pods that the change itself removes, and Collected those that go with them.
	Removed, Collected []*state.Pod
	// Deleted are the claims that go.
	Deleted []Deletion
	// Endangered are the volumes that would be erased, or may be, unless they are set to Retain.
	Endangered []Danger
	// Doubts say which of those are erased only if an owner that could not be read belongs to a removed pod.
	Doubts       []string
	Replacements []Replacement
	// Consequences are sorted, worst first.
	Consequences []api.Consequence
}

// Deletion is a claim that goes, and the pod whose removal takes it along.
type Deletion struct {
	Claim *state.Claim
	With  *state.Pod
	// Ephemeral means that the claim was made for that pod alone.
	Ephemeral bool
	// Deferred means that a pod which stays keeps the claim for now.
	Deferred bool
	// Uncertain means that the pod goes only if a manifest changes a part of its template that we do not read.
	Uncertain bool
	// Renumbered means that the pod goes only if its StatefulSet's ordinals, which the manifest omits, are reset.
	Renumbered bool
}

// Decided reports a deletion that the change neither brings about nor completes.
func (d Deletion) Decided() bool { return d.Claim.Terminating() && (d.Deferred || d.Uncertain) }

// Danger is a volume, and the pod whose removal endangers it.
type Danger struct {
	Volume *state.Volume
	With   *state.Pod
}

// Inputs is what a forecast may read, besides what the plugins provide.
func Inputs() check.Inputs {
	inputs := disk.UserInputs().With(check.Inputs{
		OnDemand: []*state.Kind{state.Budgets.Kind},
		Readings: []*check.Reading{resourcesOf.Reading, metadataOf.Reading},
	})
	for _, kind := range state.WorkloadKinds() {
		inputs.OnDemand = append(inputs.OnDemand, kind.Kind)
	}
	return inputs
}

// OfPreflight forecasts the drain, or the manifests, that preflight judges.
func OfPreflight(p *check.Pass, origin check.Origin) Outcome {
	switch {
	case p.Change == nil, p.Offline():
		return Outcome{}
	case origin == check.FromManifest:
		return Of(p.View, Change{Apply: p.Change.Proposed})
	}
	return Of(p.View, Change{Drain: p.Draining()})
}

// Of returns the consequences of one kind.
func (o *Outcome) Of(kind api.ConsequenceKind) []api.Consequence {
	return slices.DeleteFunc(slices.Clone(o.Consequences), func(c api.Consequence) bool { return c.Kind != kind })
}

// Erased returns the volume whose data goes with a claim, or nil.
func (o *Outcome) Erased(claim *state.Claim) *state.Volume {
	for _, danger := range o.Endangered {
		if danger.Volume.Name == claim.Spec.VolumeName {
			return danger.Volume
		}
	}
	return nil
}

// future is a forecast in the making.
type future struct {
	*state.View
	change Change
	Outcome
	// gone maps the UID of each pod that goes to the removed pod that it goes with.
	gone map[string]*state.Pod
	// applied holds, by UID, each way in which the change may leave a StatefulSet.
	applied map[string][]*state.Workload
	// certain holds the UIDs of the pods that the manifests are known to remove.
	certain map[string]bool
	// reset is like applied, for the sets whose ordinals may start at 0 again.
	reset map[string][]*state.Workload
}

// Of forecasts a change. It holds only once the view has neither pending reads nor gaps.
// No part returns early for a pending read, so that all are made in few rounds. Callers may share the outcome, and must not change it.
func Of(v *state.View, change Change) Outcome {
	onlyFences := len(change.Fence) > 0 && change.Apply == nil && len(change.Evict)+len(change.Drain)+len(change.Bind)+len(change.Mended) == 0
	if !onlyFences {
		return forecast(v, change)
	}
	// Every finding on a dead node asks about the same fence.
	change.Fence, change.Retain = slices.Clone(change.Fence), slices.Clone(change.Retain)
	return fences(v, fmt.Sprint(change.Fence, change.Retain), func(v *state.View) Outcome { return forecast(v, change) })
}

var fences = byKey[Outcome]()

func forecast(v *state.View, change Change) Outcome {
	f := &future{
		View: v, change: change, gone: map[string]*state.Pod{},
		applied: map[string][]*state.Workload{}, certain: map[string]bool{}, reset: map[string][]*state.Workload{},
	}
	f.remove()
	f.collectGarbage()
	if change.Apply == nil {
		f.endangerLater()
		for _, pod := range f.Removed {
			f.replace(pod)
		}
	}
	f.reissueAddresses()
	for _, binding := range change.Bind {
		f.bind(binding)
	}
	slices.SortStableFunc(f.Consequences, func(a, b api.Consequence) int {
		return cmp.Compare(slices.Index(worstFirst, a.Kind), slices.Index(worstFirst, b.Kind))
	})
	return f.Outcome
}

func (f *future) remove() {
	f.Removed = slices.Clone(f.change.Evict)
	for _, node := range f.change.Fence {
		pods, _ := state.Pods.Select(f.View, state.OnNode(node))
		for _, pod := range pods {
			if RemovedByFence(pod) {
				f.Removed = append(f.Removed, pod)
			}
		}
	}
	for _, node := range slices.Compact(slices.Sorted(slices.Values(f.change.Drain))) {
		for _, pod := range f.PodsOn(node) {
			if !pod.Mirror() && !pod.ControlledBy("DaemonSet") {
				f.Removed = append(f.Removed, pod)
			}
		}
	}
	f.Removed = append(f.Removed, f.retired()...)
	for _, pod := range f.Removed {
		f.gone[pod.UID] = pod
	}
}

func (f *future) fenced(node string) bool { return slices.Contains(f.change.Fence, node) }

// foresee records a consequence of removing a pod.
func (f *future) foresee(kind api.ConsequenceKind, pod *state.Pod, summary string, others ...state.Ref) *api.Consequence {
	f.Consequences = append(f.Consequences, api.Consequence{Kind: kind, Objects: append([]state.Ref{state.Pods.Ref(pod)}, others...), Summary: summary})
	return &f.Consequences[len(f.Consequences)-1]
}

// podsIn lists a namespace afresh.
func (f *future) podsIn(namespace string) []*state.Pod {
	pods, _ := state.Pods.Select(f.View, state.Scope{Namespace: namespace})
	return pods
}
