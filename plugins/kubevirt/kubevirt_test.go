package kubevirt

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	data = fx.Claim("data", "pv-1")
	raw  = fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(data).With("spec: {accessModes: [ReadWriteMany], volumeMode: Block}")

	vm     = machine("vm", "disk: {}")
	source = launcherOf(vm, "a", "node-1")
	target = launcherOf(vm, "b", "node-2").Label(migrationLabel, "move")
)

// machine has one disk, on claim data.
func machine(name, guestDisk string) fx.Object {
	return fx.New("kubevirt.io/v1", "VirtualMachineInstance", "default/"+name).
		With("spec: {domain: {devices: {disks: [{name: root, %s}]}}, volumes: [{name: root, persistentVolumeClaim: {claimName: data}}]}", guestDisk)
}

func launcherOf(vm fx.Object, suffix, node string) fx.Object {
	return fx.Pod("virt-launcher-"+vm.Name()+"-"+suffix, node).Using("data").OwnedBy(vm).Label(roleLabel, "virt-launcher").Annotate(domainKey, vm.Name())
}

func with(objects ...fx.Object) rt.Objects { return append(rt.Objects{data, raw}, objects...) }

func migrated(vm fx.Object, ago time.Duration) fx.Object {
	return vm.With("status: {migrationState: {completed: true, endTimestamp: %q}}", fx.Ago(ago))
}

func TestDuplicate(t *testing.T) {
	want := []string{"critical kubevirt.duplicate default/vm"}
	move := fx.New("kubevirt.io/v1", "VirtualMachineInstanceMigration", "default/move").With("spec: {vmiName: vm}, status: {phase: Scheduling}")
	failed, failedTarget := move.With("status: {phase: Failed}"), target.Label(migrationLabel, move.UID())
	sidecarOnly := source.With("status: {containerStatuses: [{name: compute, state: {terminated: {exitCode: 0}}}, {name: hook, state: {running: {startedAt: %q}}}]}", fx.Ago(time.Hour))
	restarted := launcherOf(vm.Reborn("new"), "c", "node-2")
	hotplug := fx.Pod("hp-volume-x", "node-1").Using("data").Label(roleLabel, "hotplug-disk").OwnedBy(source)
	rt.Run(t, Plugin(), map[string]rt.Case{
		"restarted beside the old copy": {Objects: with(source, restarted), Want: want, Blocked: "status.nodeName", Harms: []string{"runs-twice kubevirt.duplicate"}},
		"the old copy is a ghost":       {Objects: with(restarted), Ghosts: rt.Objects{source}, Want: want, Says: "ghost"},
		"a migration ended long ago":    {Objects: with(migrated(vm, time.Hour), move.With("status: {phase: Succeeded}"), source, target), Want: want},
		"the next migration waits":      {Objects: with(migrated(vm, time.Hour), move.With("status: {phase: Pending}"), source, target), Want: want},
		"a third beside a migration":    {Objects: with(vm, move, source, target, launcherOf(vm, "c", "node-2")), Want: want},
		"a failed target lingers":       {Objects: with(vm, failed, source, failedTarget), Want: want},
		"Failed, and still running":     {Objects: with(source.With("status: {phase: Failed}"), restarted), Ghosts: rt.Objects{source}, Want: want},
		"on a dead node": {
			Objects: with(source, restarted, fx.Node("node-1").Readiness("Unknown", time.Hour)), Want: []string{"critical? kubevirt.duplicate default/vm"},
		},

		"one copy":                {Objects: with(vm, source)},
		"with a hotplug pod":      {Objects: with(vm, source, hotplug)},
		"migrating":               {Objects: with(vm.With("status: {migrationState: {}}"), source, target)},
		"about to migrate":        {Objects: with(migrated(vm, time.Hour), move, source, target)},
		"it has just failed":      {Objects: with(vm, failed, source, failedTarget.RunningFor(time.Minute))},
		"only a sidecar is left":  {Objects: with(migrated(vm, time.Hour), sidecarOnly, target)},
		"just migrated":           {Objects: with(migrated(vm, time.Minute), source, target)},
		"the source has finished": {Objects: with(migrated(vm, time.Hour), source.Finished(time.Hour), target)},
		"no instance to ask":      {Objects: with(source, target), Gap: "not checked for a migration", Incomplete: true},
		"the VMs may not be read": {Objects: with(vm, source, target), Forbidden: instances.Kind, Gap: "forbidden", Incomplete: true},
	})
}

func TestSharedDisk(t *testing.T) {
	want := []string{"critical kubevirt.shared-disk disk.csi.test:vol-1"}
	tool := fx.Pod("tool", "node-2").Using("data")
	silent := fx.Node("node-2").Readiness("Unknown", time.Hour).With("status: {volumesInUse: ['kubernetes.io/csi/disk.csi.test^vol-1']}")
	two := func(guestDisk, status string) rt.Objects {
		a, b := machine("a", guestDisk).With("status: {%s}", status), machine("b", guestDisk).With("status: {%s}", status)
		return with(a, b, launcherOf(a, "x", "node-1"), launcherOf(b, "x", "node-2"))
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"two VMs":                          {Objects: two("disk: {}", ""), Want: want, Harms: []string{"two-writers kubevirt.shared-disk"}},
		"a pod outside the VM":             {Objects: with(vm, source, tool), Want: want},
		"force-deleted from a silent node": {Objects: with(vm, source, silent), Want: []string{"critical? kubevirt.shared-disk disk.csi.test:vol-1"}, Says: "became unreachable"},
		"only one is shareable":            {Objects: append(two("shareable: true", ""), machine("b", "disk: {}")), Want: want},
		"no instance to ask":               {Objects: with(source, tool), Want: []string{"warning? kubevirt.shared-disk disk.csi.test:vol-1"}, Harms: []string{}},

		"shareable":               {Objects: two("shareable: true", "")},
		"read-only":               {Objects: two("disk: {readonly: true}", "")},
		"CD-ROM":                  {Objects: two("cdrom: {}", "")},
		"between namespaces":      {Objects: two("disk: {}", "migrationState: {}")},
		"a filesystem share":      {Objects: with(vm.With("spec: {domain: {devices: {disks: null, filesystems: [{name: root}]}}}"), source, tool)},
		"the pod only reads":      {Objects: with(vm, source, tool.Mounting("persistentVolumeClaim: {claimName: data, readOnly: true}"))},
		"the VMs may not be read": {Objects: with(vm, source, tool), Forbidden: instances.Kind, Gap: "forbidden", Incomplete: true},
	})
}
