package deploy

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// place is the kustomization, chart or folder that a manifest is from. A repository has one for each environment.
func place(manifest *check.Manifest) string {
	return cmp.Or(manifest.Unit, filepath.Dir(manifest.Source.File))
}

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
		p.proposed[place(manifest)] = true
		if !change.Unchanged(manifest) {
			p.changed[place(manifest)] = true
		}
	}
	for _, failure := range change.Proposed.Failures {
		p.failed[failure.Unit] = true
	}
	return p
}

// nearest picks, of several manifests of one name, the one whose place is most like that of another. The other may be nil.
func nearest(namesakes []*check.Manifest, to *check.Manifest) *check.Manifest {
	if to == nil {
		return namesakes[0]
	}
	likeness := func(manifest *check.Manifest) int {
		a, b := place(manifest)+"/", place(to)+"/"
		shared := 0
		for shared < min(len(a), len(b)) && a[shared] == b[shared] {
			shared++
		}
		return shared
	}
	return slices.MaxFunc(namesakes, func(a, b *check.Manifest) int { return cmp.Compare(likeness(a), likeness(b)) })
}

// Earlier returns what the base has for a manifest, or nil.
func (p *Plan) Earlier(manifest *check.Manifest) *check.Manifest {
	namesakes := p.change.Base.Named(manifest.Ref())
	if len(namesakes) == 0 {
		return nil
	}
	earlier := nearest(namesakes, manifest)
	// A new environment does not change the one that it was copied from.
	isSuccessor := func(now *check.Manifest) bool { return place(now) == place(earlier) }
	if !isSuccessor(manifest) && slices.ContainsFunc(p.change.Proposed.Named(manifest.Ref()), isSuccessor) {
		return nil
	}
	return earlier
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
	if p.places.failed[old.Unit] && old.Unit != "" || p.isUnrendered(old.Deployer) {
		return false // It may well be there.
	}
	remaining := p.change.Proposed.Named(old.Ref())
	if len(remaining) == 0 {
		return true
	}
	// It has left one environment if its place is still there, and each namesake is another environment's own.
	earlier := p.change.Base.Named(old.Ref())
	return p.places.proposed[place(old)] && !slices.ContainsFunc(remaining, func(now *check.Manifest) bool {
		wasThere := slices.ContainsFunc(earlier, func(then *check.Manifest) bool { return place(then) == place(now) })
		return place(now) == place(old) || !wasThere
	})
}

// isUnrendered reports a Deployer among the manifests whose objects are not.
func (p *Plan) isUnrendered(deployer state.Ref) bool {
	manifests := p.change.Proposed.Named(deployer)
	return len(manifests) > 0 && !slices.ContainsFunc(manifests, func(manifest *check.Manifest) bool { return manifest.Rendered })
}
