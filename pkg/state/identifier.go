package state

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"
	"sync"
)

// UID is an object's UID in 16 bytes, a quarter of what its text takes. Two are == if their texts are. The zero value is "".
type UID struct {
	// bytes are those of a UUID. For any other text, the first half is zero and the second is its number in oddTexts.
	bytes [16]byte
}

const uuidLayout = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

// UIDOf takes any text.
func UIDOf(text string) UID {
	if uid, ok := parseUUID(text); ok && !uid.isOdd() {
		return uid
	}
	var uid UID
	binary.BigEndian.PutUint64(uid.bytes[8:], oddTexts.number(text))
	return uid
}

// parseUUID accepts only the form that String gives back, which has no capitals.
func parseUUID(text string) (uid UID, ok bool) {
	if len(text) != len(uuidLayout) {
		return uid, false
	}
	digits := make([]byte, 0, len(uuidLayout))
	for i := range len(uuidLayout) {
		switch char := text[i]; {
		case uuidLayout[i] == '-' && char == '-':
		case uuidLayout[i] == '-', 'A' <= char && char <= 'F':
			return uid, false
		default:
			digits = append(digits, char)
		}
	}
	_, err := hex.Decode(uid.bytes[:], digits)
	return uid, err == nil
}

func (u UID) isOdd() bool { return binary.BigEndian.Uint64(u.bytes[:8]) == 0 }

// IsZero reports that there is no UID, as in a manifest.
func (u UID) IsZero() bool { return u == UID{} }

func (u UID) String() string {
	if u.isOdd() {
		return oddTexts.text(binary.BigEndian.Uint64(u.bytes[8:]))
	}
	text := make([]byte, 0, len(uuidLayout))
	for _, group := range [][]byte{u.bytes[:4], u.bytes[4:6], u.bytes[6:8], u.bytes[8:10]} {
		text = append(hex.AppendEncode(text, group), '-')
	}
	return string(hex.AppendEncode(text, u.bytes[10:]))
}

// MarshalText writes the text that the UID was made of.
func (u UID) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// UnmarshalText reads any text.
func (u *UID) UnmarshalText(text []byte) error {
	*u = UIDOf(string(text))
	return nil
}

// Version is a resourceVersion in 8 bytes. Two are == if their texts are. The zero value is "".
type Version struct {
	// number is the version, if that is a positive decimal number. Any other text has the negative of its number in oddTexts.
	number int64
}

// VersionOf takes any text.
func VersionOf(text string) Version {
	// A sign or a leading zero would not be given back.
	startsAsANumber := text != "" && '1' <= text[0] && text[0] <= '9'
	if startsAsANumber {
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			return Version{number}
		}
	}
	return Version{-int64(oddTexts.number(text))} //nolint:gosec // It is an index of a slice.
}

// IsZero reports that there is no version, as in a manifest.
func (v Version) IsZero() bool { return v == Version{} }

func (v Version) String() string {
	if v.number <= 0 {
		return oddTexts.text(uint64(-v.number))
	}
	return strconv.FormatInt(v.number, 10)
}

// MarshalText writes the text that the Version was made of.
func (v Version) MarshalText() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalText reads any text.
func (v *Version) UnmarshalText(text []byte) error {
	*v = VersionOf(string(text))
	return nil
}

// oddTexts numbers the UIDs that are no UUIDs, and the versions that are no numbers. It never forgets one.
// An API server writes neither, so in a live cluster it grows only by the hashes of static pods.
var oddTexts = textTable{numbers: map[string]uint64{"": 0}, texts: []string{""}}

type textTable struct {
	mutex   sync.Mutex
	numbers map[string]uint64
	texts   []string
}

func (t *textTable) number(text string) uint64 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	number, known := t.numbers[text]
	if !known {
		number = uint64(len(t.texts))
		t.texts = append(t.texts, strings.Clone(text))
		t.numbers[t.texts[number]] = number
	}
	return number
}

func (t *textTable) text(number uint64) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.texts[number]
}
