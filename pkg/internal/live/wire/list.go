package wire

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// maxItem is far above the 1.5 MB that etcd stores by default.
const maxItem = 64 << 20

// DecodeList reads a list reply one item at a time. The list's metadata comes
// first on the wire, so onMeta can ask for the next page while this one is read.
func (d *Decoder) DecodeList(body io.Reader, onMeta func(metav1.ListMeta)) ([]state.Object, error) {
	in := &stream{Reader: bufio.NewReaderSize(body, 64<<10)}
	size, err := in.openEnvelope()
	if err != nil {
		return nil, err
	}
	var objects []state.Object
	for end := in.offset + size; in.offset < end; {
		number, data, err := in.field()
		if err != nil {
			return nil, err
		}
		switch number {
		case 1:
			var meta metav1.ListMeta
			if err := meta.Unmarshal(data); err != nil {
				return nil, err
			}
			onMeta(meta)
		case 2:
			object, err := d.Decode(data)
			if err != nil {
				return nil, err
			}
			objects = append(objects, object)
		}
	}
	// Reading to the end lets the connection be used again.
	_, err = io.Copy(io.Discard, in)
	return objects, err
}

type stream struct {
	*bufio.Reader
	offset uint64
	buffer []byte
}

// openEnvelope skips to the payload of a runtime.Unknown and returns its size.
func (s *stream) openEnvelope() (uint64, error) {
	magic, err := s.bytes(4)
	if err != nil {
		return 0, err
	}
	if string(magic) != "k8s\x00" {
		return 0, errMalformed
	}
	for {
		number, size, err := s.header()
		if err != nil || number == 2 {
			return size, err
		}
		if _, err := s.bytes(size); err != nil {
			return 0, err
		}
	}
}

// field returns the next length-prefixed field. Its bytes are good until the next call.
func (s *stream) field() (protowire.Number, []byte, error) {
	number, size, err := s.header()
	if err != nil {
		return 0, nil, err
	}
	data, err := s.bytes(size)
	return number, data, err
}

func (s *stream) header() (protowire.Number, uint64, error) {
	tag, err := s.varint()
	if err != nil {
		return 0, 0, err
	}
	number, wireType := protowire.DecodeTag(tag)
	if wireType != protowire.BytesType {
		return 0, 0, errMalformed
	}
	size, err := s.varint()
	return number, size, err
}

func (s *stream) varint() (uint64, error) {
	n, err := binary.ReadUvarint(s)
	s.offset += uint64(protowire.SizeVarint(n)) //nolint:gosec // A size is not negative.
	return n, truncated(err)
}

func (s *stream) bytes(size uint64) ([]byte, error) {
	if size > maxItem {
		return nil, fmt.Errorf("%w: an object of %d bytes", errMalformed, size)
	}
	s.buffer = slices.Grow(s.buffer[:0], int(size))[:size]
	s.offset += size
	_, err := io.ReadFull(s, s.buffer)
	return s.buffer, truncated(err)
}

// truncated keeps a reply that ends early from passing for a short list.
func truncated(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
