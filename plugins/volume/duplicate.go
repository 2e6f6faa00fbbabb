package volume

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

var retainRights = []check.Right{{Kind: state.Volumes.Kind, Verbs: []string{"patch"}}}

var duplicatePV = &check.Rule{
	ID: "volume.duplicate-pv", Severity: check.Warning, Title: "Two PersistentVolumes that name one disk",
	Explanation: "The API accepts this. Two claims then share their data unawares, and releasing either under Delete erases the other's. " +
		"The reverse is reported too: two shares or LUNs under one volumeHandle, which Kubernetes takes for one volume.",
	Silent: "Unless a policy is Delete or Recycle: shared filesystems, volumes that are all ReadWriteMany or read-only, and a Released leftover. " +
		"Always: the same path or handle on different nodes, other LUNs, disjoint iSCSI portals and other Ceph clusters.",
	Advice: "Set Retain on all of them. Then move the workload to one, and delete the other PV.",
	Repair: "Sets Retain on all of them.",

	Origins: []check.Origin{check.FromCluster, check.FromManifest}, Inputs: inputs, Writes: retainRights,
	Check: func(p *check.Pass) {
		index := afterChange(p)
		reportSharedHandles(p, index)
		for _, d := range index.Disks {
			if volumes := d.Volumes(); len(volumes) > 1 && (slices.ContainsFunc(volumes, (*state.Volume).Destructive) || contested(p, d)) {
				p.Report(duplicateFinding(p, d))
			}
		}
	},
}

// afterChange is the disks as they would be with the manifests applied.
func afterChange(p *check.Pass) *disk.Index {
	// Manifests of one name become one volume. The one that can erase is judged.
	proposed := check.Proposed(p, state.Volumes)
	slices.SortStableFunc(proposed, func(a, b *state.Volume) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(policy(a), policy(b)))
	})
	proposed = slices.CompactFunc(proposed, func(a, b *state.Volume) bool { return a.Name == b.Name })
	switch {
	case p.Offline():
		return disk.Build(p.View, proposed, slices.Values([]*state.Pod{}))
	case len(proposed) == 0:
		return disk.All(p.View)
	}
	replaced := p.Change.Proposed.State
	kept := slices.DeleteFunc(state.Volumes.All(p.View), func(pv *state.Volume) bool { return replaced.Find(state.Volumes.Kind, "", pv.Name) != nil })
	return disk.Build(p.View, append(kept, proposed...), state.Pods.Each(p.View))
}

// contested reports two volumes that could each be given to a pod that expects to be alone.
func contested(p *check.Pass, d *disk.Disk) bool {
	available, alone := 0, false
	for _, source := range d.Sources {
		if source.Volume != nil && source.Volume.Status.Phase != "Released" && source.Volume.Status.Phase != "Failed" {
			available, alone = available+1, alone || source.Exclusive() && !source.ReadOnly
		}
	}
	return available > 1 && alone && d.Class(p.View) != disk.SharedFilesystem
}

func duplicateFinding(p *check.Pass, d *disk.Disk) check.Finding {
	f := volumesFinding(p, d)
	f.Summary = fmt.Sprintf("%d volumes name this disk, so their claims share its data.", len(d.Volumes()))
	repair := &check.Repair{Title: "Keep the data of " + d.Name()}
	for _, pv := range d.Volumes() {
		if pv.Destructive() {
			repair.Steps = append(repair.Steps, steps.Retain(pv, "releasing it would erase the other volume's data"))
		}
	}
	if len(repair.Steps) > 0 {
		f.Summary += " Releasing one erases it for all."
		if f.Origin != check.FromManifest {
			f.Plan = func(*check.Pass) *check.Repair { return repair }
		}
	}
	return f
}

// reportSharedHandles finds different disks that a kubelet mounts only once.
func reportSharedHandles(p *check.Pass, index *disk.Index) {
	type handle struct{ attachName, node string }
	byHandle := map[handle][]*disk.Disk{}
	for _, d := range index.Disks {
		for _, source := range d.Sources {
			key := handle{source.AttachName, source.Node}
			if known := byHandle[key]; source.Driver != "" && source.Volume != nil && (len(known) == 0 || known[len(known)-1] != d) {
				byHandle[key] = append(known, d)
			}
		}
	}
	for _, disks := range byHandle {
		if len(disks) < 2 {
			continue
		}
		all := &disk.Disk{}
		for _, d := range disks {
			all.Sources = append(all.Sources, d.Sources...)
		}
		f := volumesFinding(p, all)
		f.Summary = fmt.Sprintf("%d volumes have this volumeHandle and name different storage, so a pod can be given the wrong one.", len(all.Volumes()))
		f.Advice = []check.Advice{check.Say("Set Retain on all of them. Then create all but one again, each with a volumeHandle of its own.")}
		p.Report(f)
	}
}

func volumesFinding(p *check.Pass, d *disk.Disk) check.Finding {
	f := d.Finding()
	f.Objects = append(f.Objects, d.Claims()...)
	for _, pv := range d.Volumes() {
		evidence := fmt.Sprintf("Volume %s has reclaim policy %s", pv.Name, policy(pv))
		if claim := pv.Spec.ClaimRef; claim != nil {
			evidence += ", and is for claim " + state.Key(claim.Namespace, claim.Name)
		}
		f.Evidence = append(f.Evidence, evidence+".")
		if p.Change != nil && p.Change.Proposed.Find(state.Volumes.Kind, "", pv.Name) != nil {
			f.Origin, f.Location = check.FromManifest, pv.Source()
		}
	}
	return f
}

func policy(pv *state.Volume) string {
	if pv.Spec.ReclaimPolicy == "" {
		return "Retain"
	}
	return pv.Spec.ReclaimPolicy
}
