package snapshot_test

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestOnlyWhatItsReleaseCouldNotRecordIsNewerThanASnapshot(t *testing.T) {
	schema := state.NewSchema()
	check.Inputs{OnDemand: []*state.Kind{state.StatefulSets.Kind, state.Budgets.Kind}}.AddTo(schema)
	var today strings.Builder
	if err := snapshot.Record(dump.Nothing(schema), schema).Save(&today); err != nil {
		t.Fatal(err)
	}
	withHeader := func(fields string) string {
		_, rest, _ := strings.Cut(today.String(), "\n")
		return `{"apiVersion":"safety/v1","kind":"Snapshot","cluster":{},` + fields + "}\n" + rest
	}
	for name, c := range map[string]struct {
		file          string
		pods, budgets state.Cause
	}{
		"format 1":                 {withHeader(`"format":1`), state.CauseNotInFiles, state.CauseOlderSnapshot},
		"format 2, which says not": {withHeader(`"format":2`), state.CauseNotInFiles, state.CauseOlderSnapshot},
		"a release without pods":   {withHeader(`"format":2,"understands":["nodes"]`), state.CauseOlderSnapshot, state.CauseOlderSnapshot},
		"this release":             {today.String(), state.CauseNotInFiles, state.CauseNotInFiles},
	} {
		replay, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(c.file), Schema: schema})
		if err != nil {
			t.Fatal(err)
		}
		for kind, want := range map[*state.Kind]state.Cause{state.Pods.Kind: c.pods, state.StatefulSets.Kind: c.pods, state.Budgets.Kind: c.budgets} {
			if answers, _ := replay.Fetch(t.Context(), []state.Need{source.WholeList(kind)}); answers[0].Cause != want {
				t.Errorf("%s, %s: got %q, want %q", name, kind, answers[0].Cause, want)
			}
		}
	}
}
