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
	ID: "volume.duplicate-pv", Severity: check.Warning, Title: "Two PVs that point to the same disk",
	Explanation: "The API server accepts two PVs for one disk. Their PVCs then share the same data, and releasing a PV with reclaim policy Delete also deletes the data " +
		"of the other PV. The rule reports the opposite case too: two shares or LUNs that have the same volumeHandle, which Kubernetes treats as one volume.",
	Silent: "The rule never reports the same path or volume handle on different nodes, different LUNs, iSCSI portals that do not overlap, or different Ceph clusters. " +
		"Unless a reclaim policy is Delete or Recycle, it also skips shared filesystems, PVs that are all ReadWriteMany or read-only, and a leftover Released PV.",
	Advice: "Set the reclaim policy of all these PVs to Retain. Then move the workload to one PV, and delete the other PV.",
	Repair: "The repair sets the reclaim policy of all these PVs to Retain.",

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
	f.Summary = fmt.Sprintf("%d PVs point to this disk, so their PVCs share the same data.", len(d.Volumes()))
	repair := &check.Repair{Title: "Keep the data of " + d.Name()}
	for _, pv := range d.Volumes() {
		if pv.Destructive() {
			repair.Steps = append(repair.Steps, steps.Retain(pv, "Releasing this PV would also delete the data of the other PV."))
		}
	}
	if len(repair.Steps) > 0 {
		f.Summary += " Releasing one PV can delete the data of all of them."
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
		f.Summary = fmt.Sprintf("%d PVs have this volumeHandle but point to different storage, so a pod can get the wrong storage.", len(all.Volumes()))
		f.Advice = []check.Advice{check.Say("Set the reclaim policy of all these PVs to Retain. Then re-create all but one of them, each with a unique volumeHandle.")}
		p.Report(f)
	}
}

func volumesFinding(p *check.Pass, d *disk.Disk) check.Finding {
	f := d.Finding()
	f.Objects = append(f.Objects, d.Claims()...)
	for _, pv := range d.Volumes() {
		evidence := fmt.Sprintf("PV %s has reclaim policy %s", pv.Name, policy(pv))
		if claim := pv.Spec.ClaimRef; claim != nil {
			evidence += ", and its claimRef names PVC " + state.Key(claim.Namespace, claim.Name)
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
