package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var sourceInUse = &check.Rule{
	ID: "volume.source-in-use", Severity: check.Critical, Title: "A disk that the old cluster still uses, or would delete",
	Explanation: "The two clusters do not know about each other. While the old cluster has the disk attached, the new cluster mounts it a second time. " +
		"Unless the old PV has reclaim policy Retain, cleaning up the old cluster deletes the data that the new cluster uses. This rule needs `--source-context`.",
	Silent: "The rule does not report disks that the old cluster does not refer to. If the old PV has reclaim policy Retain, it also skips shared filesystems and " +
		"disks that the old cluster no longer uses.",
	Advice: "In the old cluster, set the reclaim policy to Retain, stop the workload, and wait until the disk is detached. `--wait` repeats the check until then.",

	Origins: []check.Origin{check.FromManifest},
	Check: func(p *check.Pass) {
		if p.Change.Source == nil {
			p.Skip("no --source-context was given")
			return
		}
		old := p.Change.Source.View()
		for _, pv := range check.Proposed(p, state.Volumes) {
			judgeSource(p, old, disk.Describe(old, pv))
		}
		for _, gap := range old.Gaps() {
			gap.Text = "in the old cluster: " + gap.Text
			p.AddGap(gap)
		}
	},
}

func judgeSource(p *check.Pass, old *state.View, source *disk.Source) {
	f := check.Finding{
		Subject: source.Name, Origin: check.FromManifest, Location: source.Volume.Source(), Objects: []state.Ref{state.Volumes.Ref(source.Volume)},
		Details: map[string]string{"disk": source.Name}, Summary: "The old cluster will delete this disk and its data when the PVC in that cluster is deleted.",
	}
	d := disk.All(old).DiskOf(source)
	if source.Class(old) != disk.SharedFilesystem {
		f.Holders = oldHolders(old, source, d)
	}
	for _, holder := range f.Holders {
		f.Summary = "The old cluster still uses this disk, so both clusters would write to it."
		if holder.Pod != "" {
			f.Evidence = append(f.Evidence, fmt.Sprintf("In the old cluster, pod %s uses the disk on %s.", holder.Pod, holder.Node))
		} else {
			f.Evidence = append(f.Evidence, fmt.Sprintf("In the old cluster, the disk is attached to %s.", holder.Node))
		}
	}
	if d != nil {
		for _, pv := range d.Volumes() {
			if pv.Destructive() {
				f.Evidence = append(f.Evidence, fmt.Sprintf("In the old cluster, PV %s has reclaim policy %s.", pv.Name, policy(pv)))
			}
		}
	}
	if len(f.Evidence) > 0 {
		p.Report(f)
	}
}

// oldHolders also asks the nodes, which keep a disk whose PV has been deleted. d is nil then.
func oldHolders(old *state.View, source *disk.Source, d *disk.Disk) []check.Holder {
	var holders []check.Holder
	var nodes []string
	if at := disk.Placements(old)[d]; at != nil {
		nodes = at.Nodes()
	}
	if source.AttachName != "" {
		nodes = slices.Concat(nodes, disk.NodesHaving(old, source.AttachName))
	}
	for _, node := range slices.Compact(slices.Sorted(slices.Values(nodes))) {
		holders = append(holders, check.Holder{Node: node, State: "attached, old cluster"})
	}
	if d == nil {
		return holders
	}
	for _, u := range d.Uses() {
		if !u.Pod.Finished() && u.Pod.Spec.NodeName != "" {
			holders = append(holders, check.Holder{Pod: u.Pod.Key(), UID: u.Pod.UID.String(), Node: u.Pod.Spec.NodeName, State: "using, old cluster"})
		}
	}
	return holders
}
