package deploy

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Removal says why an object is deleted.
type Removal struct {
	Object Object
	// Why is a sentence.
	Why string
	// Cause is the removal that this one follows from, or nil if the change itself makes it.
	Cause *Removal
	// At is the manifest that makes it, or that the object had. It may be nil.
	At *state.Location
	// Condition is a clause on which it depends, or "".
	Condition string
	// OnRequest means that it waits until a person asks for a prune.
	OnRequest bool
	// Recreated means that an object of the same name follows.
	Recreated bool
	// InferredFrom is a manifest of the object's release, if only its absence beside that shows the removal. That is wrong for a part of a release.
	InferredFrom *state.Location
	// OptOut would keep the object. It is zero if nothing does.
	OptOut OptOut
}

// Chain returns the removals that lead to this one, from the change's own.
func (r *Removal) Chain() []*Removal {
	if r == nil {
		return nil
	}
	return append(r.Cause.Chain(), r)
}

// then returns the removal of an object that goes with this one.
func (r *Removal) then(object Object, format string, args ...any) *Removal {
	if r == nil {
		return nil
	}
	return &Removal{Object: object, Why: fmt.Sprintf(format, args...), Cause: r, Condition: r.Condition, OnRequest: r.OnRequest}
}

// doubt orders removals, from one that is certain to none at all.
func (r *Removal) doubt() int {
	switch {
	case r == nil:
		return 3
	case r.OnRequest:
		return 2
	case r.Condition != "":
		return 1
	}
	return 0
}

func byDoubt(a, b *Removal) int { return cmp.Compare(a.doubt(), b.doubt()) }

// fateKey tells the manifests of one name apart.
type fateKey struct {
	state.Identity
	manifest *check.Manifest
}

// Fate returns why an object is deleted, or nil if it stays. Of several reasons it gives the surest.
func (p *Plan) Fate(object Object) *Removal {
	key := fateKey{object.Ref().Identity(), object.Manifest}
	if fate, known := p.fates[key]; known {
		return fate
	}
	p.fates[key] = nil // An object that deploys itself does not delete itself.
	r := p.releaseOf(object)
	reasons := []*Removal{
		p.deleted(object), p.uninstalled(object), p.recreated(object, r), p.withRelease(object, r), p.pruned(object, r),
		p.withNamespace(object), p.withDefinition(object), p.withOwners(object),
	}
	p.fates[key] = slices.MinFunc(reasons, byDoubt)
	return p.fates[key]
}

// Removes reports an object of the cluster that is surely deleted.
func (p *Plan) Removes(ref state.Ref) bool {
	object, presence := p.before(ref, Object{})
	return presence == state.Present && p.Fate(object).doubt() == 0
}

func (p *Plan) deleted(object Object) *Removal {
	manifests := p.change.Deleted.Named(object.Ref())
	if len(manifests) == 0 {
		return nil
	}
	return &Removal{Object: object, At: located(manifests[0]), Why: fmt.Sprintf("You are deleting %s.", Name(object.Ref()))}
}

// located is nil for an object that was named on the command line.
func located(manifest *check.Manifest) *state.Location {
	if manifest == nil || manifest.Source().File == "" {
		return nil
	}
	return manifest.Source()
}

func (p *Plan) uninstalled(object Object) *Removal {
	for _, tool := range p.tools {
		for _, stored := range p.change.Uninstalled.Named(object.Ref()) {
			if tool.TakesUninstall && !tool.FromUninstall.keeps(&stored.Meta) {
				return &Removal{
					Object: object, At: stored.Source(), OptOut: tool.FromUninstall,
					Why: fmt.Sprintf("%s is in the release, so the uninstall deletes it.", Name(object.Ref())),
				}
			}
		}
	}
	return nil
}

func (p *Plan) withNamespace(object Object) *Removal {
	if object.Namespace == "" {
		return nil
	}
	namespace := p.clusterWide(state.Namespaces.Named("", object.Namespace), object)
	return p.Fate(namespace).then(object, "%s is deleted with its namespace.", Name(object.Ref()))
}

func (p *Plan) withDefinition(object Object) *Removal {
	ref, isCustom := object.Definition()
	if !isCustom {
		return nil
	}
	definition := p.clusterWide(ref, object)
	return p.Fate(definition).then(object, "%s is deleted with its CRD.", Name(object.Ref()))
}

// withOwners is the garbage collector, which deletes an object once all its owners are gone.
func (p *Plan) withOwners(object Object) *Removal {
	if p.change.Offline {
		return nil // A manifest's owner references are of another cluster.
	}
	var gone []*Removal
	stays := false
	for _, ref := range object.Owners() {
		owner, presence := p.before(ref.In(object.Namespace), object)
		switch {
		case presence == state.Absent, presence == state.Present && owner.UID != ref.UID:
			continue
		case presence == state.Unknown:
			owner = standIn(ref.In(object.Namespace))
			if p.namespaces[object.Namespace] && p.Fate(owner) == nil {
				p.doubt(owner.Ref())
			}
		}
		if fate := p.Fate(owner); fate != nil {
			gone = append(gone, fate)
		} else {
			stays = true
		}
	}
	if stays || len(gone) == 0 {
		return nil
	}
	last := slices.MaxFunc(gone, byDoubt)
	return last.then(object, "%s is deleted with its owner, %s.", Name(object.Ref()), Name(last.Object.Ref()))
}

// clusterWide returns the Namespace or the CRD of an object. One that cannot be read may still be named by the change.
func (p *Plan) clusterWide(ref state.Ref, asker Object) Object {
	object, presence := p.before(ref, asker)
	if presence == state.Present {
		return object
	}
	// Who may read only some namespaces does not deploy Namespaces or CRDs.
	if presence == state.Unknown && state.Claims.Whole(p.quiet) && p.Fate(standIn(ref)) == nil {
		p.doubt(ref)
	}
	return standIn(ref)
}

// doubt leaves a gap for an object that could not be read, if the change may prune it.
func (p *Plan) doubt(ref state.Ref) {
	isAccountedFor := len(p.change.Proposed.Named(ref)) > 0 || p.change.Base != nil && len(p.change.Base.Named(ref)) == 0
	if isAccountedFor || p.change.Partial && p.change.Base == nil {
		return
	}
	switch mayPrune := p.change.Base != nil || p.namesDeployers || p.marksOfNamesakes().mayHaveARelease(); {
	case !mayPrune:
	case ref.Kind == "Secret":
		p.pass.Gap("a PVC belongs to Secret %s, which is not in the manifests, and this tool never reads Secrets; "+
			"add --base to show that the Secret was not in the manifests before", ref.Key())
	default:
		p.demand(ref)
	}
}
