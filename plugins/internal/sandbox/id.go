package sandbox

import (
	"encoding/hex"
	"strings"
)

// ID is a sandbox id as containerd and CRI-O make them, in half the memory of its 64 hex digits.
// The zero value stands for no id.
type ID [32]byte

// ParseID returns false unless String would give the very same text back. The caller then keeps the text.
func ParseID(text string) (ID, bool) {
	var id ID
	if len(text) != hex.EncodedLen(len(id)) || strings.ToLower(text) != text {
		return ID{}, false
	}
	if _, err := hex.AppendDecode(id[:0], []byte(text)); err != nil {
		return ID{}, false
	}
	return id, !id.IsZero()
}

// IsZero reports that there is no id.
func (id ID) IsZero() bool { return id == ID{} }

// Append adds the id's digits to a text, or nothing if there is no id.
func (id ID) Append(text []byte) []byte {
	if id.IsZero() {
		return text
	}
	return hex.AppendEncode(text, id[:])
}

func (id ID) String() string { return string(id.Append(make([]byte, 0, 2*len(id)))) }
