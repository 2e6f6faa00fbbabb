package state

import (
	"cmp"
	"iter"
	"sort"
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
	// PoweredOff are the nodes whose machines the user has confirmed to be off.
	PoweredOff []string
	// Advisory marks a look on which no write rests. It does not list a namespace again that it has listed with all others.
	Advisory bool
	// Schema holds what the plugins provide. Without one, every slot is empty.
	Schema *Schema

	tables map[*Kind]*table
	// reads has pointers, so that a fork shares the answers of thousands of kubelets.
	reads   map[Need]*Read
	derived map[*derivation]derived
	applied int
	// renewals are the node Leases of the look before this one.
	renewals map[string]Time
	// askedAt is when a kubelet was asked, for the answers that were kept from an earlier look.
	askedAt map[string]Time
}

// New returns a state in which nothing has been read.
func New(now Time) *State {
	return &State{Now: now, tables: map[*Kind]*table{}, reads: map[Need]*Read{}, derived: map[*derivation]derived{}}
}

// Fork returns a copy that remembers only the reads that keep accepts, so that
// the others are made again when a rule needs them.
func (s *State) Fork(now Time, keep func(Need) bool) *State {
	fork := New(now)
	fork.Strict, fork.Advisory, fork.Schema, fork.renewals = s.Strict, s.Advisory, s.Schema, s.renewals
	fork.PoweredOff = s.PoweredOff
	fork.askedAt = map[string]Time{}
	for need, read := range s.reads {
		if keep(need) {
			fork.reads[need] = read
			if need.Verb == RunningPods {
				fork.askedAt[need.Name] = s.kubeletAsked(need.Name)
			}
			if need.Kind != nil {
				fork.tables[need.Kind] = s.tables[need.Kind]
			}
		}
	}
	return fork
}

func (s *State) kubeletAsked(node string) Time { return cmp.Or(s.askedAt[node], s.Now) }

// ForgetDerived lets go of the indexes and models that were derived. They are built again if they are asked for.
func (s *State) ForgetDerived() { clear(s.derived) }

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
	if read := s.reads[need]; read != nil {
		return *read, true
	}
	return Read{}, false
}

// EachRead yields every need that has been met.
func (s *State) EachRead() iter.Seq2[Need, Read] {
	return func(yield func(Need, Read) bool) {
		for need, read := range s.reads {
			if !yield(need, *read) {
				return
			}
		}
	}
}

// Within returns the records that a list of the scope would hold, sorted. The slice is shared.
func (s *State) Within(kind *Kind, scope Scope) []Object { return s.tables[kind].within(scope) }

// Objects returns the records of a kind, sorted. The slice is shared.
func (s *State) Objects(kind *Kind) []Object {
	return s.Within(kind, Scope{})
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
