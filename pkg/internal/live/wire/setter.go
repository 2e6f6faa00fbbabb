package wire

import (
	"fmt"
	"reflect"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type unmarshaler interface{ Unmarshal([]byte) error }

// setterFor panics on a pair of types that cannot match, which the package's
// test would meet first.
func setterFor(target, source reflect.Type) setter {
	source = pointee(source)
	if set := packedSetter(target, source); set != nil {
		return set
	}
	switch {
	case target == source && reflect.PointerTo(target).Implements(reflect.TypeFor[unmarshaler]()):
		return setUpstream
	case target.Kind() == reflect.Pointer:
		return setPointer(setterFor(target.Elem(), source))
	case target.Kind() == reflect.Slice:
		return setSlice(setterFor(target.Elem(), source.Elem()))
	case target.Kind() == reflect.Struct && source.Kind() == reflect.Map:
		return setEntry(target, source)
	case target.Kind() == reflect.Struct:
		return setMessage(pair(target, source))
	case target.Kind() != source.Kind():
	case target.Kind() == reflect.String:
		return func(_ *Decoder, v value, t reflect.Value) error { t.SetString(v.text()); return nil }
	case target.Kind() == reflect.Bool:
		return func(_ *Decoder, v value, t reflect.Value) error { t.SetBool(v.number != 0); return nil }
	case target.Kind() == reflect.Int32, target.Kind() == reflect.Int64:
		return func(_ *Decoder, v value, t reflect.Value) error { t.SetInt(signed(v)); return nil }
	}
	panic(fmt.Sprintf("wire: cannot decode %s into %s", source, target))
}

// packedSetter is for the types that a record holds in another form than upstream does. It is nil for others.
func packedSetter(target, source reflect.Type) setter {
	switch target {
	case reflect.TypeFor[state.Time]():
		return setTime
	case reflect.TypeFor[state.Tags]():
		return setTags
	case reflect.TypeFor[state.UID]():
		return func(_ *Decoder, v value, t reflect.Value) error { store(t, state.UIDOf(v.text())); return nil }
	case reflect.TypeFor[state.Version]():
		return func(_ *Decoder, v value, t reflect.Value) error { store(t, state.VersionOf(v.text())); return nil }
	case reflect.TypeFor[state.PodStatus]():
		return setThrough(source, (*state.ReportedStatus).Pack)
	case reflect.TypeFor[state.Items[string]]():
		return setThrough(source, state.ItemsIn[string])
	case reflect.TypeFor[state.Items[state.OwnerRef]]():
		return setThrough(source, state.ItemsIn[state.OwnerRef])
	case reflect.TypeFor[state.Items[state.ContainerPort]]():
		return setThrough(source, state.ItemsIn[state.ContainerPort])
	case reflect.TypeFor[state.Items[state.Mount]]():
		return setThrough(source, state.ItemsIn[state.Mount])
	}
	return nil
}

// setThrough decodes a plain form, and packs that.
func setThrough[Plain, Packed any](source reflect.Type, pack func(*Plain) Packed) setter {
	set := setterFor(reflect.TypeFor[Plain](), source)
	return func(d *Decoder, v value, target reflect.Value) error {
		pointer := d.scratch.pointer(reflect.TypeFor[*Plain]())
		err := set(d, v, pointer.Elem())
		plain, _ := reflect.TypeAssert[*Plain](pointer)
		store(target, pack(plain))
		return err
	}
}

// store is Set without the allocation.
func store[T any](target reflect.Value, content T) {
	place, _ := reflect.TypeAssert[*T](target.Addr())
	*place = content
}

func signed(v value) int64 { return int64(v.number) } //nolint:gosec // Protobuf sends negative numbers in two's complement.

func setMessage(plan *message) setter {
	return func(d *Decoder, v value, target reflect.Value) error { return plan.decode(d, v.bytes, target) }
}

func setPointer(set setter) setter {
	return func(d *Decoder, v value, target reflect.Value) error { return set(d, v, d.filled(target)) }
}

func setSlice(set setter) setter {
	return func(d *Decoder, v value, target reflect.Value) error {
		target.Set(d.scratch.slice(target.Type(), int(signed(v))))
		for i := range target.Len() {
			if err := set(d, v.pop(), target.Index(i)); err != nil {
				return err
			}
		}
		return nil
	}
}

// setEntry fills a struct from the entries of a map that it has fields for.
func setEntry(record, source reflect.Type) setter {
	fields := map[string]field{}
	for f := range record.Fields() {
		fields[jsonName(f)] = field{index: f.Index, set: setterFor(f.Type, source.Elem())}
	}
	return func(d *Decoder, v value, target reflect.Value) error {
		key, entry, err := firstTwo(v.bytes)
		if f, ok := fields[key.text()]; ok && err == nil {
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

func setTags(_ *Decoder, v value, target reflect.Value) error {
	return setWantedTags(v, target, func(string) bool { return true })
}

// setAnnotations does not even copy those that pruning would drop, which can be kilobytes.
func setAnnotations(d *Decoder, v value, target reflect.Value) error {
	return setWantedTags(v, target, func(key string) bool { return d.schema.Annotations[key] })
}

func setWantedTags(v value, target reflect.Value, wanted func(key string) bool) error {
	tags := make([]state.Tag, 0, 16)
	for range v.number {
		key, content, err := firstTwo(v.pop().bytes)
		if err != nil {
			return err
		}
		if wanted(key.text()) {
			tags = append(tags, state.Tag{Key: key.text(), Value: content.text()})
		}
	}
	store(target, state.TagsOf(tags...))
	return nil
}
