package ruletest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func (c Case) checkReport(t *testing.T, report *api.Report) {
	var got []string
	for _, f := range report.Findings {
		severity := string(f.Severity)
		if f.Confidence == check.Suspected {
			severity += "?"
		}
		got = append(got, severity+" "+f.Rule+" "+f.Subject)
		if f.Summary == "" || len(f.Evidence) == 0 || len(f.Objects) == 0 || strings.Contains(fixture.JSON(f), "%!") {
			t.Errorf("a finding lacks a summary, evidence or objects, or is misformatted: %s", fixture.JSON(f))
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(c.Want))) {
		t.Errorf("findings:\n got %q\nwant %q", got, c.Want)
	}
	c.checkHarms(t, report)
	var counted []string
	for _, pod := range report.Stuck {
		counted = append(counted, pod.Key())
	}
	if !slices.Equal(counted, c.Stuck) {
		t.Errorf("stuck pods:\n got %q\nwant %q", counted, c.Stuck)
	}
	if prose := fixture.JSON(report.Findings) + fixture.JSON(report.Pools) + fixture.JSON(report.NodeRanges); !strings.Contains(prose, c.Says) {
		t.Errorf("nothing says %q: %s", c.Says, prose)
	}
	if notices := strings.Join(report.Notices, "\n"); !strings.Contains(notices, c.Notice) {
		t.Errorf("no notice says %q: %s", c.Notice, notices)
	}
	if report.Complete == c.Incomplete || !strings.Contains(fixture.JSON(report.Coverage), c.Gap) {
		t.Errorf("complete = %v: %s", report.Complete, fixture.JSON(report.Coverage))
	}
}

func (c Case) checkHarms(t *testing.T, report *api.Report) {
	var got []string
	for _, f := range report.Findings {
		if f.Harm != "" {
			got = append(got, string(f.Harm)+" "+f.Rule)
		}
	}
	slices.Sort(got)
	if c.Harms != nil && !slices.Equal(got, slices.Sorted(slices.Values(c.Harms))) {
		t.Errorf("harms:\n got %q\nwant %q", got, c.Harms)
	}
}

// checkPlan says how a plan differs from what the case asks for, or returns nil.
func (c Case) checkPlan(p *api.Plan) error {
	var steps []string
	for _, planned := range p.Repairs {
		for _, step := range planned.Steps {
			steps = append(steps, string(step.Action)+" "+step.Target.String())
		}
	}
	blocked := fixture.JSON(p.Blocked)
	if !slices.Equal(steps, c.Steps) {
		return fmt.Errorf("steps:\n got %q\nwant %q\nblocked: %s", steps, c.Steps, blocked)
	}
	if !strings.Contains(blocked, c.Blocked) {
		return fmt.Errorf("nothing is blocked with %q: %s", c.Blocked, blocked)
	}
	return nil
}
