package wire

import (
	"reflect"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Sharer does for records that came as JSON what a Decoder does as it goes: equal
// strings and parts are kept once. It is not safe for concurrent use.
type Sharer struct {
	common
	// previous holds the last value of each field that is tagged wire:"shared".
	previous map[structField]reflect.Value
}

type structField struct {
	owner reflect.Type
	index int
}

// NewSharer returns a Sharer that has seen no record yet.
func NewSharer() *Sharer {
	return &Sharer{common: newCommon(), previous: map[structField]reflect.Value{}}
}

// Share takes a record that has just been decoded and pruned, and that nothing else holds yet.
func (s *Sharer) Share(object state.Object) { s.walk(reflect.ValueOf(object)) }

func (s *Sharer) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(s.shareString(v.String()))
	case reflect.Pointer:
		s.walk(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	case reflect.Struct:
		for i, option := range optionsOf(v.Type()) {
			if field := v.Field(i); field.CanSet() && !field.IsZero() {
				s.field(structField{v.Type(), i}, option, field)
			}
		}
	}
}

var optionsByType sync.Map // reflect.Type to []string

// optionsOf returns the wire tag of each field of a struct.
func optionsOf(owner reflect.Type) []string {
	cached, _ := optionsByType.Load(owner)
	options, ok := cached.([]string)
	if !ok {
		for field := range owner.Fields() {
			options = append(options, field.Tag.Get("wire"))
		}
		optionsByType.Store(owner, options)
	}
	return options
}

func (s *Sharer) field(at structField, option string, v reflect.Value) {
	switch option {
	case "unique":
	case "shared":
		if previous, ok := s.previous[at]; ok && reflect.DeepEqual(previous.Interface(), v.Interface()) {
			v.Set(previous)
			return
		}
		s.walk(v)
		s.previous[at] = reflect.ValueOf(v.Interface())
	default:
		s.walk(v)
	}
}
