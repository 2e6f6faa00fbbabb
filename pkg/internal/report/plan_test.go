package report

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestAnEmptyPlanGivesItsReasonBeforeItsGaps(t *testing.T) {
	incomplete := &api.Report{Coverage: []api.Coverage{{Rule: "p.fires", Causes: []state.Gap{{Text: "pods could not be read"}}}}}
	shown := func(notes ...string) string {
		var out strings.Builder
		must(t, WritePlan(&out, "table", &api.Plan{Report: incomplete, Notes: notes}, Options{}))
		return out.String()
	}

	if plain := shown(); !strings.HasPrefix(plain, "INCOMPLETE") || !strings.Contains(plain, "--allow-incomplete") {
		t.Errorf("want the gap first, and the flag that accepts it:\n%s", plain)
	}
	explained := shown("the node is Ready")
	_, afterReason, _ := strings.Cut(explained, "The node is Ready.")
	if !strings.Contains(afterReason, "INCOMPLETE") || strings.Contains(explained, "--allow-incomplete") {
		t.Errorf("want the reason, then the gap, and no flag:\n%s", explained)
	}
}
