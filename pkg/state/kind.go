package state

import "reflect"

// Kind describes one API resource and the record that holds it.
type Kind struct {
	Group, Version string
	Name           string // "Pod"
	Resource       string // "pods"
	Namespaced     bool
	// Only confines lists to the one namespace where the kind matters.
	Only string
	// Claim marks kinds whose objects assert that some other object exists.
	// They are read first, so that a holder created in between is not missed.
	Claim bool
	// ServesAllNamespaces marks a namespaced kind whose objects are about the whole cluster, as an IP pool is.
	// The namespace that stores one does not make its findings show under -n.
	ServesAllNamespaces bool
	// HoldsCredentials marks a kind whose objects can hold passwords. No role that `rbac` prints may read it, so it can only add detail.
	HoldsCredentials bool
	// Upstream is the Go type of a built-in kind, whose protobuf field numbers
	// the decoder follows. It is nil for custom resources.
	Upstream reflect.Type
	// Signs tell a dump that has no objects of a custom kind from a cluster that has none.
	// Without them, only a list of the cluster's CRDs can.
	Signs *Signs

	newRecord func() Object
}

// Signs are how the system that owns a custom kind shows in a cluster.
type Signs struct {
	// Words are in some pod or Node wherever the system is installed: in a name, an image, a label or any other field.
	Words []string
	// Namespace is set if the system's pods can run only there.
	Namespace string
	// MayBeHidden is set for a system that can also run without any of the words. It reads only pods and Nodes.
	MayBeHidden func(*View) bool
}

// Of is a Kind with typed access to its records.
type Of[T Object] struct{ *Kind }

// Define pairs a resource with its record type.
func Define[R any, T interface {
	*R
	Object
}](kind Kind) Of[T] {
	kind.newRecord = func() Object { return T(new(R)) }
	return Of[T]{&kind}
}

// New returns an empty record.
func (k *Kind) New() Object { return k.newRecord() }

// Custom reports whether a cluster may lack this kind altogether.
func (k *Kind) Custom() bool { return k.Upstream == nil }

// APIVersion is the kind's "group/version".
func (k *Kind) APIVersion() string {
	if k.Group == "" {
		return k.Version
	}
	return k.Group + "/" + k.Version
}

// String is the name that kubectl accepts without ambiguity.
func (k *Kind) String() string {
	if k.Group == "" {
		return k.Resource
	}
	return k.Resource + "." + k.Group
}

// Ref points at a record of this kind.
func (k *Kind) Ref(object Object) Ref {
	meta := object.Metadata()
	ref := k.Named(meta.Namespace, meta.Name)
	ref.UID = meta.UID.String()
	return ref
}

// Named points at an object that may not exist.
func (k *Kind) Named(namespace, name string) Ref {
	return Ref{APIVersion: k.APIVersion(), Kind: k.Name, Namespace: namespace, Name: name}
}

// Is reports whether ref points at an object of this kind.
func (k *Kind) Is(ref Ref) bool { return ref.Kind == k.Name && ref.APIVersion == k.APIVersion() }
