package scan

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestDeletingANodeResolvesNothingAtOnce(t *testing.T) {
	answers, silent, deleted := map[string]bool{"node-1": true}, map[string]bool{"node-1": false}, map[string]bool{}
	for name, test := range map[string]struct {
		severity    check.Severity
		before, now map[string]bool
		after       time.Duration
		cleared     bool
	}{
		"its Node is deleted":        {check.Warning, answers, deleted, time.Minute, false},
		"that was long ago":          {check.Critical, answers, deleted, unseenFor, true},
		"its kubelet still answers":  {check.Critical, answers, answers, time.Minute, true},
		"a writer on a silent node":  {check.Critical, silent, deleted, time.Minute, false},
		"what a silent node held up": {check.Warning, silent, deleted, time.Minute, true},
		"a saved report":             {check.Critical, nil, deleted, time.Minute, false},
		"saved, and its Node stays":  {check.Critical, nil, answers, time.Minute, true},
		"neither lists Nodes":        {check.Critical, nil, nil, time.Minute, true},
		"it had no Node before":      {check.Critical, deleted, deleted, time.Minute, true},
	} {
		ghost := &check.Finding{Rule: "a.ghost", Severity: test.severity, Origin: check.FromCluster, Holders: []check.Holder{{Node: "node-1"}}}
		now := &Result{
			Report:          &api.Report{Time: state.Time(test.after.Microseconds()), Coverage: []api.Coverage{{Rule: ghost.Rule, Status: check.Ran}}},
			kubeletAnswered: test.now, judged: map[check.Origin]bool{check.FromCluster: true},
		}
		if got := now.Resolves(ghost, &Result{Report: &api.Report{}, kubeletAnswered: test.before}); got != test.cleared {
			t.Errorf("%s: cleared is %v", name, got)
		}
	}
}

func TestARollingBaselineDoesNotCarryADeletedNodesFindingForEver(t *testing.T) {
	ghost := check.Finding{ID: "1", Rule: "a.ghost", Severity: check.Critical, Origin: check.FromCluster, Holders: []check.Holder{{Node: "node-1"}}}
	saved := &api.Report{Findings: []check.Finding{ghost}}
	for scan, wantResolved := range []int{0, 1} {
		now := &Result{
			Report:          &api.Report{Coverage: []api.Coverage{{Rule: ghost.Rule, Status: check.Ran}}},
			kubeletAnswered: map[string]bool{}, judged: map[check.Origin]bool{check.FromCluster: true},
		}
		now.compare(&Result{Report: saved})
		if len(now.Resolved) != wantResolved || len(now.Unchecked) != 1-wantResolved {
			t.Fatalf("scan %d: %d resolved, %d not checked", scan, len(now.Resolved), len(now.Unchecked))
		}
		saved = &api.Report{Coverage: now.Coverage, Unchecked: now.Unchecked}
	}
}
