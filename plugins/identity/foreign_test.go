package identity

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAKubeletOfAnotherCluster(t *testing.T) {
	ours, old := fx.Pod("web", "node-1"), fx.Pod("old", "node-1")
	theirs := rt.Objects{fx.Pod("team/web-x-default", "node-1"), fx.Pod("kube-system/proxy", "node-1")}
	virtual := fx.Node("node-1").Label("vcluster.loft.sh/managed-by", "team")
	const notice = "answer for another cluster"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"other namespaces":         {Objects: rt.Objects{ours}, Lost: rt.Objects{ours}, Ghosts: theirs, Gap: notice, Incomplete: true},
		"a virtual cluster's node": {Objects: rt.Objects{virtual}, Ghosts: theirs, Gap: notice, Incomplete: true},

		"stale, in our namespaces": {
			Objects: rt.Objects{ours}, Lost: rt.Objects{ours}, Ghosts: rt.Objects{old},
			Want: []string{"critical identity.ghost default/old", "critical identity.phantom default/web"},
		},
		"a deleted namespace's ghost": {Ghosts: theirs[:1], Want: []string{"critical identity.ghost team/web-x-default"}},
		"the same, beside our pod":    {Objects: rt.Objects{ours}, Ghosts: theirs[:1], Want: []string{"critical identity.ghost team/web-x-default"}},
	})
}
