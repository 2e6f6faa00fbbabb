// Package wire decodes the API's protobuf straight into compact records.
//
// The standard decoder builds every field of every object, most of which rules
// never read. This one pairs a record with its upstream type by JSON name, takes
// the field numbers from there, and skips the rest without allocating.
package wire

import (
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var errMalformed = errors.New("malformed protobuf")

// Decoder decodes objects of one kind. It is not safe for concurrent use.
type Decoder struct {
	// Known, if set, returns the record of a version that was decoded before, or nil.
	Known func(Version) state.Object

	kind    *state.Kind
	schema  *state.Schema
	plan    *message
	sharer  *state.Sharer
	scratch scratch
}

// NewDecoder returns a decoder for a built-in kind.
func NewDecoder(kind *state.Kind, schema *state.Schema) *Decoder {
	return &Decoder{kind: kind, schema: schema, plan: planFor(kind), sharer: state.NewSharer(), scratch: scratch{}}
}

// Decode returns the pruned record of one message. It keeps no part of data.
func (d *Decoder) Decode(data []byte) (state.Object, error) {
	if d.Known != nil {
		if known := d.Known(versionOf(data)); known != nil {
			return known, nil
		}
	}
	object := d.kind.New()
	defer d.scratch.takeBack()
	if err := d.plan.decode(d, data, reflect.ValueOf(object).Elem()); err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", d.kind.Name, err)
	}
	d.schema.Prune(object)
	d.sharer.Share(object) // Until here, the record points into data and the scratch space.
	return object, nil
}

// value is one field on the wire: a number, or bytes.
type value struct {
	number uint64
	bytes  []byte
}

// setter stores a wire value in a part of a record.
type setter func(d *Decoder, v value, target reflect.Value) error

type field struct {
	index []int // in the record; empty for an upstream struct that JSON inlines
	set   setter
	// repeated means that set takes all the occurrences of the field at once, as gather returns them.
	repeated bool
}

// message maps field numbers to the parts of a record.
type message struct {
	fields []field
}

func (m *message) decode(d *Decoder, data []byte, record reflect.Value) error {
	for len(data) > 0 {
		number, v, rest, err := next(data)
		if err != nil {
			return err
		}
		if int(number) >= len(m.fields) || m.fields[number].set == nil {
			data = rest
			continue
		}
		f := &m.fields[number]
		target := record
		for _, i := range f.index {
			target = d.filled(target).Field(i)
		}
		if f.repeated {
			v, rest = gather(data, number)
			if !target.IsZero() {
				return errMalformed // Kubernetes writes the occurrences of a field together.
			}
		}
		if err := f.set(d, v, target); err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// filled returns what a pointer leads to, which it makes if need be. It returns a struct as it is.
func (d *Decoder) filled(part reflect.Value) reflect.Value {
	if part.Kind() != reflect.Pointer {
		return part
	}
	if part.IsNil() {
		part.Set(d.scratch.pointer(part.Type()))
	}
	return part.Elem()
}

// gather splits off the occurrences of a field that data starts with. The value's number is their count.
func gather(data []byte, number protowire.Number) (all value, rest []byte) {
	for rest = data; ; all.number++ {
		following, _, after, err := next(rest)
		if err != nil || following != number {
			all.bytes = data[:len(data)-len(rest)]
			return all, rest
		}
		rest = after
	}
}

// pop takes the first occurrence off what gather has returned.
func (v *value) pop() (first value) {
	_, first, v.bytes, _ = next(v.bytes) // gather has read it before.
	return first
}

// text copies nothing: most strings are dropped, or are equal to one that the Sharer has.
func (v value) text() string { return unsafe.String(unsafe.SliceData(v.bytes), len(v.bytes)) } //nolint:gosec // Decode copies those that it keeps.

// next splits off the first field of a message.
func next(data []byte) (number protowire.Number, v value, rest []byte, err error) {
	// Most fields are short strings and messages, with one byte each for tag and length.
	if len(data) >= 2 && data[0]&0x87 == byte(protowire.BytesType) && data[0]>>3 > 0 && data[1] < 0x80 {
		if end := 2 + int(data[1]); end <= len(data) {
			return protowire.Number(data[0] >> 3), value{bytes: data[2:end]}, data[end:], nil
		}
	}
	number, wireType, n := protowire.ConsumeTag(data)
	if n < 0 {
		return 0, v, nil, errMalformed
	}
	data = data[n:]
	switch wireType {
	case protowire.BytesType:
		v.bytes, n = protowire.ConsumeBytes(data)
	case protowire.VarintType:
		v.number, n = protowire.ConsumeVarint(data)
	default:
		n = protowire.ConsumeFieldValue(number, wireType, data)
	}
	if n < 0 {
		return 0, v, nil, errMalformed
	}
	return number, v, data[n:], nil
}

// firstTwo returns fields 1 and 2: the key and value of a map entry, or the
// seconds and nanoseconds of a time.
func firstTwo(data []byte) (first, second value, err error) {
	for len(data) > 0 {
		number, v, rest, err := next(data)
		if err != nil {
			return first, second, err
		}
		data = rest
		switch number {
		case 1:
			first = v
		case 2:
			second = v
		}
	}
	return first, second, nil
}
