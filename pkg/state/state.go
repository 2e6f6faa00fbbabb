package state

import (
	"maps"
	"slices"
	"sort"
	"strings"
)

// Cluster identifies what was looked at.
type Cluster struct {
	Context string `json:"context"`
	// UID is that of the kube-system namespace.
	UID string `json:"uid"`
}

// State is one look at a cluster. It starts empty and grows as needs are met;
// a later read of an object replaces what an earlier list said.
type State struct {
	// Now is the clock that rules judge ages by.
	Now Time
	// Strict makes every kubelet or pod that could not be asked a gap.
	Strict bool
	// Schema holds what the plugins provide. Without one, every slot is empty.
	Schema *Schema

	tables  map[*Kind]*table
	reads   map[Need]Read
	derived map[*derivation]derived
	applied int
	// renewals are the node Leases of the look before this one.
	renewals map[string]Time
}

// table is immutable, so that states can share it and views can tell by its
// address that it has changed.
type table struct {
	objects []Object // sorted by namespace and name
}

// New returns a state in which nothing has been read.
func New(now Time) *State {
	return &State{Now: now, tables: map[*Kind]*table{}, reads: map[Need]Read{}, derived: map[*derivation]derived{}}
}

// Fork returns a copy that remembers only the reads that keep accepts, so that
// the others are made again when a rule needs them.
func (s *State) Fork(now Time, keep func(Need) bool) *State {
	fork := New(now)
	fork.Strict, fork.Schema, fork.renewals = s.Strict, s.Schema, s.renewals
	for need, read := range s.reads {
		if keep(need) {
			fork.reads[need] = read
			if need.Kind != nil {
				fork.tables[need.Kind] = s.tables[need.Kind]
			}
		}
	}
	return fork
}

// Follow makes s the look after earlier, so that heartbeats can be compared.
func (s *State) Follow(earlier *State) {
	s.renewals = map[string]Time{}
	for _, object := range earlier.Objects(NodeLeases.Kind) {
		if lease, ok := object.(*Lease); ok && lease.Namespace == NodeLeases.Only {
			s.renewals[lease.Name] = lease.Spec.RenewTime
		}
	}
}

// Read returns the result of a need, if it has been met.
func (s *State) Read(need Need) (Read, bool) {
	read, ok := s.reads[need]
	return read, ok
}

// Reads returns every need that has been met.
func (s *State) Reads() map[Need]Read { return maps.Clone(s.reads) }

// Objects returns the records of a kind, sorted. The slice is shared.
func (s *State) Objects(kind *Kind) []Object {
	if t := s.tables[kind]; t != nil {
		return t.objects
	}
	return nil
}

// Find returns a record, or nil. Nil is no proof of absence.
func (s *State) Find(kind *Kind, namespace, name string) Object {
	objects := s.Objects(kind)
	i, found := sort.Find(len(objects), func(i int) int { return -objects[i].Metadata().compare(namespace, name) })
	if !found {
		return nil
	}
	return objects[i]
}

// Apply records answers, in order.
func (s *State) Apply(answers ...Answer) {
	s.applied++
	single := map[*Kind]map[[2]string]Object{}
	for _, answer := range answers {
		s.reads[answer.Need] = answer.Read
		switch {
		case answer.Verb == List:
			s.replace(answer.Kind, answer.Objects, func(object Object) bool {
				return answer.Covers(object.Metadata().Namespace) && answer.Contains(object)
			})
		case answer.Verb == Get && (answer.Covers(answer.Namespace) || len(answer.Objects) > 0):
			if single[answer.Kind] == nil {
				single[answer.Kind] = map[[2]string]Object{}
			}
			var object Object
			if len(answer.Objects) > 0 {
				object = answer.Objects[0]
			}
			single[answer.Kind][[2]string{answer.Namespace, answer.Name}] = object
		}
	}
	for kind, results := range single {
		s.applyGets(kind, results)
	}
}

// applyGets rebuilds the table once for all results, and not at all when they
// only confirm it, so that indexes stay valid.
func (s *State) applyGets(kind *Kind, results map[[2]string]Object) {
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
		s.replace(kind, changed, func(object Object) bool { return gone[object] })
	}
}

func sameVersion(old, object Object) bool {
	if old == nil {
		return false
	}
	a, b := old.Metadata(), object.Metadata()
	return old == object || a.UID == b.UID && a.ResourceVersion != "" && a.ResourceVersion == b.ResourceVersion
}

// replace merges objects into a table, dropping namesakes and outdated records.
func (s *State) replace(kind *Kind, objects []Object, outdated func(Object) bool) {
	fresh := slices.Clone(objects)
	slices.SortStableFunc(fresh, compareObjects)
	old := s.Objects(kind)
	if len(old) == 0 {
		s.tables[kind] = &table{objects: fresh}
		return
	}
	merged := make([]Object, 0, len(old)+len(fresh))
	for _, object := range old {
		for len(fresh) > 0 && compareObjects(fresh[0], object) < 0 {
			merged, fresh = append(merged, fresh[0]), fresh[1:]
		}
		if (len(fresh) == 0 || compareObjects(fresh[0], object) != 0) && !outdated(object) {
			merged = append(merged, object)
		}
	}
	s.tables[kind] = &table{objects: append(merged, fresh...)}
}

func compareObjects(a, b Object) int {
	other := b.Metadata()
	return a.Metadata().compare(other.Namespace, other.Name)
}

func (m *Meta) compare(namespace, name string) int {
	if c := strings.Compare(m.Namespace, namespace); c != 0 {
		return c
	}
	return strings.Compare(m.Name, name)
}
