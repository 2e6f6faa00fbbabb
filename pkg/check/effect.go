package check

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// EffectKind is what a step does to the cluster, beyond its action.
type EffectKind int

// The kinds of effect. Each has a function that makes it, and says what it means.
const (
	NoEffect EffectKind = iota
	ReleaseEffect
	SurvivorEffect
	AnnounceEffect
	RetainEffect
	BindEffect
	FenceEffect
	UnfenceEffect
	DisplaceEffect
)

// Effect tells the guards what a step does beyond its action, so that the right ones judge it.
// A step has at most one. Every eviction or deletion of a pod is guarded whatever its effect.
type Effect struct {
	kind    EffectKind
	release *Release
	// object is the survivor, or the PVC that is bound.
	object state.Ref
}

// Releases is the effect of a step that gives up an IP or a disk for reuse.
func Releases(release Release) Effect { return Effect{kind: ReleaseEffect, release: &release} }

// Spares is the effect of an eviction by which the pod that --keep chose survives.
func Spares(survivor state.Ref) Effect { return Effect{kind: SurvivorEffect, object: survivor} }

// Announces is the effect of a step that only tells other runs about this one.
// A repair that gets no further is not a failure, and a dry run goes on past it.
// Later writes are refused once the step's Prepare has something to write again.
func Announces() Effect { return Effect{kind: AnnounceEffect} }

// Retains is the effect of a step that makes its target PV keep its data.
func Retains() Effect { return Effect{kind: RetainEffect} }

// Binds is the effect of a step that binds its target PV to a PVC.
func Binds(claim state.Ref) Effect { return Effect{kind: BindEffect, object: claim} }

// Fences is the effect of a step that gives its target node the out-of-service taint.
func Fences() Effect { return Effect{kind: FenceEffect} }

// Unfences is the effect of a step that removes that taint.
func Unfences() Effect { return Effect{kind: UnfenceEffect} }

// Displaces is the effect of a step after which a controller has a pod too many, and removes one of those that the step Affects.
func Displaces() Effect { return Effect{kind: DisplaceEffect} }

// Displaced returns those pods.
func (s *Step) Displaced() []state.Ref {
	if s.Effect.kind != DisplaceEffect {
		return nil
	}
	return s.Affects
}

// Kind says which effect it is.
func (e Effect) Kind() EffectKind { return e.kind }

// Release returns what is given up, or nil.
func (e Effect) Release() *Release { return e.release }

// Survivor returns the pod that --keep chose, if the effect is Spares.
func (e Effect) Survivor() (state.Ref, bool) { return e.object, e.kind == SurvivorEffect }

// Claim returns the PVC that is bound, if the effect is Binds.
func (e Effect) Claim() (state.Ref, bool) { return e.object, e.kind == BindEffect }

// Has reports whether one of the repair's steps has an effect of this kind.
func (r *Repair) Has(kind EffectKind) bool {
	return slices.ContainsFunc(r.Steps, func(step Step) bool { return step.Effect.kind == kind })
}

// Release describes who might still hold what is released.
type Release struct {
	// Address releases may be forced past nodes that cannot be inspected.
	Address bool
	// Node is the one node that could hold it; empty if any could.
	Node string
	// RecordedOn is the node that the record names, if it names one. Records can be wrong, so it does not stand for Node.
	RecordedOn string
	// Holder is the pod, as namespace/name, that it was given to. SpareUID is
	// an incarnation of that pod which is known to hold something else.
	Holder   string
	SpareUID string
	// Question, if set, is put to the network before the first write. An answer refuses the release.
	Question *Question
	// Claims are the claims, as namespace/name, through which a pod would hold a disk.
	Claims []string
}
