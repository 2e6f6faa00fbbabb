package wire

import (
	"reflect"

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
		v.SetString(s.share([]byte(v.String())))
	case reflect.Pointer:
		s.walk(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanSet() && !v.Field(i).IsZero() {
				s.field(structField{v.Type(), i}, v.Field(i))
			}
		}
	}
}

func (s *Sharer) field(at structField, v reflect.Value) {
	switch at.owner.Field(at.index).Tag.Get("wire") {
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
