package dump

import (
	"cmp"
	"maps"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// headers holds the metadata of a dump's objects, of whatever kind.
type headers struct {
	objects map[state.Identity]*state.Header
	// plurals come from the CRDs, by group and kind.
	plurals map[state.Identity]string
}

// keepHeader leaves out the kinds that are many and that nobody deploys, and Secrets.
func (l *loader) keepHeader(object input.Object) error {
	if !l.options.ForManifests || slices.Contains([]string{"Event", "Lease", "Secret"}, object.Kind) {
		return nil
	}
	header, err := l.options.Schema.HeaderOf(state.Type{APIVersion: object.APIVersion, Kind: object.Kind}, object.JSON)
	if err != nil || header.Name == "" {
		return nil //nolint:nilerr // What has no such metadata is no object. One of a known kind is refused when it is decoded.
	}
	if l.headers.objects == nil {
		l.headers = headers{objects: map[state.Identity]*state.Header{}, plurals: map[state.Identity]string{}}
	}
	l.headers.objects[header.Ref().Identity()] = header
	if object.Kind != definitionKind {
		return nil
	}
	var definition struct {
		Spec struct {
			Group string
			Names struct{ Kind, Plural string }
		}
	}
	err = object.Decode(&definition)
	l.headers.plurals[state.Identity{Group: definition.Spec.Group, Kind: definition.Spec.Names.Kind}] = definition.Spec.Names.Plural
	return err
}

func (s *objects) header(need state.Need) state.Read {
	ofKind := state.Identity{Group: need.Type.Group(), Kind: need.Type.Kind}
	clusterScoped, namespaced := ofKind, ofKind
	clusterScoped.Name = need.Name
	namespaced.Namespace, namespaced.Name = need.Namespace, need.Name
	if found := cmp.Or(s.headers.objects[namespaced], s.headers.objects[clusterScoped]); found != nil {
		header := *found
		header.Resource = s.headers.plurals[ofKind]
		return state.Read{Outcome: state.Complete, Header: &header}
	}
	if kind := s.options.Schema.Kind(need.Type.APIVersion, need.Type.Kind); kind != nil {
		return s.coverage(kind)
	}
	if s.options.AssumeComplete {
		return state.Read{Outcome: state.Complete}
	}
	return lacking(state.Unproven, "", "some %s may be missing from the dump; if it has them all, add --assume-complete", need.Type.LikelyResource())
}

// types returns the kinds of the objects.
func (h headers) types() []state.Type {
	seen := map[state.Type]bool{}
	for _, header := range h.objects {
		seen[state.Type{APIVersion: header.APIVersion, Kind: header.Kind}] = true
	}
	return slices.Collect(maps.Keys(seen))
}
