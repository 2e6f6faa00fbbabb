package identity

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var harmless = []string{}

func TestTheHarmOfANodeThatIsNotReady(t *testing.T) {
	member := fx.Pod("db-0", "node-1").OwnedBy(set)
	fenced := deadNode.With("spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}")
	want := []string{"warning identity.stranded default/db-0", uninspected}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"dead":   {Objects: rt.Objects{deadNode, member}, Want: want, Harms: []string{"dead-node identity.stranded"}},
		"fenced": {Objects: rt.Objects{fenced, member}, Want: want, Harms: harmless},
		"its kubelet is alive": {
			Objects: rt.Objects{fx.Node("node-1").Readiness("False", time.Hour), fx.Lease("node-1", 0), member}, Rules: []string{stranded.ID},
			Want: want[:1], Harms: harmless,
		},
	})
}

func TestTheHarmOfAnEarlierCopy(t *testing.T) {
	const forced, suspected = "warning identity.force-deleted default/db-0", "warning? identity.suspected-ghost default/db-0"
	old, successor := fx.Pod("db-0", "node-1").Reborn("old"), db.OwnedBy(set).Aged(5*time.Minute)
	started := fx.Event(old, "Started", "Started container app")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"seen to run": {
			Objects: rt.Objects{successor}, Ghosts: rt.Objects{old},
			Want: []string{"critical identity.duplicate default/db-0"}, Harms: []string{"runs-twice identity.duplicate"},
		},
		"events from a node that is cut off": {
			Objects: rt.Objects{deadNode, successor, started},
			Want:    []string{suspected, uninspected}, Harms: []string{"runs-twice identity.suspected-ghost"},
		},
		"forced off a node that is cut off": {
			Objects: rt.Objects{deadNode, successor}, Forced: rt.Objects{old.OwnedBy(set)},
			Want: []string{forced, uninspected}, Harms: []string{"runs-twice identity.force-deleted"},
		},
		"forced off it after a cordon": {
			Objects: rt.Objects{deadNode.With("spec: {unschedulable: true}"), successor}, Forced: rt.Objects{old.OwnedBy(set)},
			Want: []string{forced, uninspected}, Harms: []string{"runs-twice identity.force-deleted"},
		},
		"forced off it with a disk": {
			Objects: rt.Objects{deadNode, data, pv}, Forced: rt.Objects{old.Using("data")},
			Want: []string{forced, uninspected}, Harms: []string{"runs-twice identity.force-deleted"},
		},

		"events from a Ready node that may not be asked": {
			Objects: rt.Objects{successor, started}, Kubelets: unasked, Want: []string{suspected}, Harms: harmless, Incomplete: true,
		},
		"forced off a healthy node": {Objects: rt.Objects{successor}, Forced: rt.Objects{old.OwnedBy(set)}, Want: []string{forced}, Harms: harmless},
		"a stateless pod":           {Objects: rt.Objects{deadNode}, Forced: rt.Objects{old}, Want: []string{forced, uninspected}, Harms: harmless},
		"the node is confirmed off": {
			Objects: rt.Objects{deadNode, successor}, Forced: rt.Objects{old.OwnedBy(set)}, Attest: rt.Attestations{PoweredOff: []string{"node-1"}},
			Want: []string{forced, uninspected}, Harms: harmless,
		},
	})
}
