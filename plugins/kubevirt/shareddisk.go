package kubevirt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var sharedDisk = &check.Rule{
	ID: "kubevirt.shared-disk", Severity: check.Critical, Title: "A virtual machine's disk that something else writes to",
	Explanation: "A guest assumes that nothing else writes to its disk. To allow migration, such disks are often ReadWriteMany, so Kubernetes also lets a second VM or " +
		"any pod use them. If the VirtualMachineInstance is not available to show how the disk is used, the finding is a suspected warning.",
	Silent: "The rule does not report the pods of one VM, disks that every VM marks as shareable, read-only disks, CD-ROMs or filesystem shares. " +
		"It also skips VMs that are all migrating, for example between namespaces.",
	Advice: "Stop the other VM or pod, take a snapshot of the disk, and then check the guest's filesystems. If the disk is meant to be shared, mark it as shareable in each VM.",

	TwoLooks: true, Supersedes: []string{ruleid.UnenforcedRWO}, Inputs: inputs,
	Check: func(p *check.Pass) {
		if !inUse(p) {
			return
		}
		for d, users := range disk.Shared(p.View) {
			users = disk.Writing(users)
			// On two nodes, an exclusive disk is volume.double-mount's.
			reported := d.Exclusive() && len(disk.Nodes(users)) > 1
			if !reported && disk.Holders(p.View, users) > 1 && slices.ContainsFunc(users, func(user disk.User) bool { return isGuest(p.View, user) }) {
				judgeSharing(p, d, users)
			}
		}
	},
}

func isGuest(v *state.View, user disk.User) bool {
	if user.Pod == nil || user.Claim == nil {
		return false
	}
	_, ok := machineOf(v, user.Pod)
	return ok
}

func judgeSharing(p *check.Pass, d *disk.Disk, users []disk.User) {
	if withheld(p, instances.Kind, migrations.Kind) {
		return
	}
	var writers []disk.User
	// alone counts the guests that expect to be the only writer; unseen, those of which we cannot tell.
	alone, unseen, migrating := 0, 0, 0
	for _, user := range users {
		if isGuest(p.View, user) {
			machine, _ := machineOf(p.View, user.Pod)
			switch vm := instances.Find(p.View, machine.Namespace, machine.Name); {
			case vm == nil:
				unseen++
			case vm.access(user.Claim.Name) == reads, vm.access(user.Claim.Name) == notADisk:
				continue
			case vm.access(user.Claim.Name) == writes:
				alone++
				if vm.migrating(p.View) {
					migrating++
				}
			}
		}
		writers = append(writers, user)
	}
	if disk.Holders(p.View, writers) < 2 || alone+unseen == 0 || migrating == len(writers) {
		return
	}
	f := d.SharedFinding(writers)
	f.Summary = fmt.Sprintf("The disk belongs to a virtual machine, and has %d writers on %s.", disk.Holders(p.View, writers), strings.Join(f.Nodes, " and "))
	if len(disk.Certain(writers)) < 2 {
		f.Confidence = check.Suspected
	}
	if alone == 0 {
		f.Severity, f.Confidence = check.Warning, check.Suspected
		f.Evidence = append(f.Evidence, "No VirtualMachineInstance was found, so it is not known whether the disk is marked as shareable.")
	} else {
		f.Harm = check.TwoWriters
	}
	p.Report(f)
}
