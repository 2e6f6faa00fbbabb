package state

import (
	"maps"
	"slices"
)

// Presence is what a read says about an object.
type Presence int

// Unknown is the zero value, so that forgetting to ask proves nothing.
const (
	Unknown Presence = iota
	Present
	Absent
)

// View is how one run of a rule reads a State. It notes the reads that have not
// been made yet, and the ones that failed, so a rule cannot mistake either for
// an empty answer without its result being marked incomplete.
type View struct {
	state *State
	// overlay is nil for the cluster as it is.
	overlay *Overlay
	pending map[Need]bool
	// awaited are the views of derived values with pending reads, which are too many to copy for every caller.
	awaited map[*View]bool
	gaps    map[Gap]bool
	// unchecked may be nil while it is empty.
	unchecked map[Gap]bool
	notices   map[string]bool
	used      map[access]bool
	tables    map[*Kind]*table
	// applied is the state's count of Apply calls when the view was made.
	applied  int
	absorbed map[*View]bool
	// noted are the whole lists that have been asked for.
	noted []notedList
}

// access is the part of a Need that a role has to allow. A plan has a view for each finding, so it is kept small.
type access struct {
	verb Verb
	kind *Kind
}

// notedList is a kind, and the state's count of Apply calls when its list was asked for.
type notedList struct {
	kind    *Kind
	applied int
}

// View starts a fresh record of needs and gaps.
func (s *State) View() *View {
	return &View{
		state: s, pending: map[Need]bool{}, awaited: map[*View]bool{}, gaps: map[Gap]bool{}, notices: map[string]bool{},
		used: map[access]bool{}, tables: map[*Kind]*table{}, applied: s.applied, absorbed: map[*View]bool{},
	}
}

// Now is the time of the look.
func (v *View) Now() Time { return v.state.Now }

// PendingIn returns the pending reads of several views.
func PendingIn(views ...*View) map[Need]bool {
	needs, seen := map[Need]bool{}, map[*View]bool{}
	var collect func(*View)
	collect = func(v *View) {
		maps.Copy(needs, v.pending)
		for other := range v.awaited {
			if !seen[other] {
				seen[other] = true
				collect(other)
			}
		}
	}
	for _, v := range views {
		collect(v)
	}
	return needs
}

// Waiting reports whether some read is pending. A rule that must read in a
// certain order returns when it is, and is run again.
func (v *View) Waiting() bool { return len(v.pending)+len(v.awaited) > 0 }

// Used returns the verbs and kinds that were asked for.
func (v *View) Used() []Need {
	var needs []Need
	for used := range v.used {
		needs = append(needs, Need{Verb: used.verb, Kind: used.kind})
	}
	return needs
}

// Notices returns what was recorded with Notice, sorted.
func (v *View) Notices() []string { return slices.Sorted(maps.Keys(v.notices)) }

// Quietly returns a view for evidence that only adds detail. Its needs are met
// like any other, but its failures are no gaps.
func (v *View) Quietly() *View {
	quiet := *v
	quiet.gaps, quiet.notices, quiet.absorbed = map[Gap]bool{}, map[string]bool{}, map[*View]bool{}
	quiet.noted, quiet.unchecked = nil, nil
	return &quiet
}

// Outdated reports whether running the same code again could give another result.
func (v *View) Outdated() bool {
	for kind, seen := range v.tables {
		if v.state.tables[kind] != seen {
			return true
		}
	}
	return v.Waiting()
}

// Ask returns the result of a read, or notes the need and returns false.
func (v *View) Ask(need Need) (Read, bool) {
	v.used[access{verb: need.Verb, kind: need.Kind}] = true
	if need.Kind != nil {
		v.tables[need.Kind] = v.state.tables[need.Kind]
	}
	read, ok := v.state.Read(need)
	if !ok {
		v.pending[need] = true
	}
	return read, ok
}

func (v *View) absorb(other *View) {
	if other.Waiting() {
		v.awaited[other] = true
	}
	maps.Copy(v.gaps, other.gaps)
	for gap := range other.unchecked {
		v.AddUnchecked(gap)
	}
	maps.Copy(v.notices, other.notices)
	maps.Copy(v.used, other.used)
	maps.Copy(v.tables, other.tables)
}

// Notice records what the user chose to leave out, or a detail that could not be read. In a strict look it is a gap.
// It allows exit 0, so what may hide a finding against the user's will is Unchecked instead.
func (v *View) Notice(reason string) {
	if v.state.Strict {
		v.Gap("%s", reason)
	} else {
		v.notices[reason] = true
	}
}

// Lines reads text from a pod with PodProxy or PodLog. The caller decides what a failure means.
func (v *View) Lines(verb Verb, pod *Pod, page Page) (Read, bool) {
	return v.Ask(Need{Verb: verb, Scope: Scope{Namespace: pod.Namespace}, Name: pod.Name, Page: page})
}

// Schema says which kinds the view's rules understand.
func (v *View) Schema() *Schema { return v.state.Schema }
