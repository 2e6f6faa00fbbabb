package identity

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// sent is an event whose node's clock and the API server's put it so long ago.
func sent(pod fx.Object, reason string, byNode, byServer time.Duration) fx.Object {
	return fx.Event(pod, reason, "").Aged(byServer).
		With("metadata: {name: %q}, firstTimestamp: %q, lastTimestamp: %q", reason+pod.UID(), fx.Ago(byNode), fx.Ago(byNode))
}

func TestPastDuplicate(t *testing.T) {
	const minute = time.Minute
	old := fx.Pod("db-0", "node-1").Reborn("01d00000-0000-4000-8000-000000000001")
	successor := fx.Pod("db-0", "node-2").RunningFor(10 * minute)
	started, began := sent(successor, "Started", 10*minute, 10*minute), sent(old, "Started", 30*minute, 30*minute)
	late := sent(old, "Killing", 8*minute, 8*minute)
	want := []string{"warning identity.past-duplicate default/db-0"}
	ruletest.Run(t, Plugin(), map[string]ruletest.Case{
		"stopped two minutes after its successor started": {Objects: ruletest.Objects{successor, started, late}, Want: want, Says: "after the pod had started on node-2"},
		"the successor's event is lost":                   {Objects: ruletest.Objects{successor, late}, Want: want},
		"the successor has been replaced too": {
			Objects: ruletest.Objects{began, started, late, sent(successor, "Killing", 5*minute, 5*minute)}, Want: want,
		},
		"the late stop only repeats an earlier event": {
			Objects: ruletest.Objects{successor, started, sent(old, "Killing", 11*minute, 11*minute).With("lastTimestamp: %q", fx.Ago(8*minute))}, Want: want,
		},
		"the API server's clock is unknown": {
			Objects: ruletest.Objects{successor, started, late.With("metadata: {creationTimestamp: null}")},
			Want:    []string{"warning? identity.past-duplicate default/db-0"},
		},
		"it still runs": {
			Objects: ruletest.Objects{successor, started, late}, Ghosts: ruletest.Objects{old}, Want: []string{"critical identity.duplicate default/db-0"},
		},
		"a static pod, reverted":       {Objects: ruletest.Objects{successor.Annotate("kubernetes.io/config.mirror", successor.UID()), started, late}},
		"an ordinary update":           {Objects: ruletest.Objects{successor, began, started, sent(old, "Killing", 11*minute, 11*minute)}},
		"the old node's clock is fast": {Objects: ruletest.Objects{successor, started, sent(old, "Killing", 5*minute, 10*minute+2*time.Second)}},
		"the new node's clock is slow": {
			Objects: ruletest.Objects{successor, sent(successor, "Started", 15*minute, 10*minute), sent(old, "Killing", 11*minute, 11*minute)},
		},
		"the event was delivered late": {Objects: ruletest.Objects{successor, started, sent(old, "Killing", 11*minute, 2*minute)}},
		"two ordinary updates, with a start that was lost": {
			Objects: ruletest.Objects{began, sent(old, "Killing", 11*minute, 11*minute), sent(successor, "Killing", 5*minute, 5*minute)},
		},
		"events are forbidden": {Objects: ruletest.Objects{successor, started, late}, Forbidden: state.Events.Kind, Gap: "forbidden", Incomplete: true},
	})
}

func TestForceDeleted(t *testing.T) {
	pod := fx.Pod("db-0", "node-1").Reborn("01d00000-0000-4000-8000-000000000001").Deleted(0)
	instant := pod.With("spec: {terminationGracePeriodSeconds: 0}")
	fenced := fx.Node("node-1").With("spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}")
	rules, want := []string{"identity.force-deleted"}, []string{"warning identity.force-deleted default/db-0"}
	ruletest.Run(t, Plugin(), map[string]ruletest.Case{
		"it has stopped":                {Rules: rules, Forced: ruletest.Objects{pod}, Want: want, Says: "no longer runs the pod"},
		"it still runs":                 {Rules: rules, Forced: ruletest.Objects{pod}, Ghosts: ruletest.Objects{pod}, Want: want, Says: "was still running the pod"},
		"no grace period, and a claim":  {Rules: rules, Forced: ruletest.Objects{instant.Using("data")}, Want: want},
		"no grace period, and no claim": {Rules: rules, Forced: ruletest.Objects{instant}},
		"its node has been fenced":      {Rules: rules, Forced: ruletest.Objects{pod}, Objects: ruletest.Objects{fenced}},
	})
}
