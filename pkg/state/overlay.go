package state

import (
	"maps"
	"slices"
)

// Overlay is a cluster as it would be after some edits. It holds only the edits, so it costs nothing for the rest.
// A view reads through it with Through, and needs the same reads as it would without.
type Overlay struct {
	edits   map[*Kind]map[[2]string]Edit
	derived map[*derivation]derived
}

// Edit returns what becomes of an object. Nil, as argument or as result, means that there is none.
// It runs whenever the object is read, and must not change its argument.
type Edit func(Object) Object

// NewOverlay starts from the cluster as the view shows it.
func (v *View) NewOverlay() *Overlay {
	o := &Overlay{edits: map[*Kind]map[[2]string]Edit{}, derived: map[*derivation]derived{}}
	if v.overlay != nil {
		for kind, edits := range v.overlay.edits {
			o.edits[kind] = maps.Clone(edits)
		}
	}
	return o
}

// Edit adds an edit, which follows the earlier ones of that object.
func (o *Overlay) Edit(kind *Kind, namespace, name string, edit Edit) {
	clear(o.derived)
	if o.edits[kind] == nil {
		o.edits[kind] = map[[2]string]Edit{}
	}
	key := [2]string{namespace, name}
	if earlier := o.edits[kind][key]; earlier != nil {
		o.edits[kind][key] = func(object Object) Object { return edit(earlier(object)) }
	} else {
		o.edits[kind][key] = edit
	}
}

// Put adds an object, in place of any namesake.
func (o *Overlay) Put(kind *Kind, object Object) {
	meta := object.Metadata()
	o.Edit(kind, meta.Namespace, meta.Name, func(Object) Object { return object })
}

// Remove takes an object away.
func (o *Overlay) Remove(kind *Kind, object Object) {
	meta := object.Metadata()
	o.Edit(kind, meta.Namespace, meta.Name, func(Object) Object { return nil })
}

// Update changes an object, if it exists. The function gets a shallow copy, so it may set fields but not write through them.
func Update[R any, T interface {
	*R
	Object
}](o *Overlay, kind Of[T], namespace, name string, change func(T)) {
	o.Edit(kind.Kind, namespace, name, func(object Object) Object {
		record, exists := object.(T)
		if !exists {
			return nil
		}
		changed := T(new(*record))
		change(changed)
		return changed
	})
}

// Edited returns what becomes of the object of a name, which is nil if there is none now. The overlay may be nil.
func (o *Overlay) Edited(kind *Kind, namespace, name string, object Object) Object {
	if o == nil {
		return object
	}
	if edit := o.edits[kind][[2]string{namespace, name}]; edit != nil {
		return edit(object)
	}
	return object
}

// Through returns a view of the overlay, on which any rule or model can run. Its needs and gaps are those of v.
// Kubelets and other readings still answer for the cluster as it is.
func (v *View) Through(o *Overlay) *View {
	if v.unchecked == nil {
		v.unchecked = map[Gap]bool{}
	}
	through := *v
	through.overlay = o
	through.noted = slices.Clip(v.noted)
	return &through
}

// find returns a record, or nil. It notes no need.
func (v *View) find(kind *Kind, namespace, name string) Object {
	return v.overlay.Edited(kind, namespace, name, v.state.Find(kind, namespace, name))
}

// within returns the records of a scope, sorted. It notes no need, and the slice may be shared.
func (v *View) within(kind *Kind, scope Scope) []Object {
	listed := v.state.Within(kind, scope)
	if v.overlay == nil || len(v.overlay.edits[kind]) == 0 {
		return listed
	}
	edits := v.overlay.edits[kind]
	objects := slices.DeleteFunc(slices.Clone(listed), func(object Object) bool { return edits[nameOf(object)] != nil })
	for key := range edits {
		if object := v.find(kind, key[0], key[1]); object != nil && scope.Contains(object) {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, compareObjects)
	return objects
}
