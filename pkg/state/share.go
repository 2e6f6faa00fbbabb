package state

import (
	"bytes"
	"hash/maphash"
	"reflect"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Lists are sorted by name, so the pods of a workload are neighbours, and a short memory is enough.
const (
	// rememberedStrings has room for the names of all nodes.
	rememberedStrings = 1 << 15
	// rememberedContent, in bytes, has room for the parts of some hundred workloads.
	rememberedContent = 64 << 10
)

// Sharer keeps equal parts of records once: every string, and all that a slice or a pointer leads to.
// It does not change what is in a map, or in the unexported fields of other packages. It is not safe for concurrent use.
type Sharer struct {
	strings map[string]string
	parts   map[partKey]knownPart
	// remembered holds the descriptions of all parts, and content that of the one at hand.
	remembered, content description
	// adopting is set during Adopt.
	adopting bool
}

type partKey struct {
	of   reflect.Type
	hash uint64
}

type knownPart struct {
	content description
	value   reflect.Value
}

var seed = maphash.MakeSeed()

// NewSharer returns a Sharer that has seen no record yet.
func NewSharer() *Sharer {
	return &Sharer{strings: map[string]string{}, parts: map[partKey]knownPart{}}
}

// Share takes a record that has just been decoded, and that nothing else holds yet.
// It replaces each string and part, with an earlier one or with a copy. So the caller may use their memory again.
func (s *Sharer) Share(object Object) {
	if len(s.remembered) > rememberedContent {
		clear(s.parts)
		s.remembered = s.remembered[:0]
	}
	s.walk(reflect.ValueOf(object).Elem())
}

// Adopt makes the parts of a record that is in use the ones that later records get. It does not change the record.
func (s *Sharer) Adopt(record Object) {
	original := reflect.ValueOf(record).Elem()
	copied := reflect.New(original.Type()).Elem()
	copied.Set(original)
	s.adopting = true
	s.walk(copied)
	s.adopting = false
}

func (s *Sharer) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(s.shareString(v.String()))
	case reflect.Pointer, reflect.Slice:
		s.sharePart(v)
	case reflect.Struct:
		if !v.CanInterface() || !s.sharePacked(v) {
			s.walkFields(v)
		}
	}
}

func (s *Sharer) walkFields(v reflect.Value) {
	for _, i := range exportedFields(v.Type()) {
		s.walk(v.Field(i))
	}
}

// sharePacked handles the types that are more than their exported fields, and reports whether v is one.
func (s *Sharer) sharePacked(v reflect.Value) bool {
	switch part := v.Addr().Interface().(type) {
	case *Meta:
		// Names seldom repeat, and would push out the strings that do.
		name := part.Name
		part.Name = ""
		s.walkFields(v)
		part.Name = strings.Clone(name)
	case *PodSpec:
		part.ensureBlueprint()
		s.walkFields(v)
	case *resource.Quantity:
		_ = part.String() // It stores its text when first asked, which must not happen once it is shared.
	case *PodStatus:
		share(s, &part.shape)
	case *Tags:
		share(s, &part.packed)
	case *packedTags:
		part.keys.shareList(s)
	case interface{ shareList(*Sharer) }:
		part.shareList(s)
	default:
		return false
	}
	return true
}

func share[T any](s *Sharer, pointer **T) { s.sharePart(reflect.ValueOf(pointer).Elem()) }

func (s *Sharer) shareString(text string) string {
	if text == "" {
		return ""
	}
	if shared, ok := s.strings[text]; ok {
		return shared
	}
	if len(s.strings) == rememberedStrings {
		clear(s.strings)
	}
	if !s.adopting {
		text = strings.Clone(text)
	}
	s.strings[text] = text
	return text
}

// sharePart puts an equal, earlier pointer or slice in the place of this one, or else a copy, which it remembers.
func (s *Sharer) sharePart(part reflect.Value) {
	if part.IsNil() {
		return
	}
	s.content = s.content[:0]
	if !s.content.add(part) {
		s.copyPart(part)
		return
	}
	key := partKey{part.Type(), maphash.Bytes(seed, s.content)}
	if earlier := s.parts[key]; bytes.Equal(earlier.content, s.content) && !s.adopting {
		part.Set(earlier.value)
		return
	}
	start := len(s.remembered)
	s.remembered = append(s.remembered, s.content...)
	content := s.remembered[start:]
	s.copyPart(part)
	// The part itself is a place in the record, and would keep all of that alive.
	s.parts[key] = knownPart{content: content, value: reflect.ValueOf(part.Interface())}
}

// copyPart gives a pointer or a slice memory of its own, and shares what is inside.
func (s *Sharer) copyPart(part reflect.Value) {
	if s.adopting {
		return
	}
	if part.Kind() == reflect.Pointer {
		copied := reflect.New(part.Type().Elem())
		copied.Elem().Set(part.Elem())
		part.Set(copied)
		s.walk(part.Elem())
		return
	}
	// It has no spare room, so an append by one record cannot show in another.
	copied := reflect.MakeSlice(part.Type(), part.Len(), part.Len())
	reflect.Copy(copied, part)
	part.Set(copied)
	for i := range part.Len() {
		s.walk(part.Index(i))
	}
}

var exportedByType sync.Map // reflect.Type to []int

func exportedFields(owner reflect.Type) []int {
	cached, _ := exportedByType.Load(owner)
	if indexes, ok := cached.([]int); ok {
		return indexes
	}
	var indexes []int
	for field := range owner.Fields() {
		// An embedded struct of an unexported type can have exported fields.
		if field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct {
			indexes = append(indexes, field.Index[0])
		}
	}
	exportedByType.Store(owner, indexes)
	return indexes
}
