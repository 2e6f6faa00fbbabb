package state

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"
)

const (
	// largestPart, in bytes, is more than a pod's spec. What is larger is unlikely to come again.
	largestPart = 8 << 10
	// largestMap, in entries, is more than a label selector has.
	largestMap = 16
)

// description is all that a value holds. Two values of one type are equal if their descriptions are.
type description []byte

// add reports false for a value that is too large, or that holds what cannot be described, such as a function.
func (d *description) add(v reflect.Value) bool {
	switch kind := v.Kind(); {
	case kind == reflect.String:
		*d = appendText(*d, v.String())
	case kind == reflect.Struct:
		return d.addEach(v, v.NumField(), reflect.Value.Field)
	case kind == reflect.Array:
		return d.addEach(v, v.Len(), reflect.Value.Index)
	case v.CanInt():
		*d = binary.AppendVarint(*d, v.Int())
	case v.CanUint():
		*d = binary.AppendUvarint(*d, v.Uint())
	case v.IsZero():
		*d = append(*d, 0)
	case kind == reflect.Bool:
		*d = append(*d, 1)
	case kind == reflect.Pointer:
		*d = append(*d, 1)
		return len(*d) <= largestPart && d.add(v.Elem())
	case kind == reflect.Slice:
		d.addLength(v)
		return d.addEach(v, v.Len(), reflect.Value.Index)
	case kind == reflect.Map && v.Type().Key().Kind() == reflect.String:
		return v.Len() <= largestMap && d.addMap(v)
	default:
		return false
	}
	return len(*d) <= largestPart
}

// addLength counts from 1, because 0 stands for nil.
func (d *description) addLength(v reflect.Value) { *d = binary.AppendVarint(*d, int64(v.Len())+1) }

func (d *description) addEach(v reflect.Value, count int, member func(reflect.Value, int) reflect.Value) bool {
	for i := range count {
		if !d.add(member(v, i)) {
			return false
		}
	}
	return true
}

func (d *description) addMap(v reflect.Value) bool {
	d.addLength(v)
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		if !d.add(key) || !d.add(v.MapIndex(key)) {
			return false
		}
	}
	return true
}
