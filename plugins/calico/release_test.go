package calico

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

const poolIsFull = "failed to request IPv4 addresses: Assigned 0 out of 1 requested IPv4 addresses; No IPs available in pools"

func TestAnEntryOfAPodThatIsBoundElsewhere(t *testing.T) {
	warning, critical := []string{"warning " + leak}, []string{"critical " + leak}
	successor := fx.PendingPod("gone", "node-2").Reborn("successor")
	collector := fx.Installer("calico-kube-controllers", "node-2")
	fixed := func(pod fx.Object) fx.Object { return pod.Annotate(fixedIPsKey, `["`+leakedIP+`"]`) }
	dead := fx.Node("node-1").Readiness("Unknown", time.Hour)
	vm := gone
	vm.Handle = "k8s-pod-network.vmi.default.vm"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"it has no IP":            {Objects: leaking(successor), Want: warning, Steps: releases, Says: "on node node-2 with no IP"},
		"the pool is full":        {Objects: leaking(collector, successor, fx.Event(successor, "FailedCreatePodSandBox", poolIsFull)), Want: critical, Steps: releases},
		"it asks for that IP":     {Objects: leaking(collector, fixed(successor)), Want: critical, Steps: releases, Says: "requests this IP"},
		"another pod asks for it": {Objects: leaking(collector, fixed(fx.PendingPod("new", "node-1"))), Want: critical, Steps: releases},
		"it has finished":         {Objects: leaking(fx.Pod("gone", "node-2").Finished(time.Hour)), Want: warning, Steps: releases},

		"the old node is dead":       {Objects: leaking(successor, dead), Want: warning, Blocked: "--powered-off node-1"},
		"and is off":                 {Objects: leaking(successor, dead), Attest: rt.Attestations{PoweredOff: []string{"node-1"}}, Want: warning, Steps: releases},
		"the old node still runs it": {Objects: leaking(successor), Ghosts: rt.Objects{fx.Pod("gone", "node-1")}, Want: warning, Blocked: "still on node node-1"},

		"it is not scheduled":      {Objects: leaking(fx.PendingPod("gone", ""))},
		"its node has a long name": {Objects: leaking(successor, blockWith(fx.PodHolder("gone", "node-2.lan", "bbb")))},
		"the entry is its own":     {Objects: leaking(successor.Annotate(sandboxKey, "bbb").Annotate(addressesKey, leakedIP+"/32"))},
		"a VM keeps its IP":        {Objects: leaking(successor, blockWith(vm))},
	})
}

func TestAnOldNetworkStatus(t *testing.T) {
	const key, status = "k8s.v1.cni.cncf.io/network-status", `[{"name":"k8s-pod-network","default":true,"ips":["` + leakedIP + `"]}]`
	restarted := web.Annotate(key, status)
	rt.Run(t, Plugin(), map[string]rt.Case{
		"hides no leak": {Objects: leaking(restarted), Want: []string{"warning " + leak}, Steps: releases},

		"its IP is free":      {Objects: cluster(restarted)},
		"its IP is another's": {Objects: cluster(restarted, fx.Pod("new", "node-1").OnCalico("new", leakedIP), blockWith(fx.PodHolder("new", "node-1", "new")))},
		"it is newer than the status": {
			Objects: cluster(restarted.Annotate(sandboxKey, "new").Annotate(addressesKey, leakedIP), blockWith(fx.PodHolder("web", "node-1", "new"))),
		},
	})
}

func TestEmptiedBlocks(t *testing.T) {
	const name, leakThere = "10-245-0-8-29", "warning calico.orphan v4/10.245.0.8"
	unowned := func(holders ...fx.BlockHolder) fx.Object {
		b := fx.NewBlock("10.245.0.8/29", "").Assign(holders...)
		b.Affinity = ""
		return b.Object()
	}
	marked := unowned().With("spec: {deleted: true}")
	frees, deletes := []string{"patch IPAMBlock " + name}, []string{"delete IPAMBlock " + name}
	stays := []string{"warning calico.block-deleted " + name}
	waiting := fx.PendingPod("new", "node-1")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its last entry": {Objects: cluster(unowned(gone)), Want: []string{leakThere}, Steps: slices.Concat(frees, deletes), Writes: "/spec/deleted"},
		"but for Windows'": {
			Objects: cluster(unowned(gone, fx.BlockHolder{Handle: windowsHandle})), Want: []string{leakThere}, Steps: slices.Concat(frees, deletes), Writes: "/spec/deleted",
		},
		"a live pod keeps it": {
			Objects: cluster(unowned(gone, fx.PodHolder("app", "node-1", "ddd")), fx.Pod("app", "node-1").OnCalico("ddd", "10.245.0.9")), Want: []string{leakThere}, Steps: frees,
		},

		"it stays marked":    {Objects: cluster(marked), Want: stays, Steps: deletes},
		"in the v3 group":    {Objects: rt.Objects{marked.InCalicoV3()}, Want: stays, Steps: deletes},
		"it still has pods'": {Objects: cluster(unowned(gone).With("spec: {deleted: true}")), Want: stays, Blocked: "still has allocations"},
		"a pod waits": {
			Objects: rt.Objects{v4, marked, fx.Installer("calico-node", "node-1"), waiting, fx.Event(waiting, "FailedCreatePodSandBox", poolIsFull)}, Want: []string{"critical calico.block-deleted " + name}, Steps: deletes,
		},

		"empty, and not marked":   {Objects: cluster(unowned())},
		"claimed again meanwhile": {Objects: cluster(marked), Later: rt.Objects{fx.NewBlock("10.245.0.8/29", "node-2").Object().Reborn("new")}},
	})
}
