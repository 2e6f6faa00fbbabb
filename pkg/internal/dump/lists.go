package dump

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// wholeLists answers narrower reads from the lists of whole kinds.
type wholeLists struct{ *state.State }

func newWholeLists() wholeLists { return wholeLists{state.New(0)} }

func wholeList(kind *state.Kind) state.Need { return state.Need{Verb: state.List, Kind: kind} }

// answer takes a List or a Get, and reports whether its kind has been listed.
func (w wholeLists) answer(need state.Need) (state.Answer, bool) {
	read, listed := w.Read(wholeList(need.Kind))
	answer := state.Answer{Need: need, Read: read}
	if need.Verb == state.List {
		answer.Objects = w.Within(need.Kind, need.Scope)
	} else if object := w.Find(need.Kind, need.Namespace, need.Name); object != nil {
		answer.Objects = []state.Object{object}
	}
	return answer, listed
}
