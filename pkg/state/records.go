package state

import (
	"iter"
	"slices"
)

// These are the ways in which a rule reads the records of one kind.

func (v *View) list(kind *Kind, scope Scope) (Read, bool) {
	if v.state.Advisory && scope.Field == "" && kind.Only == "" {
		if whole, _ := v.state.Read(Need{Verb: List, Kind: kind}); whole.Outcome == Complete {
			scope = Scope{}
		}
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
	return typed[T](v.within(k.Kind, Scope{Namespace: k.Only}))
}

// Each is All without the copy, which for the pods of a large cluster is a megabyte.
func (k Of[T]) Each(v *View) iter.Seq[T] {
	v.needList(k.Kind)
	objects := v.within(k.Kind, Scope{Namespace: k.Only})
	return func(yield func(T) bool) {
		for _, object := range objects {
			if record, ok := object.(T); ok && !yield(record) {
				return
			}
		}
	}
}

// Where returns the listed records that match.
func (k Of[T]) Where(v *View, matches func(T) bool) []T {
	var found []T
	for record := range k.Each(v) {
		if matches(record) {
			found = append(found, record)
		}
	}
	return found
}

// Any reports whether some listed record matches.
func (k Of[T]) Any(v *View, matches func(T) bool) bool {
	for record := range k.Each(v) {
		if matches(record) {
			return true
		}
	}
	return false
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
	record, _ := v.find(k.Kind, namespace, name).(T)
	return record
}

// Get reads one object afresh, after the lists and the kubelets.
func (k Of[T]) Get(v *View, namespace, name string) (T, Presence) {
	var none T
	read, ok := v.Ask(Need{Verb: Get, Kind: k.Kind, Scope: Scope{Namespace: namespace}, Name: name})
	if !ok {
		return none, Unknown
	}
	record, found := v.find(k.Kind, namespace, name).(T)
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
	if _, ok := v.list(k.Kind, Scope{}); !ok || v.find(k.Kind, namespace, name) != nil {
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
	return typed[T](v.within(k.Kind, scope)), read.Covers(scope.Namespace)
}

// Within finds one object in a fresh list of its namespace.
func (k Of[T]) Within(v *View, namespace, name string) (T, Presence) {
	read, ok := v.list(k.Kind, Scope{Namespace: namespace})
	record, found := v.find(k.Kind, namespace, name).(T)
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
