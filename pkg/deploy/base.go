package deploy

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// places says of each place how the change leaves it.
type places struct {
	// proposed have manifests, and failed could not be rendered.
	proposed, failed map[string]bool
	// changed have a manifest that the base lacks, or has otherwise.
	changed map[string]bool
}

func placesOf(change *check.Change) places {
	p := places{proposed: map[string]bool{}, failed: map[string]bool{}, changed: map[string]bool{}}
	for _, manifest := range change.Proposed.All {
		p.proposed[manifest.Place()] = true
		if !change.Unchanged(manifest) {
			p.changed[manifest.Place()] = true
		}
	}
	for _, failure := range change.Proposed.Failures {
		p.failed[failure.Unit] = true
	}
	return p
}

// Departed returns the base's manifest of an object that has left the manifests, or nil.
func (p *Plan) Departed(object Object) *check.Manifest {
	candidates := p.change.Base.Named(object.Ref())
	if object.Manifest != nil {
		candidates = slices.DeleteFunc(candidates, func(old *check.Manifest) bool { return old != object.Manifest })
	}
	if i := slices.IndexFunc(candidates, p.hasLeft); i >= 0 {
		return candidates[i]
	}
	return nil
}

func (p *Plan) hasLeft(old *check.Manifest) bool {
	hasFailed := old.Unit != "" && p.places.failed[old.Unit]
	isUnseen := p.isUnrendered(old.Deployer) && !p.places.proposed[old.Unit]
	if hasFailed || isUnseen {
		return false // It may well be there.
	}
	// Renaming a file to pvc.yaml.bak is how people switch it off.
	remaining := slices.DeleteFunc(p.change.Proposed.Named(old.Ref()), func(now *check.Manifest) bool { return now.OddlyNamed && !old.OddlyNamed })
	if len(remaining) == 0 {
		return p.respelt(old) == nil
	}
	// It has left one environment if each namesake is another environment's own.
	earlier := p.change.Base.Named(old.Ref())
	return !slices.ContainsFunc(remaining, func(now *check.Manifest) bool {
		return now.IsBeside(old) || !slices.ContainsFunc(earlier, now.IsBeside)
	})
}

// isUnrendered reports a Deployer among the manifests whose objects are not.
func (p *Plan) isUnrendered(deployer state.Ref) bool {
	manifests := p.change.Proposed.Named(deployer)
	return len(manifests) > 0 && !slices.ContainsFunc(manifests, func(manifest *check.Manifest) bool { return manifest.Rendered })
}

// respelt returns the manifest that may be the same object as an old one, because only one of the two names its namespace. It may be nil.
func (p *Plan) respelt(old *check.Manifest) *check.Manifest {
	anywhere := old.Ref()
	anywhere.Namespace = ""
	if len(p.change.Proposed.Named(old.Ref())) > 0 || !p.change.Offline {
		return nil
	}
	for _, now := range p.change.Proposed.Named(anywhere) {
		if now.NamespaceAssumed != old.NamespaceAssumed && len(p.change.Base.Named(now.Ref())) == 0 {
			return now
		}
	}
	return nil
}
