package volume

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// trace gives a volume its disk, and the other ways in which that disk is named.
func trace(v *state.View, subject check.Subject) []check.Branch {
	if !state.Volumes.Is(subject.Object) {
		return nil
	}
	own := disk.All(v).Volume(subject.Object.Name)
	if own == nil {
		return nil
	}
	branch := check.Branch{Text: "Disk " + own.Name}
	for _, source := range disk.All(v).DiskOf(own).Sources {
		if source == own {
			continue
		}
		if source.Volume != nil {
			branch.Branches = append(branch.Branches, check.About(state.Volumes.Ref(source.Volume), "points to the same disk; "+
				"%s, policy %s", source.Volume.Status.Phase, policy(source.Volume)))
		}
		for _, u := range source.Uses {
			branch.Branches = append(branch.Branches, check.About(state.Pods.Ref(u.Pod), "uses the disk under another name; %s on %s", u.Pod.Status.Phase(), u.Pod.Spec.NodeName))
		}
	}
	return []check.Branch{branch}
}
