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

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var errMalformed = errors.New("malformed protobuf")

// Decoder decodes objects of one kind. It is not safe for concurrent use.
type Decoder struct {
	// Known, if set, returns the record of a version that was decoded before, or nil.
	Known func(Version) state.Object

	kind   *state.Kind
	schema *state.Schema
	plan   *message
	common
	scratch podScratch
}

// NewDecoder returns a decoder for a built-in kind.
func NewDecoder(kind *state.Kind, schema *state.Schema) *Decoder {
	return &Decoder{kind: kind, schema: schema, plan: planFor(kind), common: newCommon()}
}

// Decode returns the pruned record of one message. It keeps no part of data.
func (d *Decoder) Decode(data []byte) (state.Object, error) {
	if d.Known != nil {
		if known := d.Known(versionOf(data)); known != nil {
			return known, nil
		}
	}
	object := d.kind.New()
	if pod, ok := object.(*state.Pod); ok {
		d.scratch.lend(pod)
		defer d.scratch.reclaim(pod, d.alike)
	}
	if err := d.plan.decode(d, data, reflect.ValueOf(object).Elem()); err != nil {
		return nil, fmt.Errorf("decoding a %s: %w", d.kind.Name, err)
	}
	d.schema.Prune(object)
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
	// repeated fields fill a slice. Shared ones are decoded once for equal bytes.
	repeated, shared bool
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
			target = target.Field(i)
		}
		if f.repeated || f.shared {
			rest, err = f.decodeRun(d, data, number, target)
		} else {
			err = f.set(d, v, target)
		}
		if err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// decodeRun decodes the occurrences of a field that data starts with, and returns what follows them.
func (f *field) decodeRun(d *Decoder, data []byte, number protowire.Number, target reflect.Value) ([]byte, error) {
	count, rest := 0, data
	for len(rest) > 0 {
		following, _, after, err := next(rest)
		if err != nil || following != number {
			break
		}
		count, rest = count+1, after
	}
	run := data[:len(data)-len(rest)]
	if f.shared {
		if !target.IsZero() {
			return nil, errMalformed // Kubernetes writes a field in one run, and a second would change a shared part.
		}
		if part, ok := d.parts[partKey{f, string(run)}]; ok {
			target.Set(part)
			return rest, nil
		}
	}
	if f.repeated {
		target.Grow(count)
	}
	for left := run; len(left) > 0; {
		var v value
		_, v, left, _ = next(left)
		if err := f.set(d, v, target); err != nil {
			return nil, err
		}
	}
	if f.shared {
		d.remember(partKey{f, string(run)}, target)
	}
	return rest, nil
}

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
