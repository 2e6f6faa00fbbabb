package volume

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var rwopShared = &check.Rule{
	ID: "volume.rwop-shared", Severity: check.Critical, Title: "A ReadWriteOncePod volume in use by several pods",
	Explanation: "Only the scheduler enforces ReadWriteOncePod across nodes. A pod with a preset nodeName bypasses that check. " +
		"The check also fails if the pod that uses the volume is force-deleted.",
	Silent: "The rule does not report a replacement pod that is still Pending.",
	Advice: "Stop all pods but one, take a snapshot of the disk, and then check its data.",
	Repair: keepRepair,

	TwoLooks: true, Supersedes: []string{doubleMount.ID, doubleAttach.ID, unenforcedRWO.ID, sameNodeWriters.ID},
	Inputs: writerInputs, Writes: keepRights(),
	Check: func(p *check.Pass) {
		for d, users := range disk.Shared(p.View) {
			if !slices.ContainsFunc(users, func(w disk.User) bool {
				return w.Claim != nil && slices.Contains(slices.Concat(w.Claim.Spec.AccessModes, w.Source.Modes), readWriteOncePod)
			}) {
				continue
			}
			f := d.SharedFinding(users)
			f.Harm = check.TwoWriters
			f.Summary = fmt.Sprintf("The volume is ReadWriteOncePod, but %d pods are using it on %s.", len(users), strings.Join(f.Nodes, " and "))
			if len(disk.Certain(users)) < 2 {
				f.Confidence = check.Suspected
			}
			offerKeep(p, &f, d, users, func(disk.User, disk.User) bool { return true })
			p.Report(f)
		}
	},
}

var sameNodeWriters = &check.Rule{
	ID: "volume.same-node-writers", Severity: check.Info, Title: "Several pods that write to one ReadWriteOnce volume on one node",
	Explanation: "ReadWriteOnce means one node, not one pod. The filesystem supports several pods on one node, but a database does not support two processes on the same files.",
	Silent:      "The rule does not report a volume that one pod writes to and other pods only read.",
	Advice:      "If only one pod should use the volume, use ReadWriteOncePod.",

	OptIn: true, TwoLooks: true, Inputs: writerInputs,
	Check: func(p *check.Pass) {
		for d, users := range disk.Shared(p.View) {
			if users = disk.Writing(users); d.Exclusive() && len(users) > 1 && len(disk.Nodes(users)) == 1 {
				f := d.SharedFinding(users)
				f.Summary = fmt.Sprintf("%d pods on %s write to the volume.", len(users), f.Nodes[0])
				p.Report(f)
			}
		}
	},
}

var unenforcedRWO = &check.Rule{
	ID: ruleid.UnenforcedRWO, Severity: check.Info, Title: "A block disk that nothing restricts to one node",
	Explanation: "Kubernetes enforces ReadWriteOnce only when it attaches a volume, and only if the PV has no multi-node access mode. " +
		"ReadWriteOnce is therefore not enforced for a driver with attachRequired: false, for a PV that is also ReadOnlyMany, or for inline iSCSI, FC and RBD volumes. " +
		"The finding is a warning when pods on two nodes write to the disk.",
	Silent: "The rule does not report drivers without a CSIDriver object, PVs that are restricted to one node, shared filesystems, or ReadWriteMany volumes.",
	Advice: "Use a driver with an attacher, and a PV whose only access mode is ReadWriteOnce. Until then, make sure that only one pod can ever use the disk.",

	Origins: []check.Origin{check.FromCluster, check.FromManifest},
	Inputs:  writerInputs.With(workloadInputs).With(check.Inputs{Lists: []*state.Kind{state.CSIDrivers.Kind}}),
	Check: func(p *check.Pass) {
		proposedUnenforced(p)
		if p.Offline() {
			return
		}
		for d, users := range disk.Shared(p.View) {
			users = disk.Writing(users)
			if d.Class(p.View) == disk.Block && !d.Exclusive() && len(disk.Nodes(disk.Certain(users))) > 1 && !slices.ContainsFunc(d.Sources, (*disk.Source).ManyWriters) {
				f := d.SharedFinding(users)
				f.Severity, f.Summary = check.Warning, fmt.Sprintf("Pods on %s write to the disk, "+
					"and nothing shows that the disk supports more than one writer.", strings.Join(f.Nodes, " and "))
				p.Report(f)
			}
		}
		for _, d := range disk.All(p.View).Disks {
			if source := d.Sources[0]; source.Restraint(p.View) == disk.AttachSkipped && guardable(p.View, source) {
				p.Report(unenforcedFinding(d.Finding(), "CSIDriver "+source.Driver+" has attachRequired: false."))
			}
		}
	},
}

