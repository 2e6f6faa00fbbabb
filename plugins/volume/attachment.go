package volume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var attachmentInputs = inputs.With(check.Inputs{Lists: []*state.Kind{state.Attachments.Kind}, OnDemand: []*state.Kind{state.NodeLeases.Kind}})

var doubleAttach = &check.Rule{
	ID: "volume.double-attach", Severity: check.Critical, Title: "A ReadWriteOnce disk attached to two nodes",
	Explanation: "The disk is attached to two nodes, but only one node may use it. If a pod that uses the disk is scheduled to the other node, the disk is mounted a " +
		"second time, and Kubernetes does not prevent that.",
	Silent: "The rule does not report a disk that is only in the volumesInUse of two nodes, which happens whenever a disk moves between nodes. " +
		"It also skips a second VolumeAttachment that has not succeeded, or that its attacher has finished detaching.",
	Advice: "Find out which node has the disk mounted. Deleting a VolumeAttachment detaches the disk without checking for mounts. " +
		"Removing the finalizer of a VolumeAttachment skips the detach.",
	Repair: "The repair deletes the VolumeAttachment of a node that is Ready, renews its Lease, does not have the disk in use, and runs no pod that could be using the disk.",

	TwoLooks: true, Supersedes: []string{orphanMount.ID}, Inputs: attachmentInputs, Writes: []check.Right{{Kind: state.Attachments.Kind, Verbs: []string{"delete"}}},
	Check: func(p *check.Pass) {
		for d, at := range disk.Placements(p.View) {
			if !at.OnSeveralNodes() || !d.Exclusive() {
				continue
			}
			f := doubleAttachFinding(d, at)
			if onGone := onDeletedNodes(p.View, at); len(onGone) > 0 {
				f.Summary += " Node " + onGone[0].Spec.NodeName + " no longer exists."
				f.Advice = goneNodeAdvice(p, onGone...)
			}
			switch d.Class(p.View) {
			case disk.Block:
				p.Report(f)
			case disk.Unknown:
				f.Severity, f.Evidence = check.Warning, append(f.Evidence, unknownClass(d))
				p.Report(f)
			}
		}
	},
}

func doubleAttachFinding(d *disk.Disk, at *disk.Placement) check.Finding {
	f := d.Finding()
	f.Nodes = at.Nodes()
	f.Summary = "The disk is attached to " + strings.Join(f.Nodes, " and ") + " at the same time."
	for _, attachment := range at.Attachments {
		f.Objects = append(f.Objects, state.Attachments.Ref(attachment))
		f.Evidence = append(f.Evidence, fmt.Sprintf("VolumeAttachment %s, created at %s, "+
			"shows that the disk is attached to %s.", attachment.Name, attachment.Created, attachment.Spec.NodeName))
	}
	for _, node := range at.ListedBy {
		f.Evidence = append(f.Evidence, node+" lists the disk in volumesAttached.")
	}
	for _, node := range f.Nodes {
		f.Holders = append(f.Holders, check.Holder{Node: node, State: "attached"})
	}
	f.Objects = append(f.Objects, d.Claims()...)
	if len(at.AttachedNodes()) > 1 {
		f.Plan = func(p *check.Pass) *check.Repair { return detachSurplus(p, d, at) }
	}
	return f
}

func detachSurplus(p *check.Pass, d *disk.Disk, at *disk.Placement) *check.Repair {
	repair := &check.Repair{Title: "Detach " + d.Name() + " from the node that does not use it"}
	var reasons []string
	for _, attachment := range at.Attachments {
		if err := surplus(p.View, d, attachment.Spec.NodeName); err != nil {
			reasons = append(reasons, err.Error())
		} else if attachment.Terminating() {
			reasons = append(reasons, "the disk is already being detached from "+attachment.Spec.NodeName)
		} else if len(repair.Steps) < len(at.Attachments)-1 {
			repair.Steps = append(repair.Steps, detach(d, attachment))
		}
	}
	if onGone := onDeletedNodes(p.View, at); len(repair.Steps) == 0 && len(onGone) > 0 {
		blocked := check.Blocked("node "+onGone[0].Spec.NodeName+" no longer exists, and its machine may still have the disk mounted",
			"check in your cloud or hardware console that the machine is powered off or deleted, and then delete the VolumeAttachment")
		blocked.Block.Command = p.Kubectl("delete", "volumeattachment", onGone[0].Name).Command
		return blocked
	}
	if len(repair.Steps) == 0 {
		return check.Blocked("neither VolumeAttachment can be deleted safely: "+strings.Join(reasons, "; "), "stop the pod on one node, or bring that node back; then run repair again")
	}
	return repair
}

// surplus says, from fresh reads, why a disk may not be detached from a node.
func surplus(v *state.View, d *disk.Disk, name string) error {
	record, _ := state.Nodes.Get(v, "", name)
	pods, whole := state.Pods.Select(v, state.OnNode(name))
	_, _ = state.NodeLeases.Get(v, state.NodeLeases.Only, name)
	switch {
	case !whole || !state.Claims.Whole(v) || !state.Volumes.Whole(v):
		return check.ErrUnknown
	case record == nil:
		return fmt.Errorf("node %s no longer exists, so its mounts cannot be checked", name)
	case !record.Ready() || !node.RenewsLease(v, name):
		return fmt.Errorf("node %s is not Ready or does not renew its Lease, so its mounts cannot be checked", name)
	case slices.ContainsFunc(record.Status.VolumesInUse, d.HasAttachName):
		return fmt.Errorf("node %s has the disk in use", name)
	}
	index := disk.All(v)
	for _, pod := range pods {
		for _, u := range index.UsesOf(v, pod) {
			if used := index.DiskOf(u.Source); used != nil && used.Name() == d.Name() && !pod.Finished() {
				return fmt.Errorf("pod %s on %s uses the disk", pod.Key(), name)
			}
		}
	}
	return nil
}

func detach(d *disk.Disk, attachment *state.Attachment) check.Step {
	release := &check.Release{Node: attachment.Spec.NodeName}
	for _, claim := range d.Claims() {
		release.Claims = append(release.Claims, claim.Key())
	}
	return check.Step{
		Action: check.Delete, Target: state.Attachments.Ref(attachment), Effect: check.Releases(*release),
		Why: "No pod on " + attachment.Spec.NodeName + " uses the disk.", Risk: "The disk is detached without a check for mounts that were made outside Kubernetes.",
		Prepare: func(v *state.View) (*check.Write, error) {
			current, presence := state.Attachments.Get(v, "", attachment.Name)
			if err := surplus(v, d, attachment.Spec.NodeName); err != nil || presence != state.Present || current.UID != attachment.UID || current.Terminating() {
				return nil, err
			}
			return &check.Write{Version: current.ResourceVersion, Replaces: check.JSON(current)}, nil
		},
		Done: func(v *state.View) error {
			if current, presence := state.Attachments.Get(v, "", attachment.Name); presence == state.Unknown || presence == state.Present && current.UID == attachment.UID {
				return fmt.Errorf("the disk is still attached to %s", attachment.Spec.NodeName)
			}
			return nil
		},
	}
}
