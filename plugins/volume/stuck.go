package volume

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// attachLimit is a default grace period and 8 minutes: beyond a hand-over, and beyond a forced detach.
const attachLimit = 8*time.Minute + 30*time.Second

var stuckAttachment = &check.Rule{
	ID: "volume.stuck-attachment", Severity: check.Warning, Title: "An attachment that neither completes nor goes",
	Explanation: "It has been attaching or detaching for over 8 minutes, or its node or PV is gone. The disk may be attached all the same.",
	Silent:      "Young attachments, errors that have cleared, and a node that was removed a few minutes ago.",
	Advice:      "Look at the disk in your storage console, and at the attacher's log. Do not remove the finalizer: Kubernetes would take the disk for free and attach it elsewhere.",

	TwoLooks: true, Inputs: attachmentInputs.With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind}}),
	Check: func(p *check.Pass) {
		for _, attachment := range state.Attachments.All(p.View) {
			why := stuckBecause(p, attachment)
			if why == "" {
				continue
			}
			f := check.Finding{
				Subject: attachment.Name, Objects: []state.Ref{state.Attachments.Ref(attachment)}, Nodes: []string{attachment.Spec.NodeName}, Evidence: []string{"It " + why + "."},
				Summary: fmt.Sprintf("The attachment of %s to %s %s.", attachment.Spec.Source.VolumeName, attachment.Spec.NodeName, why),
				Fold:    check.Fold{Subject: "node " + attachment.Spec.NodeName, Summary: "attachments there are stuck."},
			}
			if state.Nodes.Gone(p.View, "", attachment.Spec.NodeName) {
				f.Summary = fmt.Sprintf("Volume %s is still attached to node %s, which no longer exists.", attachment.Spec.Source.VolumeName, attachment.Spec.NodeName)
				f.Fold.Summary, f.Advice = "volumes are still attached to this node, which no longer exists.", goneNodeAdvice(p, attachment)
			}
			if source := disk.All(p.View).Volume(attachment.Spec.Source.VolumeName); source != nil {
				f.Objects = append(f.Objects, (&disk.Disk{Sources: []*disk.Source{source}}).Claims()...)
			}
			for _, failure := range []*state.AttachError{attachment.Status.AttachError, attachment.Status.DetachError} {
				if failure != nil {
					f.Evidence = append(f.Evidence, "The attacher says: "+failure.Quote())
				}
			}
			p.Report(f)
		}
	},
}

func stuckBecause(p *check.Pass, attachment *state.Attachment) string {
	nodeName, volume := attachment.Spec.NodeName, attachment.Spec.Source.VolumeName
	switch {
	case attachment.Terminating() && p.Now().Sub(attachment.Deleted) > attachLimit:
		return "has been detaching since " + attachment.Deleted.String()
	case attachment.Terminating(), p.Now().Sub(attachment.Created) < attachLimit:
		return ""
	case !attachment.Status.Attached:
		return "has been attaching since " + attachment.Created.String()
	case state.Nodes.Gone(p.View, "", nodeName) && !node.DeletedWithin(p.View, nodeName, attachLimit):
		return "is to a node that no longer exists"
	case volume != "" && state.Volumes.Gone(p.View, "", volume):
		return "is of a PV that no longer exists, without which it cannot be detached"
	}
	return ""
}

func onDeletedNodes(v *state.View, at *disk.Placement) []*state.Attachment {
	return slices.DeleteFunc(slices.Clone(at.Attachments), func(a *state.Attachment) bool { return !state.Nodes.Gone(v, "", a.Spec.NodeName) })
}

// goneNodeAdvice is the way out for attachments on a deleted Node, which can be neither asked nor fenced.
func goneNodeAdvice(p *check.Pass, attachments ...*state.Attachment) []check.Advice {
	advice := []check.Advice{check.Say("Deleting a Node stops nothing on its machine. See in your cloud or hardware console that the machine is off or gone."), check.Say("Then have the disk detached:")}
	for _, attachment := range attachments {
		advice = append(advice, p.Kubectl("delete", "volumeattachment", attachment.Name, "--wait=false"))
	}
	return append(advice, check.Say("If the attachment stays, read the attacher's log, and detach the disk in your storage console. Remove its finalizer only once that shows the disk as detached."))
}