var manyNodeFilesystem = &check.Rule{
	ID: "volume.many-node-filesystem", Severity: check.Warning, Title: "A filesystem such as ext4 that is offered to many nodes",
	Explanation: "ReadWriteMany lets Kubernetes attach a block disk to several nodes at the same time. " +
		"Only one node at a time can safely mount ext4 or xfs, so the second mount corrupts the filesystem.",
	Silent: "The rule does not report file shares, cluster filesystems, volumeMode: Block, read-only volumes, volumes that are restricted to one node, or drivers " +
		"that are not known to provide block disks.",
	Advice: "Make the PV ReadWriteOnce. To share the data, use a file share, or use volumeMode: Block with an application that coordinates its writes.",

	Origins: []check.Origin{check.FromManifest},
	Check: func(p *check.Pass) {
		for _, pv := range check.Proposed(p, state.Volumes) {
			source := disk.Describe(p.View, pv)
			// A block driver formats a disk as ext4 unless it is told otherwise.
			formatted := source.LocalFilesystem() || source.FSType == "" && !source.Raw
			if source.ManyWriters() && formatted && source.Node == "" && !source.ReadOnly && source.Class(p.View) == disk.Block {
				p.Report(check.Finding{
					Subject: pv.Name, Origin: check.FromManifest, Objects: []state.Ref{state.Volumes.Ref(pv)}, Location: pv.Source(),
					Summary:  fmt.Sprintf("The PV is ReadWriteMany, and a mount on a second node would corrupt its %s.", cmp.Or(source.FSType, "filesystem")),
					Evidence: []string{fmt.Sprintf("%s is a block disk, and its volumeMode is Filesystem.", source.Name)},
				})
			}
		}
	},
}

// guardable reports a writable block device that an attach step could keep to one node.
func guardable(v *state.View, source *disk.Source) bool {
	return source.AttachName != "" && source.Node == "" && !source.ReadOnly && source.Class(v) == disk.Block
}

func unenforcedFinding(f check.Finding, evidence string) check.Finding {
	f.Summary, f.Evidence = "Nothing would stop two nodes from mounting the disk.", []string{evidence}
	return f
}

func proposedUnenforced(p *check.Pass) {
	drivers := check.Proposed(p, state.CSIDrivers)
	for _, pv := range check.Proposed(p, state.Volumes) {
		source := disk.Describe(p.View, pv)
		if !guardable(p.View, source) || source.ManyWriters() {
			continue
		}
		skipsAttach := !p.Offline() && source.Restraint(p.View) == disk.AttachSkipped
		if i := slices.IndexFunc(drivers, func(driver *state.CSIDriver) bool { return driver.Name == source.Driver }); i >= 0 {
			skipsAttach = disk.SkipsAttach(drivers[i])
		}
		f := check.Finding{Subject: source.Name, Origin: check.FromManifest, Objects: []state.Ref{state.Volumes.Ref(pv)}, Location: pv.Source()}
		if source.Exclusive() && skipsAttach {
			p.Report(unenforcedFinding(f, "CSIDriver "+source.Driver+" has attachRequired: false."))
		} else if !source.Exclusive() && slices.Contains(pv.Spec.AccessModes, readWriteOnce) {
			p.Report(unenforcedFinding(f, "The PV is also ReadOnlyMany, which turns off the ReadWriteOnce check even for pods that write."))
		}
	}
	for _, w := range forecast.Workloads(p) {
		for _, volume := range w.Volumes() {
			use := disk.Use{Pod: w.Pod, Volume: volume}
			if use.Source = disk.DescribeInline(p.View, use.Volume); use.Source != nil && !use.Source.Exclusive() && use.Writes() {
				f := unenforcedFinding(workloadFinding(w, use.Source.Name), w.Ref.String()+" uses the disk as an inline volume, which has no access modes.")
				if !w.OnOneNode(p) && w.Concurrency(p) != "" {
					f.Severity = check.Warning
				}
				p.Report(f)
			}
		}
	}
}
