package state

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Lists are sorted by name, so the pods of a workload are neighbours, and a short memory is enough.
const (
	// rememberedStrings has room for the names of all nodes.
	rememberedStrings = 1 << 15
	// rememberedContent, in bytes, has room for the parts of some hundred workloads.
	rememberedContent = 64 << 10
	// largestPart, in bytes, is more than a pod's spec. What is larger is unlikely to come again.
	largestPart = 8 << 10
	// largestMap, in entries, is more than a label selector has.
	largestMap = 16
)

// Sharer keeps equal parts of records once: every string, and all that a slice or a pointer leads to.
// It does not change what is in a map, or in the unexported fields of other packages. It is not safe for concurrent use.
type Sharer struct {
	strings map[string]string
	parts   map[partKey]knownPart
	// remembered holds the content of all parts, and content that of the one at hand.
	remembered, content []byte
}

type partKey struct {
	of   reflect.Type
	hash uint64
}

type knownPart struct {
	content []byte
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

// sharePacked handles this package's types that are more than their exported fields, and reports whether v is one.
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
	text = strings.Clone(text)
	s.strings[text] = text
	return text
}

// sharePart puts an equal, earlier pointer or slice in the place of this one, or else a copy, which it remembers.
func (s *Sharer) sharePart(part reflect.Value) {
	if part.IsNil() {
		return
	}
	s.content = s.content[:0]
	if !s.describe(part) {
		s.copyPart(part)
		return
	}
	key := partKey{part.Type(), maphash.Bytes(seed, s.content)}
	if earlier := s.parts[key]; bytes.Equal(earlier.content, s.content) {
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

// describe appends all that a value holds to s.content, so that two values of one type are equal if those bytes are.
// It reports false for one that is too large, or that holds what it cannot describe, such as a function.
func (s *Sharer) describe(v reflect.Value) bool {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		s.content = appendText(s.content, v.String())
	case kind == reflect.Struct:
		return s.describeEach(v, v.NumField(), reflect.Value.Field)
	case kind == reflect.Array:
		return s.describeEach(v, v.Len(), reflect.Value.Index)
	case v.CanInt():
		s.content = binary.AppendVarint(s.content, v.Int())
	case v.CanUint():
		s.content = binary.AppendUvarint(s.content, v.Uint())
	case v.IsZero():
		s.content = append(s.content, 0)
	case kind == reflect.Bool:
		s.content = append(s.content, 1)
	case kind == reflect.Pointer:
		s.content = append(s.content, 1)
		return len(s.content) <= largestPart && s.describe(v.Elem())
	case kind == reflect.Slice:
		s.content = binary.AppendVarint(append(s.content, 1), int64(v.Len()))
		return s.describeEach(v, v.Len(), reflect.Value.Index)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return s.describeMap(v)
	default:
		return false
	}
	return len(s.content) <= largestPart
}

func (s *Sharer) describeEach(v reflect.Value, count int, member func(reflect.Value, int) reflect.Value) bool {
	for i := range count {
		if !s.describe(member(v, i)) {
			return false
		}
	}
	return true
}

func (s *Sharer) describeMap(v reflect.Value) bool {
	if v.Len() > largestMap {
		return false
	}
	s.content = binary.AppendVarint(append(s.content, 1), int64(v.Len()))
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		if !s.describe(key) || !s.describe(v.MapIndex(key)) {
			return false
		}
	}
	return true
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
