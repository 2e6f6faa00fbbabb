package state

import (
	"maps"
	"slices"
)

// updates are what narrow reads say of a kind's objects, by namespace and name. Nil means gone.
type updates map[[2]string]Object

func nameOf(object Object) [2]string {
	return [2]string{object.Metadata().Namespace, object.Metadata().Name}
}

// Apply records answers. Of two lists the later wins, and a GET wins over both.
func (s *State) Apply(answers ...Answer) {
	s.applied++
	listed, got := map[*Kind]updates{}, map[*Kind]updates{}
	for _, answer := range answers {
		s.reads[answer.Need] = new(answer.Read)
		kind := answer.Kind
		if listed[kind] == nil {
			listed[kind], got[kind] = updates{}, updates{}
		}
		switch {
		case answer.Verb == List && answer.Scope == (Scope{}):
			s.update(kind, listed[kind])
			clear(listed[kind])
			s.tables[kind] = s.tables[kind].with(answer.Objects, func(object Object) bool { return answer.Covers(object.Metadata().Namespace) })
		case answer.Verb == List:
			for _, object := range s.tables[kind].within(answer.Scope) {
				// Another list may have brought a namesake that is outside this scope, such as on another node.
				newer := listed[kind][nameOf(object)]
				if answer.Covers(object.Metadata().Namespace) && (newer == nil || answer.Contains(newer)) {
					listed[kind][nameOf(object)] = nil
				}
			}
			for _, object := range answer.Objects {
				listed[kind][nameOf(object)] = object
			}
		case answer.Verb == Get && len(answer.Objects) > 0:
			got[kind][[2]string{answer.Namespace, answer.Name}] = answer.Objects[0]
		case answer.Verb == Get && answer.Covers(answer.Namespace):
			got[kind][[2]string{answer.Namespace, answer.Name}] = nil
		}
	}
	for kind, results := range listed {
		maps.Copy(results, got[kind])
		s.update(kind, results)
	}
}

// update rebuilds the table once for all results, and not at all when they
// only confirm it, so that indexes stay valid.
func (s *State) update(kind *Kind, results updates) {
	var changed []Object
	gone := map[Object]bool{}
	for key, object := range results {
		old := s.Find(kind, key[0], key[1])
		switch {
		case object == nil && old != nil:
			gone[old] = true
		case object != nil && !sameVersion(old, object):
			changed = append(changed, object)
		}
	}
	if len(changed)+len(gone) > 0 {
		slices.SortFunc(changed, compareObjects) // The table's own sort is stable, which is slow on a map's order.
		s.tables[kind] = s.tables[kind].with(changed, func(object Object) bool { return gone[object] })
	}
}

func sameVersion(old, object Object) bool {
	if old == nil {
		return false
	}
	a, b := old.Metadata(), object.Metadata()
	return old == object || a.UID == b.UID && !a.ResourceVersion.IsZero() && a.ResourceVersion == b.ResourceVersion
}
