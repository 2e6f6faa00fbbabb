package wire

import (
	"hash/maphash"
	"reflect"
)

// rememberedAlike has room for the parts of some hundred workloads.
const rememberedAlike = 1 << 12

// alike finds, by its content, a slice or pointer that a recent record had too.
type alike map[uint64]any

// find and keep take a pointer to the part. find reports whether it has put an equal, earlier one in its place.
func (a alike) find(part reflect.Value, hash uint64) bool {
	earlier, ok := a[hash]
	if ok = ok && reflect.DeepEqual(earlier, part.Interface()); ok {
		part.Elem().Set(reflect.ValueOf(earlier).Elem())
	}
	return ok
}

func (a alike) keep(part reflect.Value, hash uint64) {
	if len(a) == rememberedAlike {
		clear(a)
	}
	// A pointer into the record would keep all of it alive.
	copied := reflect.New(part.Type().Elem())
	copied.Elem().Set(part.Elem())
	a[hash] = copied.Interface()
}

var seed = maphash.MakeSeed()

// hashOf may leave out any of the content, because find compares all of it.
func hashOf(v reflect.Value) uint64 {
	const prime = 1099511628211
	hash := uint64(1)
	switch v.Kind() {
	case reflect.String:
		return maphash.String(seed, v.String())
	case reflect.Int32, reflect.Int64:
		return maphash.Comparable(seed, v.Int())
	case reflect.Bool:
		return maphash.Comparable(seed, v.Bool())
	case reflect.Pointer:
		return hashOf(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			hash = hash*prime + hashOf(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			hash = hash*prime + hashOf(v.Field(i))
		}
	}
	return hash
}
