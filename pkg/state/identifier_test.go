package state

import (
	"testing"
)

func TestAUIDGivesItsTextBack(t *testing.T) {
	texts := []string{
		"", "uid-web", "3f2504e0-4f89-11d3-9a0c-0305e82c3301", "3F2504E0-4F89-11D3-9A0C-0305E82C3301", "3f2504e04f8911d39a0c0305e82c3301",
		"3f2504e0-4f89-11d3-9a0c-0305e82c330g", "3f2504e0-4f89-11d3-9a0c0-305e82c3301", "3f2504e0-4f89-11d3-9a0c-0305e82c33--", "ünï\x1b",
		// These have the shape that stands for a text which is no UUID.
		"00000000-0000-0000-0000-000000000000", "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002",
	}
	checkIdentifiers(t, texts, UIDOf)
}

func TestAVersionGivesItsTextBack(t *testing.T) {
	checkIdentifiers(t, []string{"", "0", "1", "01", "+1", "-1", "1_0", "10", "1a", "9223372036854775807", "9223372036854775808", "2030-01-31"}, VersionOf)
}

func checkIdentifiers[T interface {
	comparable
	String() string
	IsZero() bool
}](t *testing.T, texts []string, parse func(string) T) {
	t.Helper()
	for _, text := range texts {
		if got := parse(text); got.String() != text || got.IsZero() != (text == "") {
			t.Errorf("%q comes back as %q", text, got.String())
		}
		for _, other := range texts {
			if equal := parse(text) == parse(other); equal != (text == other) {
				t.Errorf("%q == %q is %t", text, other, equal)
			}
		}
	}
}
