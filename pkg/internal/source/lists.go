package source

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// WholeLists answers narrower reads from the lists of whole kinds.
type WholeLists struct{ *state.State }

// NewWholeLists has no list yet.
func NewWholeLists() WholeLists { return WholeLists{state.New(0)} }

// WholeList is the need for all objects of a kind.
func WholeList(kind *state.Kind) state.Need { return state.Need{Verb: state.List, Kind: kind} }

// Answer takes a List or a Get, and reports whether its kind has been listed.
func (w WholeLists) Answer(need state.Need) (state.Answer, bool) {
	read, listed := w.Read(WholeList(need.Kind))
	answer := state.Answer{Need: need, Read: read}
	if need.Verb == state.List {
		answer.Objects = w.Within(need.Kind, need.Scope)
	} else if object := w.Find(need.Kind, need.Namespace, need.Name); object != nil {
		answer.Objects = []state.Object{object}
	}
	return answer, listed
}
