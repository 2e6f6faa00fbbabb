package identity

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestGhostsFromNodeEvidence(t *testing.T) {
	old, successor := fx.Pod("db-0", "node-1"), fx.Pod("db-0", "node-2").Reborn("uid-new").Aged(time.Hour)
	proof := rt.NodeEvidence("node-1", "sandboxes: [%s]", rt.Sandbox(old))
	stopped := fx.Node("node-1").Readiness("Unknown", time.Hour)
	refused := map[string]state.Outcome{"node-1": state.Refused}
	forbidden := map[string]state.Outcome{"node-1": state.Forbidden, "node-2": state.Forbidden}
	rules := []string{duplicate.ID, ghost.ID}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its kubelet is stopped": {
			Objects: rt.Objects{stopped}, Kubelets: refused, Evidence: rt.Objects{proof}, Rules: rules,
			Want: []string{"critical identity.ghost default/db-0"}, Says: "the container runtime of node-1 ran UID uid-db-0",
		},
		"its kubelet stopped before its first Lease": {
			Objects: rt.Objects{stopped}, WithoutLease: "node-1", Kubelets: refused, Evidence: rt.Objects{proof}, Rules: rules,
			Want: []string{"critical identity.ghost default/db-0"},
		},
		"with a successor": {
			Objects: rt.Objects{stopped, successor}, Kubelets: refused, Evidence: rt.Objects{proof}, Rules: rules, Want: []string{"critical identity.duplicate default/db-0"},
		},
		"kubelets may not be asked": {
			Objects: rt.Objects{successor}, Kubelets: forbidden, Rules: rules, Want: []string{"critical identity.duplicate default/db-0"},
			Evidence: rt.Objects{proof, rt.NodeEvidence("node-2", "sandboxes: [%s]", rt.Sandbox(successor))},
		},
		"old evidence": {
			Objects: rt.Objects{stopped}, Kubelets: refused, Evidence: rt.Objects{proof.With("time: %q", fx.Ago(30*time.Minute))}, Rules: rules,
			Want: []string{"critical? identity.ghost default/db-0"}, Incomplete: true,
		},
		"deleted since, under a working kubelet": {
			Objects: rt.Objects{successor.Aged(time.Second)}, Kubelets: forbidden, Evidence: rt.Objects{proof}, Rules: rules, Gap: "have since been deleted", Incomplete: true,
		},
		"the kubelet says that it is gone": {Objects: rt.Objects{successor}, Evidence: rt.Objects{proof}, Rules: rules},
		"the collector itself": {
			Objects: rt.Objects{stopped}, Kubelets: refused, Rules: rules,
			Evidence: rt.Objects{rt.NodeEvidence("node-1", "sandboxes: [%s]", rt.Sandbox(fx.Pod("kubectl-safety-collect-abc", "node-1")))},
		},
		"still in the API": {Objects: rt.Objects{stopped, old}, Kubelets: refused, Evidence: rt.Objects{proof}, Rules: rules},
	})
}
