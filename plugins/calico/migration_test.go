package calico

import (
	"slices"
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestMigrationToV3(t *testing.T) {
	oldOpen, oldClosed := fx.CalicoCluster(true), fx.CalicoCluster(false)
	newOpen, newClosed := oldOpen.InCalicoV3(), oldClosed.InCalicoV3()
	// The old group has a leak, and lacks the entry of a pod that has started since.
	later := fx.Pod("later", "node-1").OwnedBy(owner).OnCalico("ccc", leakedIP)
	moved := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(leaking(later, v4.InCalicoV3(), blockWith(fx.PodHolder("later", "node-1", "ccc")).InCalicoV3()), objects)
	}
	copying := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(cluster(oldClosed, newClosed, fx.NewBlock("10.245.0.8/29", "node-2").Object().InCalicoV3()), objects)
	}
	info, critical := []string{"info calico.locked calico"}, []string{"critical calico.locked calico"}
	const keep = "Do not remove the lock"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"pending":       {Objects: leaking(oldOpen, fx.CalicoMigration("Pending")), Want: []string{"warning " + leak}, Steps: releases},
		"about to lock": {Objects: leaking(oldOpen, fx.CalicoMigration("Migrating")), Want: []string{"warning " + leak}, Blocked: "being migrated"},
		"copying":       {Objects: copying(fx.CalicoMigration("Migrating")), Want: info, Says: keep},
		"conflicts":     {Objects: copying(fx.CalicoMigration("WaitingForConflictResolution")), Want: critical, Says: keep},
		"failed":        {Objects: copying(fx.CalicoMigration("Failed")), Want: critical, Says: keep},
		"no pod is ended meanwhile": {
			Objects: copying(fx.CalicoMigration("Migrating"), later), Want: append(info, "critical calico.unrecorded v4/"+leakedIP), Blocked: "being migrated",
		},
		"both locked, and no migration": {Objects: copying(), Want: []string{"warning? calico.locked calico"}, Says: keep, Incomplete: true},

		"a leak in the new group": {
			Objects: cluster(oldClosed, newOpen, v4.InCalicoV3(), blockWith(gone).InCalicoV3()), Want: []string{"warning " + leak}, Steps: releases[:1],
		},
		"the new group is locked by hand": {
			Objects: moved(oldClosed, newClosed, fx.CalicoMigration("Complete")), Want: critical, Says: "CALICO_API_GROUP=projectcalico.org/v3",
		},
		"the aggregated server mirrors a lock": {Objects: cluster(oldClosed, newClosed, v4.InCalicoV3()), Want: critical, Says: "calicoctl datastore migrate unlock"},

		"converged":                      {Objects: moved(oldClosed, newOpen, fx.CalicoMigration("Converged"))},
		"complete":                       {Objects: moved(oldClosed, newOpen, fx.CalicoMigration("Complete"))},
		"the migration may not be read":  {Objects: moved(oldClosed, newOpen), Forbidden: migrations.Kind},
		"the old blocks may not be read": {Objects: moved(oldClosed, newOpen), Forbidden: oldGroup.blocks.Kind},
		"someone unlocked the old group": {Objects: moved(oldOpen, newOpen, fx.CalicoMigration("Complete"))},
		"the old CRDs are being deleted": {Objects: moved(newOpen)},
		"aborted, with copies left":      {Objects: cluster(oldOpen, v4.InCalicoV3(), blockWith(gone).InCalicoV3())},
		"Canal, which has no blocks":     {Objects: rt.Objects{web, oldClosed, newOpen}},

		"both unlocked, and no migration": {Objects: moved(oldOpen, newOpen), Gap: "which one is in use", Incomplete: true},
		"only the frozen blocks":          {Objects: leaking(later, oldClosed, fx.CalicoMigration("Complete")), Gap: "only the outdated IPAMBlocks", Incomplete: true},
		"the new blocks may not be read":  {Objects: moved(oldClosed, newOpen), Forbidden: newGroup.blocks.Kind, Gap: "forbidden", Incomplete: true},
		"the old lock may not be read":    {Objects: moved(oldClosed, newOpen), Forbidden: oldGroup.cluster.Kind, Gap: "forbidden", Incomplete: true},
	})
}

func TestMigrationFromCanal(t *testing.T) {
	canal := fx.NetworkDaemon("canal", "calico-node", "node-2")
	calicoNode := fx.NetworkDaemon("calico-node", "calico-node", "node-1")
	unrecorded := fx.Pod("app", "node-2").OwnedBy(owner).OnCalico("ddd", "10.245.0.9")
	claimed := fx.NewBlock("10.245.0.8/29", "node-2").Object()
	on := func(network string) fx.Object { return fx.Node("node-2").Label(nodeNetworkLabel, network) }
	migrating := func(objects ...fx.Object) rt.Objects {
		return slices.Concat(cluster(calicoNode, unrecorded, claimed), objects)
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its node has moved": {
			Objects: migrating(on("calico")), Want: []string{"critical calico.unrecorded v4/10.245.0.9"},
			Steps: []string{"create IPAMHandle k8s-pod-network.ddd", "patch IPAMBlock 10-245-0-8-29"},
		},
		"a leak while another node waits": {Objects: migrating(on("flannel"), canal, blockWith(gone)), Want: []string{"warning " + leak}, Steps: releases[:1]},

		"its node waits":               {Objects: migrating(on("flannel"), canal)},
		"its node has no label yet":    {Objects: migrating(canal)},
		"flannel is being removed":     {Objects: migrating(on("none").Label(nodeMovingLabel, "true"))},
		"Calico is starting there":     {Objects: migrating(on("calico").Label(nodeMovingLabel, "true"))},
		"plain Canal has stray blocks": {Objects: rt.Objects{owner, v4, canal, unrecorded, claimed, blockWith(gone)}},
	})
}
