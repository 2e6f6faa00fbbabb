package identity

import (
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAGhostsAdviceFitsItsCause(t *testing.T) {
	const stale = "Find the stale API server"
	old, successor := fx.Pod("db-0", "node-1"), fx.Pod("db-0", "node-2").Reborn("uid-new").Aged(10*time.Minute)
	proof := rt.Objects{rt.NodeEvidence("node-1", "sandboxes: [%s]", rt.Sandbox(old))}
	silent := rt.Objects{successor, fx.Node("node-1").Readiness("Unknown", time.Hour)}
	for says, c := range map[string]rt.Case{
		stale:                             {Objects: rt.Objects{successor}, Ghosts: rt.Objects{old}},
		"Restore the connection":          {Objects: silent, Evidence: proof},
		"was not working":                 {Objects: silent, Evidence: proof, Kubelets: map[string]state.Outcome{"node-1": state.Refused}},
		"why the kubelet has not stopped": {Objects: rt.Objects{successor}, Evidence: proof, Kubelets: map[string]state.Outcome{"node-1": state.Forbidden}},
	} {
		c.Rules, c.Want, c.Says = []string{duplicate.ID}, []string{"critical identity.duplicate default/db-0"}, says
		rt.Run(t, Plugin(), map[string]rt.Case{says: c})
		if advice := fx.JSON(c.Plan(t, check.Catalog{Plugin()}).Report.Findings); strings.Contains(advice, stale) != (says == stale) {
			t.Errorf("%s: %s", says, advice)
		}
	}
}

func TestAGhostEndsWithItsMachine(t *testing.T) {
	old, successor := fx.Pod("db-0", "node-1"), fx.Pod("db-0", "node-2").Reborn("uid-new").Aged(time.Hour)
	off := rt.Case{
		Objects:  rt.Objects{successor, fx.Node("node-1").Readiness("Unknown", time.Hour)},
		Evidence: rt.Objects{rt.NodeEvidence("node-1", "sandboxes: [%s]", rt.Sandbox(old))},
		Rules:    []string{duplicate.ID, ghost.ID}, Attest: rt.Attestations{PoweredOff: []string{"node-1"}},
	}
	up := off
	up.Kubelets, up.Want = map[string]state.Outcome{"node-1": state.Refused}, []string{"critical identity.duplicate default/db-0"}
	rt.Run(t, Plugin(), map[string]rt.Case{"it is off": off, "it shows life": up})
}

func TestAStrandedPodIsDatedOnlyByTheNodeController(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	db := fx.Pod("db-0", "node-1").OwnedBy(set).Aged(2 * time.Hour)
	back := rt.Objects{fx.Node("node-1")}
	rules := []string{stranded.ID}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"unreachable for an hour": {
			Objects: rt.Objects{set, db, fx.Node("node-1").Readiness("Unknown", time.Hour)}, Rules: rules,
			Want: []string{"warning identity.stranded default/db-0"}, Says: `"since"`,
		},
		"unreachable for a moment": {Objects: rt.Objects{set, db, fx.Node("node-1").Readiness("Unknown", time.Second)}, Later: back, Rules: rules},
		"by the kubelet's clock":   {Objects: rt.Objects{set, db, fx.Node("node-1").Readiness("False", time.Hour)}, Later: back, Rules: rules},
	})
}
