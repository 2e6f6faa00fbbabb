package state

import (
	"encoding/binary"
	"iter"
)

// packedTexts is a few strings in one, each after its length. A []string would take 16 bytes more for each.
type packedTexts string

// appendText adds one more to the bytes of a packedTexts.
func appendText(packed []byte, text string) []byte {
	return append(binary.AppendUvarint(packed, uint64(len(text))), text...)
}

// cut splits off the first string.
func (p packedTexts) cut() (first string, rest packedTexts) {
	head := p[:min(len(p), binary.MaxVarintLen32)]
	length, start := binary.Uvarint([]byte(head))
	end := start + int(length) //nolint:gosec // It is the length of a string.
	return string(p[start:end]), p[end:]
}

// at returns the string at an index, or "" beyond the last.
func (p packedTexts) at(index int) string {
	for i, text := range p.all() {
		if i == index {
			return text
		}
	}
	return ""
}

func (p packedTexts) all() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, rest := 0, p; rest != ""; i++ {
			var text string
			if text, rest = rest.cut(); !yield(i, text) {
				return
			}
		}
	}
}

// The first byte of a packed value of Tags says how the rest is to be read.
const (
	asText  = "t"
	asHexID = "d"
)

// appendValue keeps a HexID, such as the sandbox ID that Calico notes on every pod, in half the space.
func appendValue(packed []byte, value string) []byte {
	if id, ok := ParseHexID(value); ok {
		packed = append(binary.AppendUvarint(packed, 1+uint64(len(id))), asHexID...)
		return append(packed, id[:]...)
	}
	packed = append(binary.AppendUvarint(packed, 1+uint64(len(value))), asText...)
	return append(packed, value...)
}

func unpackValue(packed string) string {
	form, rest := packed[:1], packed[1:]
	if form == asHexID {
		return HexID([]byte(rest)).String()
	}
	return rest
}
