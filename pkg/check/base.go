package check

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Place is the kustomization, chart or folder that a manifest is from. A repository has one for each environment.
func (m *Manifest) Place() string { return cmp.Or(m.Unit, filepath.Dir(m.Source().File)) }

// IsBeside reports a manifest of the same place.
func (m *Manifest) IsBeside(other *Manifest) bool { return m.Place() == other.Place() }

// Nearest picks, of several manifests of one name, the one whose place is most like that of another. The other may be nil.
func Nearest(namesakes []*Manifest, to *Manifest) *Manifest {
	if to == nil {
		return namesakes[0]
	}
	likeness := func(manifest *Manifest) int {
		a, b := manifest.Place()+"/", to.Place()+"/"
		shared := 0
		for shared < min(len(a), len(b)) && a[shared] == b[shared] {
			shared++
		}
		return shared
	}
	return slices.MaxFunc(namesakes, func(a, b *Manifest) int { return cmp.Compare(likeness(a), likeness(b)) })
}

// Earlier returns what the base has for a manifest, or nil. Another environment's namesake does not count.
func (c *Change) Earlier(manifest *Manifest) *Manifest {
	now := c.Proposed.Named(manifest.Ref())
	candidates := slices.DeleteFunc(c.Base.Named(manifest.Ref()), func(old *Manifest) bool {
		return !old.IsBeside(manifest) && slices.ContainsFunc(now, old.IsBeside)
	})
	if len(candidates) == 0 {
		return nil
	}
	if slices.ContainsFunc(candidates, manifest.IsBeside) {
		candidates = slices.DeleteFunc(candidates, func(old *Manifest) bool { return !old.IsBeside(manifest) })
	}
	// One folder may have a file for each environment. A manifest that has moved is best known by its content.
	isSameFile := func(old *Manifest) bool {
		return old.IsBeside(manifest) && filepath.Base(old.Source().File) == filepath.Base(manifest.Source().File)
	}
	for _, same := range []func(*Manifest) bool{isSameFile, func(old *Manifest) bool { return old.Digest == manifest.Digest }} {
		if i := slices.IndexFunc(candidates, same); i >= 0 {
			return candidates[i]
		}
	}
	return Nearest(candidates, manifest)
}

// Unchanged reports a manifest that the base has just as it is.
func (c *Change) Unchanged(manifest *Manifest) bool {
	earlier := c.Earlier(manifest)
	return earlier != nil && earlier.Digest == manifest.Digest
}

// Alters reports an object that has a manifest which is not Unchanged.
func (c *Change) Alters(ref state.Ref) bool {
	return slices.ContainsFunc(c.Proposed.Named(ref), func(manifest *Manifest) bool { return !c.Unchanged(manifest) })
}

// Keeps reports an object whose manifests are all Unchanged.
func (c *Change) Keeps(ref state.Ref) bool { return len(c.Proposed.Named(ref)) > 0 && !c.Alters(ref) }
