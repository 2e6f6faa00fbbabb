package wire

import (
	"cmp"
	"fmt"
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
			option := target.Tag.Get("wire")
			f = field{
				index: target.Index, set: setterFor(target.Type, source.Type, option),
				repeated: target.Type.Kind() == reflect.Slice && option != "filtered", shared: option == "shared",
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
		if f.Anonymous && jsonName(f) == "" {
			if inner, ok := fieldNamed(f.Type, name); ok {
				inner.Index = slices.Concat(f.Index, inner.Index)
				return inner, true
			}
		}
	}
	return reflect.StructField{}, false
}

type unmarshaler interface{ Unmarshal([]byte) error }

// setterFor panics on a pair of types that cannot match, which the package's
// test would meet first.
func setterFor(target, source reflect.Type, option string) setter {
	for source.Kind() == reflect.Pointer {
		source = source.Elem()
	}
	switch {
	case target == reflect.TypeFor[state.Time]():
		return setTime
	case target == reflect.TypeFor[state.Tags]():
		return setTag(option == "filtered")
	case target == source && reflect.PointerTo(target).Implements(reflect.TypeFor[unmarshaler]()):
		return setUpstream
	case target.Kind() == reflect.Pointer:
		return setPointer(setterFor(target.Elem(), source, option))
	case target.Kind() == reflect.Slice:
		return setElement(setterFor(target.Elem(), source.Elem(), option))
	case target.Kind() == reflect.Struct && source.Kind() == reflect.Map:
		return setEntry(target, source)
	case target.Kind() == reflect.Struct:
		return setMessage(pair(target, source))
	case target.Kind() != source.Kind():
	case target.Kind() == reflect.String:
		return setString(option == "unique")
	case target.Kind() == reflect.Bool:
		return func(_ *Decoder, v value, t reflect.Value) error { t.SetBool(v.number != 0); return nil }
	case target.Kind() == reflect.Int32, target.Kind() == reflect.Int64:
		return func(_ *Decoder, v value, t reflect.Value) error { t.SetInt(signed(v)); return nil }
	}
	panic(fmt.Sprintf("wire: cannot decode %s into %s", source, target))
}

func signed(v value) int64 { return int64(v.number) } //nolint:gosec // Protobuf sends negative numbers in two's complement.

func setMessage(plan *message) setter {
	return func(d *Decoder, v value, target reflect.Value) error { return plan.decode(d, v.bytes, target) }
}

func setString(unique bool) setter {
	return func(d *Decoder, v value, target reflect.Value) error {
		switch {
		case len(v.bytes) == 0:
		case unique:
			target.SetString(string(v.bytes))
		default:
			target.SetString(d.share(v.bytes))
		}
		return nil
	}
}

func setPointer(set setter) setter {
	return func(d *Decoder, v value, target reflect.Value) error {
		if target.IsNil() {
			target.Set(reflect.New(target.Type().Elem()))
		}
		return set(d, v, target.Elem())
	}
}

func setElement(set setter) setter {
	return func(d *Decoder, v value, target reflect.Value) error {
		n := target.Len()
		target.Grow(1)
		target.SetLen(n + 1)
		element := target.Index(n)
		element.SetZero() // It may be scratch space.
		return set(d, v, element)
	}
}

// setEntry fills a struct from the entries of a map that it has fields for.
func setEntry(record, source reflect.Type) setter {
	fields := map[string]field{}
	for f := range record.Fields() {
		fields[jsonName(f)] = field{index: f.Index, set: setterFor(f.Type, source.Elem(), "")}
	}
	return func(d *Decoder, v value, target reflect.Value) error {
		key, entry, err := firstTwo(v.bytes)
		if f, ok := fields[string(key.bytes)]; ok && err == nil {
			return f.set(d, entry, target.FieldByIndex(f.index))
		}
		return err
	}
}

func setUpstream(_ *Decoder, v value, target reflect.Value) error {
	upstream, _ := reflect.TypeAssert[unmarshaler](target.Addr())
	return upstream.Unmarshal(v.bytes)
}

func setTime(_ *Decoder, v value, target reflect.Value) error {
	seconds, nanos, err := firstTwo(v.bytes)
	target.SetInt(signed(seconds)*1e6 + signed(nanos)/1e3)
	return err
}

func setTag(filtered bool) setter {
	return func(d *Decoder, v value, target reflect.Value) error {
		key, text, err := firstTwo(v.bytes)
		if err != nil || filtered && !d.schema.Annotations[string(key.bytes)] {
			return err
		}
		tags, _ := reflect.TypeAssert[*state.Tags](target.Addr())
		tag := state.Tag{Key: d.share(key.bytes), Value: d.share(text.bytes)}
		at, _ := slices.BinarySearchFunc(*tags, tag, func(a, b state.Tag) int { return cmp.Compare(a.Key, b.Key) })
		*tags = slices.Insert(*tags, at, tag)
		return nil
	}
}
