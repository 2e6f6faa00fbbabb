package state

import (
	"encoding/hex"
	"strings"
)

// HexID holds 64 lower-case hex digits, such as a sandbox ID of containerd or CRI-O, in half the memory.
// The zero value means that there is no ID.
type HexID [32]byte

// ParseHexID returns false unless String would give the very same text back. The caller then keeps the text.
func ParseHexID(text string) (HexID, bool) {
	var id HexID
	if len(text) != hex.EncodedLen(len(id)) || strings.Trim(text, "0123456789abcdef") != "" {
		return HexID{}, false
	}
	_, _ = hex.AppendDecode(id[:0], []byte(text)) // The text has only hex digits.
	return id, !id.IsZero()
}

// IsZero reports that there is no ID.
func (id HexID) IsZero() bool { return id == HexID{} }

// Append adds the ID's digits to a text, or nothing if there is no ID.
func (id HexID) Append(text []byte) []byte {
	if id.IsZero() {
		return text
	}
	return hex.AppendEncode(text, id[:])
}

func (id HexID) String() string { return string(id.Append(make([]byte, 0, 2*len(id)))) }
