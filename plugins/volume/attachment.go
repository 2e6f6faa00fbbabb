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
	Explanation: "The next pod that lands on the other node mounts it a second time, and nothing objects.",
	Silent:      "A disk in two nodes' volumesInUse, as in every hand-over; a second attachment that has not succeeded; and one that its attacher has finished detaching.",
	Advice:      "Find out which node has it mounted. Deleting an attachment detaches with no check for mounts, and removing its finalizer skips the detach.",
	Repair:      "Deletes the attachment on a node that is Ready, renews its Lease, does not have the disk in use, and runs no pod that could be using it.",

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
	f.Summary = "The disk is attached to " + strings.Join(f.Nodes, " and ") + " at once."
	for _, attachment := range at.Attachments {
		f.Objects = append(f.Objects, state.Attachments.Ref(attachment))
		f.Evidence = append(f.Evidence, fmt.Sprintf("VolumeAttachment %s, created %s, says that it is attached to %s.", attachment.Name, attachment.Created, attachment.Spec.NodeName))
	}
	for _, node := range at.ListedBy {
		f.Evidence = append(f.Evidence, node+" lists it in volumesAttached.")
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
	repair := &check.Repair{Title: "Detach " + d.Name() + " where it is not used"}
	var reasons []string
	for _, attachment := range at.Attachments {
		if err := surplus(p.View, d, attachment.Spec.NodeName); err != nil {
			reasons = append(reasons, err.Error())
		} else if attachment.Terminating() {
			reasons = append(reasons, "it is already being detached from "+attachment.Spec.NodeName)
		} else if len(repair.Steps) < len(at.Attachments)-1 {
			repair.Steps = append(repair.Steps, detach(d, attachment))
		}
	}
	if onGone := onDeletedNodes(p.View, at); len(repair.Steps) == 0 && len(onGone) > 0 {
		blocked := check.Blocked("node "+onGone[0].Spec.NodeName+" no longer exists, and its machine may still have the disk mounted",
			"see in your cloud or hardware console that the machine is off or gone, and then delete its attachment")
		blocked.Block.Command = p.Kubectl("delete", "volumeattachment", onGone[0].Name).Command
		return blocked
	}
	if len(repair.Steps) == 0 {
		return check.Blocked("neither attachment is surplus: "+strings.Join(reasons, "; "), "stop the pod on one node, or bring that node back; then run repair again")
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
		return fmt.Errorf("node %s no longer exists, so it cannot say what it has mounted", name)
	case !record.Ready() || !node.RenewsLease(v, name):
		return fmt.Errorf("%s is not alive, so it cannot say what it has mounted", name)
	case slices.ContainsFunc(record.Status.VolumesInUse, d.HasAttachName):
		return fmt.Errorf("%s has it in use", name)
	}
	index := disk.All(v)
	for _, pod := range pods {
		for _, u := range index.UsesOf(v, pod) {
			if used := index.DiskOf(u.Source); used != nil && used.Name() == d.Name() && !pod.Finished() {
				return fmt.Errorf("pod %s on %s uses it", pod.Key(), name)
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
		Why: "nothing on " + attachment.Spec.NodeName + " uses the disk", Risk: "it is detached with no check for mounts made outside Kubernetes",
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
