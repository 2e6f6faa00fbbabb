package check

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestDeletingANodeResolvesNothingAtOnce(t *testing.T) {
	ghost := &Finding{Rule: "a.ghost", Origin: FromCluster, Holders: []Holder{{Node: "node-1"}}}
	answers, silent, deleted := map[string]bool{"node-1": true}, map[string]bool{"node-1": false}, map[string]bool{}
	for name, test := range map[string]struct {
		before, now map[string]bool
		after       time.Duration
		cleared     bool
	}{
		"its Node is deleted":       {answers, deleted, time.Minute, false},
		"that was long ago":         {answers, deleted, unseenFor, true},
		"its kubelet still answers": {answers, answers, time.Minute, true},
		"it never answered":         {silent, deleted, time.Minute, true},
	} {
		now := &Report{
			Time: state.Time(test.after.Microseconds()), answered: test.now,
			Coverage: []Coverage{{Rule: ghost.Rule, Status: Ran}}, judged: map[Origin]bool{FromCluster: true},
		}
		if got := now.Clears(ghost, &Report{answered: test.before}); got != test.cleared {
			t.Errorf("%s: cleared is %v", name, got)
		}
	}
}
