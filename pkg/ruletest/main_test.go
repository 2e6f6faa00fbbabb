package ruletest

import (
	"slices"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

func TestARuleNeedsAFiringCaseAndOneInWhichItRanSilently(t *testing.T) {
	plugin := check.Plugin{Rules: []*check.Rule{{ID: "p.whole"}, {ID: "p.never-fires"}, {ID: "p.never-applies"}}}
	coverage := []api.Coverage{
		{Rule: "p.whole", Status: check.Ran}, {Rule: "p.never-fires", Status: check.Ran}, {Rule: "p.never-applies", Status: check.NotApplicable},
	}
	cases := tally{}
	cases.record(&api.Report{Coverage: coverage})
	cases.record(&api.Report{Coverage: coverage, Findings: []check.Finding{{Rule: "p.whole"}, {Rule: "p.never-applies"}}})

	want := []string{"p.never-fires has no case in which it fires", "p.never-applies has no case in which it runs, and finds nothing"}
	if got := cases.lacks(plugin); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
