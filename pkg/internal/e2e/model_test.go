package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAKindThatIsServedOnlyAtAnotherVersion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, testcluster.Borrow(t, testcluster.Options{}))
	w.Simulate(fx.Node("node-1"))
	// The group still has the version that we know, for another kind.
	w.define(fx.Reservation("10.1.0.4", "cache-0"))
	w.Create(fx.Pod("cache-0", "node-1"))
	w.run(0, "scan")

	moved := w.define(pool.With("apiVersion: whereabouts.cni.cncf.io/v2"))
	w.run(3, "scan").says("INCOMPLETE", "served at v2")

	w.Patch(moved, "spec: {allocations: {'5': {id: a, podref: default/gone}}}")
	w.run(1, "repair", "--yes").says("whereabouts.orphan", "upgrade kubectl safety")
	w.wroteNothing()
}

func TestAMigratingVMIsNoAllClearUnderAnOldRole(t *testing.T) {
	t.Parallel()
	w := startBare(t, testcluster.Options{})
	vm := w.define(fx.New("kubevirt.io/v1", "VirtualMachineInstance", "default/vm").With("status: {migrationState: {}}"))
	launcher := func(name, node string) fx.Object {
		return fx.Pod(name, node).IP("10.244.1.9").OwnedBy(vm).Label("kubevirt.io", "virt-launcher")
	}
	w.Create(launcher("source", "node-1"))
	w.Create(launcher("target", "node-2").Label("kubevirt.io/migrationJobUID", "move"))
	w.expect()

	upgraded := w.grant(w.createRoles(read(t, testdata(t, "first-roles.yaml")))...)
	upgraded.run(3, "scan").says("INCOMPLETE", "forbidden to list virtualmachineinstances")

	// Repairs that do not need that permission still work.
	w.plantLeak()
	upgraded.run(0, "repair", "--yes", "--allow-incomplete=kubevirt")
	// An eviction needs the dry run of its replacement, which that role lacks.
	w.plantFailedValidator()
	upgraded.run(1, "repair", "--yes").says("forbidden to create pods, which a dry run needs", "rbac --repair")
	w.run(0, "repair", "--yes")

	w.Patch(vm, "status: {migrationState: {completed: true, endTimestamp: %q}}", fx.Ago(time.Hour))
	w.expect("kubevirt.duplicate default/vm")
}

func TestASnapshotKeepsOnlyTheAttributesThatNameADisk(t *testing.T) {
	w := simulated(t)
	for _, share := range []string{"a", "b"} {
		w.Create(fx.Volume(share, "csi: {driver: smb.csi.k8s.io, volumeHandle: files, volumeAttributes: {source: //files/"+share+", password: hunter2}}"))
	}
	w.expect("volume.duplicate-pv smb.csi.k8s.io:files")
	if strings.Contains(gunzipped(t, w.path("snapshot.json.gz")), "hunter2") {
		t.Error("the snapshot holds a password")
	}
}
