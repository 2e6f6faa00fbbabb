package check

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestDeletingANodeResolvesNothingAtOnce(t *testing.T) {
	answers, silent, deleted := map[string]bool{"node-1": true}, map[string]bool{"node-1": false}, map[string]bool{}
	for name, test := range map[string]struct {
		severity    Severity
		before, now map[string]bool
		after       time.Duration
		cleared     bool
	}{
		"its Node is deleted":        {Warning, answers, deleted, time.Minute, false},
		"that was long ago":          {Critical, answers, deleted, unseenFor, true},
		"its kubelet still answers":  {Critical, answers, answers, time.Minute, true},
		"a writer on a silent node":  {Critical, silent, deleted, time.Minute, false},
		"what a silent node held up": {Warning, silent, deleted, time.Minute, true},
		"a saved report":             {Critical, nil, deleted, time.Minute, false},
		"saved, and its Node stays":  {Critical, nil, answers, time.Minute, true},
		"neither lists Nodes":        {Critical, nil, nil, time.Minute, true},
		"it had no Node before":      {Critical, deleted, deleted, time.Minute, true},
	} {
		ghost := &Finding{Rule: "a.ghost", Severity: test.severity, Origin: FromCluster, Holders: []Holder{{Node: "node-1"}}}
		now := &Report{
			Time: state.Time(test.after.Microseconds()), answered: test.now,
			Coverage: []Coverage{{Rule: ghost.Rule, Status: Ran}}, judged: map[Origin]bool{FromCluster: true},
		}
		if got := now.Clears(ghost, &Report{answered: test.before}); got != test.cleared {
			t.Errorf("%s: cleared is %v", name, got)
		}
	}
}

func TestARollingBaselineDoesNotCarryADeletedNodesFindingForEver(t *testing.T) {
	ghost := Finding{ID: "1", Rule: "a.ghost", Severity: Critical, Origin: FromCluster, Holders: []Holder{{Node: "node-1"}}}
	saved := &Report{Findings: []Finding{ghost}}
	for scan, wantResolved := range []int{0, 1} {
		now := &Report{answered: map[string]bool{}, Coverage: []Coverage{{Rule: ghost.Rule, Status: Ran}}, judged: map[Origin]bool{FromCluster: true}}
		now.Compare(saved)
		if len(now.Resolved) != wantResolved || len(now.Unchecked) != 1-wantResolved {
			t.Fatalf("scan %d: %d resolved, %d not checked", scan, len(now.Resolved), len(now.Unchecked))
		}
		saved = &Report{Coverage: now.Coverage, Unchecked: now.Unchecked}
	}
}
