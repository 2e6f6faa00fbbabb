package scan

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

func TestTheIndexFindsTheFirstEntryThatMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(letters string) string {
		word := make([]byte, 1+random.IntN(4))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		return string(word)
	}
	for range 2000 {
		list := IgnoreList{{Subject: draw("ab*")}, {Subject: draw("ab*")}, {Subject: draw("ab*")}}
		f := &check.Finding{Subject: draw("ab")}
		var want *ignoreEntry
		if i := slices.IndexFunc(list, func(entry ignoreEntry) bool { return entry.matches(f) }); i >= 0 {
			want = &list[i]
		}
		if got := list.indexFor(&api.Report{}).match(f); got != want {
			t.Fatalf("%s in %+v: got %+v, want %+v", f.Subject, list, got, want)
		}
	}
}

func TestAnExpiryAsYAMLToolsRewriteIt(t *testing.T) {
	for expires, valid := range map[string]bool{"2030-01-31": true, "2030-02-01 00:00:00Z": true, "2030-02-01T01:00:00+0100": true, "null": false, "1/2/2030": false} {
		entry := ignoreEntry{Subject: "a", Reason: "b", Expires: expires}
		if err := entry.compile(check.Catalog{}); valid != (err == nil) || valid && entry.until.Format(time.DateTime) != "2030-02-01 00:00:00" {
			t.Errorf("%s: until %s, %v", expires, entry.until, err)
		}
	}
}
