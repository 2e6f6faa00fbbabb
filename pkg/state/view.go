package state

import (
	"iter"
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
	state   *State
	pending map[Need]bool
	// awaited are the views of derived values with pending reads, which are too many to copy for every caller.
	awaited map[*View]bool
	gaps    map[Gap]bool
	notices map[string]bool
	used    map[access]bool
	tables  map[*Kind]*table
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

// Pending returns the reads that were asked for and have not been made.
func (v *View) Pending() iter.Seq[Need] { return maps.Keys(PendingIn(v)) }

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

// Notices returns the optional evidence that we may not read, sorted.
func (v *View) Notices() []string { return slices.Sorted(maps.Keys(v.notices)) }

// Quietly returns a view for evidence that only adds detail. Its needs are met
// like any other, but its failures are no gaps.
func (v *View) Quietly() *View {
	quiet := *v
	quiet.gaps, quiet.notices, quiet.absorbed = map[Gap]bool{}, map[string]bool{}, map[*View]bool{}
	quiet.noted = nil
	return &quiet
}

// Optionally makes reads that an earlier release's role or snapshot may withhold, which is
// then a notice. Any other failure is a gap, and so is a withheld read of a required kind.
func (v *View) Optionally(read func(*View), required ...*Kind) {
	quiet := v.Quietly()
	read(quiet)
	maps.Copy(v.notices, quiet.notices)
	for gap := range quiet.gaps {
		withheld := gap.Cause == CauseForbidden || gap.Cause == CauseNotInFiles
		if withheld && !slices.ContainsFunc(required, func(kind *Kind) bool { return kind.String() == gap.Resource }) {
			v.notices[gap.Text] = true
		} else {
			v.gaps[gap] = true
		}
	}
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
	read, ok := v.state.reads[need]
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
	maps.Copy(v.notices, other.notices)
	maps.Copy(v.used, other.used)
	maps.Copy(v.tables, other.tables)
}

// Notice records optional evidence that RBAC, a flag or a limit keeps from us. In a strict look it is a gap.
func (v *View) Notice(reason string) {
	if v.state.Strict {
		v.Gap("%s", reason)
	} else {
		v.notices[reason] = true
	}
}

func (v *View) list(kind *Kind, scope Scope) (Read, bool) {
	if v.state.Advisory && scope.Field == "" && kind.Only == "" && v.state.reads[Need{Verb: List, Kind: kind}].Outcome == Complete {
		scope = Scope{}
	}
	read, ok := v.Ask(Need{Verb: List, Kind: kind, Scope: scope})
	if ok && !read.Covers(scope.Namespace) && read.Outcome != Unproven {
		v.Unread(kind, read)
	}
	return read, ok
}

// needList asks for the list of a whole kind. Rules look up every pod's node or claim, so asking again must be quick.
func (v *View) needList(kind *Kind) {
	if note := (notedList{kind, v.state.applied}); !slices.Contains(v.noted, note) {
		v.list(kind, Scope{})
		v.noted = append(v.noted, note)
	}
}

// All returns the records that were listed. It suits rules that rest on what is
// present; one that rests on an absence also needs Whole or Get.
func (k Of[T]) All(v *View) []T {
	v.needList(k.Kind)
	return typed[T](v.state.tables[k.Kind].within(Scope{Namespace: k.Only}))
}

// Each is All without the copy, which for the pods of a large cluster is a megabyte.
func (k Of[T]) Each(v *View) iter.Seq[T] {
	v.needList(k.Kind)
	objects := v.state.Within(k.Kind, Scope{Namespace: k.Only})
	return func(yield func(T) bool) {
		for _, object := range objects {
			if record, ok := object.(T); ok && !yield(record) {
				return
			}
		}
	}
}

// Whole reports whether All holds every object of the kind.
func (k Of[T]) Whole(v *View) bool {
	read, ok := v.Ask(Need{Verb: List, Kind: k.Kind})
	if ok && !read.Covers("") {
		v.Unread(k.Kind, read)
	}
	return ok && read.Covers("")
}

// Served reports whether the cluster may have this kind.
func (k Of[T]) Served(v *View) bool {
	read, ok := v.list(k.Kind, Scope{})
	return ok && read.Outcome != NotServed
}

// Find returns a listed record, or nil. Nil is no proof of absence.
func (k Of[T]) Find(v *View, namespace, name string) T {
	v.needList(k.Kind)
	record, _ := v.state.Find(k.Kind, namespace, name).(T)
	return record
}

// Get reads one object afresh, after the lists and the kubelets.
func (k Of[T]) Get(v *View, namespace, name string) (T, Presence) {
	var none T
	read, ok := v.Ask(Need{Verb: Get, Kind: k.Kind, Scope: Scope{Namespace: namespace}, Name: name})
	if !ok {
		return none, Unknown
	}
	record, found := v.state.Find(k.Kind, namespace, name).(T)
	switch {
	case found && (read.Covers(namespace) || read.Outcome == Unproven):
		return record, Present
	case read.Covers(namespace):
		return none, Absent
	}
	v.Unread(k.Kind, read)
	return none, Unknown
}

// Gone reports that an object is not listed, and that a fresh read does not find it either.
func (k Of[T]) Gone(v *View, namespace, name string) bool {
	if _, ok := v.list(k.Kind, Scope{}); !ok || v.state.Find(k.Kind, namespace, name) != nil {
		return false
	}
	_, presence := k.Get(v, namespace, name)
	return presence == Absent
}

// Confirm reports whether a listed record has been read afresh. If that read
// changed it, the rule runs again and sees the new version.
func (k Of[T]) Confirm(v *View, record T) bool {
	meta := record.Metadata()
	current, presence := k.Get(v, meta.Namespace, meta.Name)
	return presence == Present && current.Metadata().UID == meta.UID
}

// Select lists part of a kind afresh, and reports whether nothing is missing.
func (k Of[T]) Select(v *View, scope Scope) ([]T, bool) {
	read, ok := v.list(k.Kind, scope)
	if !ok {
		return nil, false
	}
	return typed[T](v.state.tables[k.Kind].within(scope)), read.Covers(scope.Namespace)
}

// Within finds one object in a fresh list of its namespace.
func (k Of[T]) Within(v *View, namespace, name string) (T, Presence) {
	read, ok := v.list(k.Kind, Scope{Namespace: namespace})
	record, found := v.state.Find(k.Kind, namespace, name).(T)
	switch {
	case ok && found:
		return record, Present
	case ok && read.Covers(namespace):
		return record, Absent
	}
	return record, Unknown
}

func typed[T Object](objects []Object) []T {
	records := slices.Grow([]T(nil), len(objects))
	for _, object := range objects {
		if record, ok := object.(T); ok {
			records = append(records, record)
		}
	}
	return records
}

// Lines reads text from a pod with PodProxy or PodLog. Lacking the right to is
// a notice; the caller decides what another failure means.
func (v *View) Lines(verb Verb, pod *Pod, page Page) (Read, bool) {
	read, ok := v.Ask(Need{Verb: verb, Scope: Scope{Namespace: pod.Namespace}, Name: pod.Name, Page: page})
	if ok && read.Denied() {
		v.Notice(read.Reason)
	}
	return read, ok
}
