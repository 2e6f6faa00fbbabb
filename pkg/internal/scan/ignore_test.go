package scan

import (
	"math/rand/v2"
	"slices"
	"testing"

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
