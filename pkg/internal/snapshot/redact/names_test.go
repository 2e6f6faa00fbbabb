package redact

import (
	"strings"
	"testing"
)

func TestAReplacementNeverHoldsItsWord(t *testing.T) {
	// Short words of hex digits are drawn from five letters, so "db" would end one replacement in 25.
	for _, name := range []string{"db-0", "a", "ab.cd", "k", "web"} {
		for range 500 {
			if redacted := newNames().words(name); strings.Contains(redacted, name) {
				t.Fatalf("%q becomes %q", name, redacted)
			}
		}
	}
}

func TestWordsThatDifferInCaseStillDo(t *testing.T) {
	n := newNames()
	if a, b := n.words("DataVol"), n.words("Datavol"); a == b || !strings.EqualFold(a, b) {
		t.Errorf("%q and %q", a, b)
	}
}
