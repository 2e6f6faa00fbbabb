package state

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Digest stands for JSON that is only compared, and that may hold secrets, such as a chart's values.
// It is empty for JSON that says nothing.
type Digest string

// DigestOf does not depend on the order of keys, or on spaces.
func DigestOf(content []byte) Digest {
	canonical := jsontext.Value(slices.Clone(content))
	_ = canonical.Canonicalize() // What is no JSON is compared as it is.
	if slices.Contains([]string{"", "null", "{}", "[]", `""`}, string(canonical)) {
		return ""
	}
	sum := sha256.Sum256(canonical)
	return Digest(hex.EncodeToString(sum[:16]))
}

// UnmarshalJSON keeps nothing of the content but its digest.
func (d *Digest) UnmarshalJSON(content []byte) error {
	*d = DigestOf(content)
	return nil
}
