package storage

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are from Kubernetes (pkg/controller/volume/attachdetach/reconciler, pkg/volume/csi) and kubernetes-csi/external-attacher (pkg/controller).

// multiAttach has the wording of Kubernetes 1.34, and that of 1.37.
const multiAttach = `Multi-Attach error for volume|Waiting for detach for volume`

var keepAttachment = stuck.Step{Say: "Do not delete the VolumeAttachment or remove its finalizer while the disk may be mounted. Two nodes could then write to the disk."}

var attachCauses = []stuck.Cause{
	{
		ID: "attach.held-by-unready-node", Stages: stuck.At(stuck.Attach), Text: multiAttach, Check: heldByUnreadyNode,
		Says: "the disk is still attached to node {holder}, which is not Ready or no longer exists",
		Fix: []stuck.Step{
			{Say: "Bring node {holder} back, or power the machine off. Only after you have confirmed that the machine is off, fence the node (add the out-of-service taint) to release its disks:", Run: "kubectl safety repair --powered-off {holder} --fence"},
			keepAttachment,
		},
	},
	{
		ID: "attach.used-by-other-pod", Stages: stuck.At(stuck.Attach), Text: multiAttach, Check: usedByOtherPod,
		Says: "pod {other} uses the disk on {holder}, and a ReadWriteOnce disk attaches to one node at a time",
		Fix: []stuck.Step{
			{Say: "If this is a rolling update, it will never finish, because the old pod stops only when the new pod is Ready. Set the Deployment's strategy to Recreate, and run one replica."},
			{Say: "If both pods must run, give each pod its own PVC with a StatefulSet, keep them on one node, or use ReadWriteMany storage."},
			keepAttachment,
		},
	},
	{
		ID: "attach.not-detached", Stages: stuck.At(stuck.Attach), Text: multiAttach, Check: notDetached,
		Says: "the disk has not been detached from {holder}",
		Fix: []stuck.Step{
			{Say: "Check which node PV {pv} is attached to, and whether the detach has an error:", Run: "kubectl get volumeattachments"},
			{Say: "If a pod on that node still uses the disk, stop that pod (a Deployment needs strategy Recreate). If no pod uses the disk, the unmount or the detach is failing. Read the kubelet's log on that node, and the driver's log:", Run: readPluginLog.Run},
			keepAttachment,
		},
	},
	{
		ID: "attach.pv-deleted", Stages: stuck.At(stuck.Attach), Certain: true, Text: `PersistentVolume "(?P<pv>[^"]+)" is marked for deletion`,
		Says: "PV {pv} is being deleted, and Kubernetes does not attach a PV that is being deleted",
		Fix: []stuck.Step{
			{Say: "The deletion cannot be undone, but the disk can be kept. First set the reclaim policy to Retain:", Run: `kubectl patch pv {pv} --patch {"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`},
			{Say: "Then save the PV's manifest, create a new PV and PVC for the same disk, and point the workload at that PVC."},
		},
	},
	{
		ID: "attach.detach-pending", Stages: stuck.At(stuck.Attach, stuck.Mount), Vague: true, Text: `volume attachment is being deleted`,
		Says: "an earlier detach of the disk from {node} has not finished",
		Fix: []stuck.Step{
			{Say: "Find out why the detach fails, and fix the cause in the storage system. The disk is attached again when the detach has finished:", Run: "kubectl describe volumeattachment {attachment}"},
			readPluginLog, keepAttachment,
		},
	},
}

// attachmentsByVolume holds the VolumeAttachments of each PV.
var attachmentsByVolume = state.Derive(func(v *state.View) map[string][]*state.Attachment {
	attachments := map[string][]*state.Attachment{}
	for attachment := range state.Attachments.Each(v) {
		volume := attachment.Spec.Source.VolumeName
		attachments[volume] = append(attachments[volume], attachment)
	}
	return attachments
})

// userElsewhere returns a running pod that has the PVC on another node, or nil.
func userElsewhere(c *stuck.Case) *state.Pod {
	if c.Claim == nil {
		return nil
	}
	for _, pod := range c.PodsUsing(c.Claim.Namespace, c.Claim.Name) {
		if pod.Spec.NodeName != c.Node && pod.Live() {
			return pod
		}
	}
	return nil
}

// holderOf returns the other node that has the disk, or "".
func holderOf(c *stuck.Case) string {
	if c.Volume != nil {
		for _, attachment := range attachmentsByVolume(c.View)[c.Volume.Name] {
			if attachment.Spec.NodeName != c.Node {
				return attachment.Spec.NodeName
			}
		}
	}
	if pod := userElsewhere(c); pod != nil {
		return pod.Spec.NodeName
	}
	return ""
}

// handedOver reports that the event is out of date: Kubernetes makes the VolumeAttachment only once the other node has let go.
func handedOver(c *stuck.Case) bool { return c.Attachment != nil && holderOf(c) == "" || overtaken(c) }

func heldByUnreadyNode(c *stuck.Case) stuck.Proof {
	holder := holderOf(c)
	if holder == "" || handedOver(c) {
		return stuck.RuledOut
	}
	c.Set("holder", holder)
	node := state.Nodes.Find(c.View, "", holder)
	if node != nil && !node.Ready() || node == nil && state.Nodes.Whole(c.View) {
		return stuck.Proved
	}
	return stuck.RuledOut
}

func usedByOtherPod(c *stuck.Case) stuck.Proof {
	other := userElsewhere(c)
	if other == nil || other.Terminating() || handedOver(c) {
		return stuck.RuledOut
	}
	c.Set("other", other.Name)
	c.Set("holder", other.Spec.NodeName)
	return stuck.Proved
}

func notDetached(c *stuck.Case) stuck.Proof {
	if handedOver(c) {
		return stuck.RuledOut
	}
	if other := userElsewhere(c); other != nil {
		c.Note("Pod %s still has the disk on %s.", other.Key(), other.Spec.NodeName)
	}
	c.Set("holder", holderOf(c))
	setDefault(c, "holder", "another node")
	return stuck.Likely
}
