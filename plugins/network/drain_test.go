package network

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAPodKeepsItsIPUntilItIsGone(t *testing.T) {
	anchor := fx.Pod("anchor", "node-2").IP("10.1.0.2")
	pool := fx.Pool("10.1.0.0/24").Allocating(2, "anchor")
	web := fx.Pod("web-0", "node-1")
	under := func(kind string, pod fx.Object, more ...fx.Object) rt.Objects {
		owner := fx.Workload(kind, "web", 1, web)
		return append(rt.Objects{anchor, owner, pod.OwnedBy(owner)}, more...)
	}
	unrecorded := web.IP("10.1.0.3")
	leaving := fx.Pod("leaving", "node-2").IP("10.1.0.3").Deleted(0)
	recorded := pool.Allocating(4, "web-0")
	drain := []string{"node-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its own replacement": {
			Objects: under("ReplicaSet", unrecorded, pool), Drain: drain,
			Want: []string{"critical network.duplicate-ip default/web-0"}, Says: "keeps until it has terminated",
		},
		"a Terminating pod": {
			Objects: under("ReplicaSet", web.IP("10.1.0.4"), recorded, leaving), Drain: drain,
			Want: []string{"critical network.duplicate-ip default/leaving"},
		},

		"a replacement that waits": {Objects: under("StatefulSet", unrecorded, pool), Drain: drain},
		"a pod that has stopped":   {Objects: under("ReplicaSet", web.IP("10.1.0.4"), recorded, leaving.Finished(0)), Drain: drain},
	})
}
