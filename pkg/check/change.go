package check

import (
	"iter"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Change is what preflight is asked to judge.
type Change struct {
	// Proposed holds the objects of the manifests.
	Proposed *Manifests
	// Base holds the manifests as they were. It is nil if they are not known.
	Base *Manifests
	// Namespace is an explicit -n, or "".
	Namespace string
	// Partial means that Proposed is only a part of what its deploy tool applies.
	Partial bool
	// Prune means that what has left the base is deleted, whatever marks it has.
	Prune bool
	// Force means that each object is deleted before it is created again.
	Force bool
	// Deleted holds the objects that the user deletes, or is nil.
	Deleted *Manifests
	// Uninstalled is the stored manifest of a Helm release that is uninstalled, or nil.
	Uninstalled *Manifests
	// Drain lists the nodes about to be drained.
	Drain []string
	// Offline means that there is no cluster to compare with.
	Offline bool
	// Source is the cluster that volumes are being moved from, if one was named.
	Source *state.State
}

// Named returns every manifest that is a part of the change: those of the base, and what is deleted, uninstalled or applied.
func (c *Change) Named() []*Manifest {
	var all []*Manifest
	for _, set := range []*Manifests{c.Base, c.Deleted, c.Uninstalled, c.Proposed} {
		if set != nil {
			all = append(all, set.All...)
		}
	}
	return all
}

// SourceKinds are the kinds that Change.Source holds.
func SourceKinds() []*state.Kind {
	return []*state.Kind{state.Volumes.Kind, state.Claims.Kind, state.Attachments.Kind, state.Pods.Kind, state.Nodes.Kind}
}

// Proposed returns the manifests' objects of one kind.
func Proposed[T state.Object](p *Pass, kind state.Of[T]) []T {
	if p.Change == nil {
		return nil
	}
	return kind.All(p.Change.Proposed.View())
}

// ProposedPods yields each pod of the manifests, and a pod like those of each
// workload's template, with the object that it comes from.
func ProposedPods(p *Pass) iter.Seq2[state.Ref, *state.Pod] {
	return func(yield func(state.Ref, *state.Pod) bool) {
		for _, pod := range Proposed(p, state.Pods) {
			if !yield(state.Pods.Ref(pod), pod) {
				return
			}
		}
		for ref, workload := range ProposedWorkloads(p) {
			if pod := workload.Pod(); pod != nil && !yield(ref, pod) {
				return
			}
		}
	}
}

// ProposedWorkloads yields each workload of the manifests. A custom resource is yielded once for each of its pod templates.
func ProposedWorkloads(p *Pass) iter.Seq2[state.Ref, *state.Workload] {
	return func(yield func(state.Ref, *state.Workload) bool) {
		for _, kind := range state.WorkloadKinds() {
			for _, workload := range Proposed(p, kind) {
				if !yield(kind.Ref(workload), workload) {
					return
				}
			}
		}
		for _, custom := range Proposed(p, state.CustomWorkloads) {
			if !yield(custom.Object, &custom.Workload) {
				return
			}
		}
	}
}

// Offline reports that there are only manifests, and no cluster to read.
func (s Settings) Offline() bool { return s.Change != nil && s.Change.Offline }

// Draining returns the nodes that are about to be drained.
func (s Settings) Draining() []string {
	if s.Change == nil {
		return nil
	}
	return s.Change.Drain
}
