package identity

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	db    = fx.Pod("db-0", "node-2")
	stray = fx.Pod("db-0", "node-1").Reborn("old").Using("data").IP("10.244.1.7")
)

func TestDuplicateAndGhost(t *testing.T) {
	const hash = "0123456789abcdef0123456789abcdef"
	duplicated, haunted := []string{"critical identity.duplicate default/db-0"}, []string{"critical identity.ghost default/db-0"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"two nodes": {
			Objects: rt.Objects{db, fx.Claim("data", "pv-1")}, Ghosts: rt.Objects{stray},
			Want: duplicated, Says: "PVC default/data (PV pv-1)", Blocked: "io.kubernetes.pod.uid=old",
		},
		"one node":              {Objects: rt.Objects{fx.Pod("db-0", "node-1")}, Ghosts: rt.Objects{stray}, Want: []string{"critical identity.duplicate default/db-0"}},
		"two strays":            {Ghosts: rt.Objects{stray, db}, Want: duplicated},
		"no successor":          {Ghosts: rt.Objects{stray}, Want: haunted, Says: "10.244.1.7"},
		"successor not started": {Objects: rt.Objects{fx.PendingPod("db-0", "node-2")}, Ghosts: rt.Objects{stray}, Want: haunted},
		"debug handlers off": {
			Objects: rt.Objects{db}, Ghosts: rt.Objects{stray}, Kubelets: map[string]state.Outcome{"node-1": state.Unsupported},
			Want: []string{"critical? identity.duplicate default/db-0"},
		},
		"a hostile name stays one word": {
			Ghosts: rt.Objects{stray.Reborn("x'; reboot #")}, Want: haunted, Says: `'io.kubernetes.pod.uid=x'\\''; reboot #'`,
		},

		"healthy":                     {Objects: rt.Objects{db}},
		"in the API by the next look": {Ghosts: rt.Objects{stray}, Later: rt.Objects{stray}},
		"static pod and its mirror":   {Objects: rt.Objects{fx.Pod("etcd-node-1", "node-1").Annotate("kubernetes.io/config.mirror", hash)}},
		"static pod without a mirror": {Ghosts: rt.Objects{fx.Pod("etcd-node-1", "node-1").Reborn(hash)}},
		"static pod with its own uid": {Ghosts: rt.Objects{fx.Pod("etcd-node-1", "node-1").Annotate("kubernetes.io/config.source", "file")}},
		"terminating":                 {Objects: rt.Objects{db.Deleted(0)}},

		"pods cannot be read":         {Objects: rt.Objects{db}, Forbidden: state.Pods.Kind, Incomplete: true},
		"a Ready node does not say":   {Kubelets: map[string]state.Outcome{"node-1": state.Refused}, Incomplete: true},
		"kubelets may not be asked":   {Kubelets: map[string]state.Outcome{"node-1": state.Forbidden, "node-2": state.Forbidden}, Incomplete: true},
		"a virtual node is not asked": {Objects: rt.Objects{fx.Node("node-1").Label("type", "virtual-kubelet")}, Kubelets: map[string]state.Outcome{"node-1": state.Failed}},
	})
}

func TestASuccessorThatItsKubeletDoesNotListYet(t *testing.T) {
	rt.Run(t, Plugin(), map[string]rt.Case{"just started": {
		Objects: rt.Objects{db.RunningFor(0)}, Lost: rt.Objects{db}, Ghosts: rt.Objects{stray}, Rules: []string{duplicate.ID},
		Want: []string{"critical? identity.duplicate default/db-0"},
	}})
}
