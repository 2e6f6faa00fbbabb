// Package state describes a cluster as one look saw it: compact records, and
// what is and is not known about them. It does no I/O.
//
// Records are pruned copies of the upstream types under upstream's JSON names,
// so one definition serves JSON, YAML and protobuf. Records share their equal
// parts (see Sharer), so nothing may change one, or write through a copy of one.
package state

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Object is a record of any kind.
type Object interface{ Metadata() *Meta }

// Meta is the part of ObjectMeta that rules read.
type Meta struct {
	Name            string  `json:"name,omitempty"`
	Namespace       string  `json:"namespace,omitempty"`
	UID             UID     `json:"uid,omitzero"`
	ResourceVersion Version `json:"resourceVersion,omitzero"`
	Created         Time    `json:"creationTimestamp,omitempty"`
	Annotations     Tags    `json:"annotations,omitzero"`
	// Common may be nil. Methods of the same names stand in front of its fields, and Unshare is the way to set one.
	*Common
}

// Common is the part of Meta that the objects of one workload have in common.
type Common struct {
	Deleted    Time            `json:"deletionTimestamp,omitempty"`
	Labels     Tags            `json:"labels,omitzero"`
	Owners     Items[OwnerRef] `json:"ownerReferences,omitzero"`
	Finalizers Items[string]   `json:"finalizers,omitzero"`
	Source     *Location       `json:"-"`
}

var nothingInCommon Common

func (m *Meta) common() *Common { return cmp.Or(m.Common, &nothingInCommon) }

// Unshare gives the object a Common of its own, whose fields may be set. It is for a copy of a record, or for a new one.
func (m *Meta) Unshare() *Common {
	m.Common = new(*m.common())
	return m.Common
}

// Deleted is the deletionTimestamp, or 0.
func (m *Meta) Deleted() Time { return m.common().Deleted }

// Labels returns all of the object's labels.
func (m *Meta) Labels() Tags { return m.common().Labels }

// Owners returns the ownerReferences. The slice is shared.
func (m *Meta) Owners() []OwnerRef { return m.common().Owners.All() }

// Finalizers returns the object's finalizers. The slice is shared.
func (m *Meta) Finalizers() []string { return m.common().Finalizers.All() }

// Source is the place of a record that came from a file, and else nil.
func (m *Meta) Source() *Location { return m.common().Source }

// OwnerRef names an owner by kind, name and UID.
type OwnerRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind,omitempty"`
	Name       string `json:"name,omitempty"`
	UID        UID    `json:"uid,omitzero"`
	Controller bool   `json:"controller,omitempty"`
}

// Location is a place in an input file. Line is 0 where it is not known.
type Location struct {
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
	// Template is the chart file that Helm says it rendered the object from.
	Template string `json:"template,omitempty"`
}

func (l Location) String() string {
	place := l.File
	if l.Line > 0 {
		place = fmt.Sprintf("%s:%d", l.File, l.Line)
	}
	if l.Template != "" {
		place += " (" + l.Template + ")"
	}
	return place
}

// Metadata makes every record that embeds Meta an Object.
func (m *Meta) Metadata() *Meta { return m }

// Key is "namespace/name", or the name of a cluster-scoped object.
func (m *Meta) Key() string { return Key(m.Namespace, m.Name) }

// Terminating reports whether the object's deletion has been requested.
func (m *Meta) Terminating() bool { return m.Deleted() != 0 }

// Controller returns the controlling owner, or nil.
func (m *Meta) Controller() *OwnerRef {
	owners := m.Owners()
	if i := slices.IndexFunc(owners, func(o OwnerRef) bool { return o.Controller }); i >= 0 {
		return &owners[i]
	}
	return nil
}

// ControlledBy reports whether the controlling owner is of the given kind.
func (m *Meta) ControlledBy(kind string) bool {
	owner := m.Controller()
	return owner != nil && owner.Kind == kind
}

// Key joins a namespace and a name the way kubectl prints them.
func Key(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}

// Ref points at an object in findings, plans and journals.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

// Key is "namespace/name", or the name of a cluster-scoped object.
func (r Ref) Key() string { return Key(r.Namespace, r.Name) }

// Reference is the form that an Event takes.
func (r Ref) Reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: r.APIVersion, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: types.UID(r.UID)}
}

func (r Ref) String() string { return r.Kind + " " + r.Key() }
