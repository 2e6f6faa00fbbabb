package wire

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var plans sync.Map // *state.Kind to *message

func planFor(kind *state.Kind) *message {
	cached, ok := plans.Load(kind)
	if !ok {
		cached, _ = plans.LoadOrStore(kind, pair(reflect.TypeOf(kind.New()).Elem(), kind.Upstream))
	}
	plan, _ := cached.(*message)
	return plan
}

// pair matches the fields of two structs by their JSON names.
func pair(record, upstream reflect.Type) *message {
	plan := &message{}
	for source := range upstream.Fields() {
		tag := strings.Split(source.Tag.Get("protobuf"), ",")
		if len(tag) < 2 {
			continue
		}
		number, err := strconv.Atoi(tag[1])
		if err != nil {
			continue
		}
		var f field
		if name := jsonName(source); name == "" {
			f.set = setMessage(pair(record, source.Type))
		} else if target, ok := fieldNamed(record, name); ok {
			f = field{index: target.Index, set: setterFor(target.Type, source.Type), repeated: isRepeated(target.Type, source.Type)}
			if name == "annotations" {
				f.set = setAnnotations
			}
		} else {
			continue
		}
		if number >= len(plan.fields) {
			plan.fields = append(plan.fields, make([]field, number+1-len(plan.fields))...)
		}
		plan.fields[number] = f
	}
	return plan
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

// fieldNamed looks where encoding/json would: in the struct, and in the structs
// that it embeds without a name.
func fieldNamed(record reflect.Type, name string) (reflect.StructField, bool) {
	for f := range record.Fields() {
		if jsonName(f) == name {
			return f, true
		}
		if isEmbedded(f) {
			if inner, ok := fieldNamed(pointee(f.Type), name); ok {
				inner.Index = slices.Concat(f.Index, inner.Index)
				return inner, true
			}
		}
	}
	return reflect.StructField{}, false
}

func isEmbedded(f reflect.StructField) bool {
	return f.Anonymous && jsonName(f) == "" || f.Tag.Get("json") == ",embed"
}

func pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

// isRepeated leaves out a map that fills a struct, whose entries are taken one by one.
func isRepeated(target, source reflect.Type) bool {
	return source.Kind() == reflect.Slice || target == reflect.TypeFor[state.Tags]()
}
