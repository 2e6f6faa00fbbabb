package wire

import (
	"reflect"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Sharer does for records that came as JSON what a Decoder does as it goes: equal
// strings and parts are kept once. It is not safe for concurrent use.
type Sharer struct{ common }

// NewSharer returns a Sharer that has seen no record yet.
func NewSharer() *Sharer { return &Sharer{newCommon()} }

// Share takes a record that has just been decoded and pruned, and that nothing else holds yet.
func (s *Sharer) Share(object state.Object) { s.walk(reflect.ValueOf(object)) }

func (s *Sharer) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(s.shareString(v.String()))
	case reflect.Pointer:
		s.walk(v.Elem())
	case reflect.Slice:
		if v.Cap() > v.Len() { // Decoding has doubled it as it went.
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
		for i := range v.Len() {
			s.walk(v.Index(i))
		}
	case reflect.Struct:
		for i, option := range optionsOf(v.Type()) {
			if field := v.Field(i); field.CanSet() && !field.IsZero() {
				s.field(option, field)
			}
		}
	}
}

var optionsByType sync.Map // reflect.Type to []string

// optionsOf returns the wire tag of each field of a struct.
func optionsOf(owner reflect.Type) []string {
	cached, _ := optionsByType.Load(owner)
	if options, ok := cached.([]string); ok {
		return options
	}
	options := make([]string, owner.NumField())
	for i := range options {
		options[i] = owner.Field(i).Tag.Get("wire")
	}
	optionsByType.Store(owner, options)
	return options
}

func (s *Sharer) field(option string, v reflect.Value) {
	switch option {
	case "unique":
	case "shared", "pruned", "filtered":
		if hash := hashOf(v); !s.alike.find(v.Addr(), hash) {
			s.walk(v)
			s.alike.keep(v.Addr(), hash)
		}
	default:
		s.walk(v)
	}
}
