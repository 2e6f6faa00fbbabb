package wire

import "reflect"

// scratch lends the memory that an object is decoded into, and takes it all back for the next.
// Nearly every part is equal to one that the Sharer has, and would else be garbage: ten times what a pod keeps.
type scratch map[reflect.Type]*pile

// pile holds values of one type. Those from lent on are free.
type pile struct {
	values []reflect.Value
	lent   int
}

// next returns a pointer or a slice, which may still hold what an earlier object put there.
func (s scratch) next(of reflect.Type) reflect.Value {
	p := s[of]
	if p == nil {
		p = &pile{}
		s[of] = p
	}
	if p.lent == len(p.values) {
		p.values = append(p.values, reflect.New(of).Elem())
	}
	p.lent++
	return p.values[p.lent-1]
}

// pointer returns a pointer of this type to a zero value.
func (s scratch) pointer(of reflect.Type) reflect.Value {
	pointer := s.next(of)
	if pointer.IsNil() {
		pointer.Set(reflect.New(of.Elem()))
	}
	pointer.Elem().SetZero()
	return pointer
}

// slice returns a slice of this type, of zero values.
func (s scratch) slice(of reflect.Type, length int) reflect.Value {
	value := s.next(of)
	value.SetLen(0)
	value.Grow(length)
	value.SetLen(length)
	value.Clear()
	return value
}

func (s scratch) takeBack() {
	for _, p := range s {
		p.lent = 0
	}
}
