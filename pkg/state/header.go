package state

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Header is what an object of any kind says about itself, apart from its content.
type Header struct {
	Meta       `json:"metadata"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Resource is the plural by which the API knows the kind. A manifest has none.
	Resource string `json:"resource,omitempty"`
	// Applied are the fields of the spec that a manifest sets, as "spec.replicas".
	// For a live object they are those that the last apply set, and nil if that is not recorded.
	Applied []string `json:"applied,omitempty"`
	// ClientSide marks a live object on which `kubectl apply` has recorded its manifest.
	ClientSide bool `json:"clientSide,omitempty"`
}

// Ref points at the object.
func (h *Header) Ref() Ref {
	return Ref{APIVersion: h.APIVersion, Kind: h.Kind, Namespace: h.Namespace, Name: h.Name, UID: h.UID.String()}
}

// DefinitionType is that of a CRD.
var DefinitionType = Type{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}

// Definition points at the CRD that the object's kind would have. It is false for the built-in kinds that can own a PVC.
func (h *Header) Definition() (Ref, bool) {
	group := groupOf(h.APIVersion)
	name := cmp.Or(h.Resource, Type{h.APIVersion, h.Kind}.LikelyResource()) + "." + group
	return Ref{APIVersion: DefinitionType.APIVersion, Kind: DefinitionType.Kind, Name: name}, strings.Contains(group, ".") && h.Kind != DefinitionType.Kind
}

// Identity is what makes two references one object, whatever their API versions and UIDs.
type Identity struct{ Group, Kind, Namespace, Name string }

// Identity returns that of the object.
func (r Ref) Identity() Identity { return Identity{groupOf(r.APIVersion), r.Kind, r.Namespace, r.Name} }

// Header reads an object of any kind but a Secret. The namespace is passed over if the kind has none.
func (v *View) Header(ref Ref) (*Header, Presence) {
	if ref.APIVersion == "v1" && ref.Kind == "Secret" {
		return nil, Unknown // We promise to read none.
	}
	need := Need{Verb: GetHeader, Scope: Scope{Namespace: ref.Namespace}, Name: ref.Name, Type: Type{APIVersion: ref.APIVersion, Kind: ref.Kind}}
	switch read, answered := v.Ask(need); {
	case !answered:
	case read.Header != nil:
		return read.Header, Present
	case read.Covers(ref.Namespace):
		return nil, Absent
	default:
		v.Unread(nil, read)
	}
	return nil, Unknown
}

// Type is a kind, which need not be one that has a record.
type Type struct{ APIVersion, Kind string }

// Group is empty for the core API.
func (t Type) Group() string { return groupOf(t.APIVersion) }

// LikelyResource is the plural that most kinds have.
func (t Type) LikelyResource() string {
	plural, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: t.Kind})
	return plural.Resource
}

// HeaderOf reads the JSON of a live object, or of its metadata. It keeps the names of fields, and none of their values.
func (s *Schema) HeaderOf(of Type, object []byte) (*Header, error) {
	var parsed struct {
		Meta struct {
			Meta
			Managed []metav1.ManagedFieldsEntry `json:"managedFields"`
		} `json:"metadata"`
	}
	if err := json.Unmarshal(object, &parsed); err != nil {
		return nil, err
	}
	header := &Header{Meta: parsed.Meta.Meta, APIVersion: of.APIVersion, Kind: of.Kind}
	header.ClientSide = header.Annotations.Has(corev1.LastAppliedConfigAnnotation)
	header.Applied = appliedOnTheServer(parsed.Meta.Managed)
	if header.Applied == nil {
		header.Applied = SpecFields([]byte(header.Annotations.Get(corev1.LastAppliedConfigAnnotation)))
	}
	s.Prune(header)
	return header, nil
}

// SpecFields lists the fields that an object's spec sets. It goes two levels deep.
func SpecFields(object []byte) []string { return fieldsBelow(object, "") }

// appliedOnTheServer returns the fields that only a server-side apply holds, or nil if there was none.
// A field that another manager holds too outlasts the apply that drops it.
func appliedOnTheServer(managers []metav1.ManagedFieldsEntry) []string {
	var applied, updated []string
	for _, manager := range managers {
		if manager.FieldsV1 == nil {
			continue
		}
		fields := fieldsBelow(manager.FieldsV1.GetRawBytes(), "f:")
		if manager.Operation == metav1.ManagedFieldsOperationApply && manager.Subresource == "" {
			applied = append(applied, fields...)
		} else {
			updated = append(updated, fields...)
		}
	}
	return slices.DeleteFunc(applied, func(field string) bool { return slices.Contains(updated, field) })
}

// fieldsBelow lists an object's spec to two levels. Each key has the prefix, which is left out.
func fieldsBelow(object []byte, prefix string) []string {
	spec := members(members(object)[prefix+"spec"])
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(spec)) {
		field := "spec." + strings.TrimPrefix(key, prefix)
		fields = append(fields, field)
		for _, inner := range slices.Sorted(maps.Keys(members(spec[key]))) {
			fields = append(fields, field+"."+strings.TrimPrefix(inner, prefix))
		}
	}
	return fields
}

// members returns the fields of a JSON object that are not null. Anything else has none.
func members(object []byte) map[string]json.RawMessage {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(object, &fields)
	maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
	return fields
}
