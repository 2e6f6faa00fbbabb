package volume

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// attachLimit is a default grace period and 8 minutes: beyond a hand-over, and beyond a forced detach.
const attachLimit = 8*time.Minute + 30*time.Second

var stuckAttachment = &check.Rule{
	ID: "volume.stuck-attachment", Severity: check.Warning, Title: "A VolumeAttachment that is stuck attaching or detaching",
	Explanation: "The VolumeAttachment has been attaching or detaching for over 8 minutes, or its node or PV no longer exists. The disk may still be attached. " +
		"A VolumeAttachment of a deleted Node is reported immediately. For the first 8 minutes that finding is only info, unless a pod is waiting for the disk.",
	Silent: "The rule does not report recent VolumeAttachments, or errors that have been resolved.",
	Advice: "Check the disk in your storage console, and read the attacher's log. Do not remove the finalizer: Kubernetes would treat the disk as detached and " +
		"attach it to another node.",

	TwoLooks: true, Inputs: attachmentInputs.With(stuck.Inputs()),
	Check: func(p *check.Pass) {
		for _, attachment := range state.Attachments.All(p.View) {
			if why, since := stuckBecause(p, attachment); why != "" {
				p.Report(stuckAttachmentFinding(p, attachment, why, since))
			}
		}
	},
}

// stuckBecause returns "" for an attachment that is not stuck. The time is 0 where nothing records it.
func stuckBecause(p *check.Pass, attachment *state.Attachment) (string, state.Time) {
	volume := attachment.Spec.Source.VolumeName
	switch {
	case attachment.Terminating() && p.Now().Sub(attachment.Deleted()) > attachLimit:
		return "has been detaching since " + attachment.Deleted().String(), attachment.Deleted()
	case attachment.Terminating():
		return "", 0
	case state.Nodes.Gone(p.View, "", attachment.Spec.NodeName):
		return "refers to a node that no longer exists", 0
	case p.Now().Sub(attachment.Created) < attachLimit:
		return "", 0
	case !attachment.Status.Attached:
		return "has been attaching since " + attachment.Created.String(), attachment.Created
	case volume != "" && state.Volumes.Gone(p.View, "", volume):
		return "refers to a PV that no longer exists, and cannot be detached without that PV", 0
	}
	return "", 0
}

func stuckAttachmentFinding(p *check.Pass, attachment *state.Attachment, why string, since state.Time) check.Finding {
	nodeName, w := attachment.Spec.NodeName, stuck.OfAttachment(p.View, attachment)
	f := check.Finding{
		Subject: attachment.Name, Objects: []state.Ref{state.Attachments.Ref(attachment)}, Nodes: []string{nodeName}, Since: since,
		Evidence: []string{"The VolumeAttachment " + why + "."},
		Fold:     check.Fold{Subject: "node " + nodeName, Summary: "VolumeAttachments of this node are stuck."},
	}
	volume := "PV " + attachment.Spec.Source.VolumeName
	var waiting []*state.Pod
	if claim := w.Claim; claim != nil {
		volume = "PVC " + claim.Key()
		f.Objects = append(f.Objects, state.Claims.Ref(claim))
		waiting = slices.DeleteFunc(slices.Clone(p.PodsUsing(claim.Namespace, claim.Name)), func(pod *state.Pod) bool { return !mounting(pod) })
	}
	if state.Nodes.Gone(p.View, "", nodeName) {
		f.Summary = fmt.Sprintf("%s is still attached to node %s, which no longer exists.", volume, nodeName)
		f.Fold.Summary, f.Advice = "volumes are still attached to this node, which no longer exists.", goneNodeAdvice(p, attachment)
		f.Evidence = append(f.Evidence, "Kubernetes detaches such a disk by force after 6 minutes, unless kube-controller-manager runs with --disable-force-detach-on-timeout.")
		for _, failure := range w.Errors {
			f.Evidence = append(f.Evidence, "The attacher reports: "+failure.Text)
		}
		if len(waiting) == 0 && node.DeletedWithin(p.View, nodeName, attachLimit) {
			f.Severity = check.Info
		}
	} else {
		diagnosis := stuck.Diagnose(p.View, withEventsOf(p.Quietly(), w, waiting))
		f.Summary = fmt.Sprintf("The attachment of %s to %s %s%s", volume, nodeName, why, diagnosis.Because())
		diagnosis.Explain(p.Settings, &f)
		if diagnosis.Cause != nil {
			f.Fold = check.Fold{Subject: "attachments (" + diagnosis.Cause.ID + ")", Summary: "VolumeAttachments are stuck, such as this one: " + f.Summary}
		}
	}
	for i, pod := range waiting {
		f.Objects = append(f.Objects, state.Pods.Ref(pod))
		f.Holders = append(f.Holders, check.Holder{Pod: pod.Key(), UID: pod.UID.String(), Node: pod.Spec.NodeName, State: "waiting"})
		explainsTheWait(&f, pod)
		if i == 0 {
			f.Summary += " Pod " + pod.Key() + " is waiting for the volume."
		}
	}
	return f
}

// withEventsOf returns the wait of a pod that waits for this very attachment, which has its events too, or else the attachment's own.
func withEventsOf(v *state.View, own *stuck.Wait, waiting []*state.Pod) *stuck.Wait {
	for _, pod := range waiting {
		if w := stuck.Of(v, pod); w != nil && w.Stage == stuck.Attach && w.Attachment == own.Attachment {
			return w
		}
	}
	return own
}

func onDeletedNodes(v *state.View, at *disk.Placement) []*state.Attachment {
	return slices.DeleteFunc(slices.Clone(at.Attachments), func(a *state.Attachment) bool { return !state.Nodes.Gone(v, "", a.Spec.NodeName) })
}

// goneNodeAdvice says how to detach disks from a deleted Node, which can be neither queried nor fenced.
func goneNodeAdvice(p *check.Pass, attachments ...*state.Attachment) []check.Advice {
	advice := []check.Advice{check.Say("Deleting a Node stops nothing on its machine. " +
		"Check in your cloud or hardware console that the machine is powered off or deleted."), check.Say("Then detach the disk:")}
	for _, attachment := range attachments {
		advice = append(advice, p.Kubectl("delete", "volumeattachment", attachment.Name, "--wait=false"))
	}
	return append(advice, check.Say("If the VolumeAttachment remains, read the attacher's log, and detach the disk in your storage console. "+
		"Remove the finalizer only after the console shows that the disk is detached."))
}
