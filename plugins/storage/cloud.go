package storage

import (
	"path"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// These problems are alike in every cloud. The texts are those of the EBS, Azure Disk, GCE PD, vSphere and Cinder
// CSI drivers (their controller and node servers), and the errors of the clouds' APIs that they pass on.
// Old versions of Kubernetes report a failed attach as FailedMount.

func anyOf(texts ...string) string { return strings.Join(texts, "|") }

var heldByAnotherMachine = anyOf(
	`is already being used by '(?P<machine>[^']+)'`,
	`already attached to node\((?P<machine>[^)]+)\)`,
	`(?:already|currently) attached to (?:VM|instance) \W*(?P<machine>[\w/.-]*\w)`,
	`attached to (?:a )?different instance \((?P<machine>[^)]+)\)`,
	`VolumeInUse(?:.*currently attached to (?:instance )?"(?P<machine>i-\w+)")?`,
	`The resource 'volume' is in use`,
	`Invalid volume: .*(?:status must be '?available.*in-use|already attached)`,
)

var cloudCauses = []stuck.Cause{
	{
		ID: "cloud.disk-not-shareable", Stages: stuck.At(stuck.Attach), Check: sharedByAccessMode, Text: heldByAnotherMachine,
		Says: "the PV has the access mode {mode}, but the cloud attaches this disk for writing to one machine only, and the disk is attached to {holder}",
		Fix: []stuck.Step{
			{Say: "Keep the pod that uses the disk running. If all pods only read, set readOnly: true on the PVC in the pod's volumes, and on the PV's source. The disk must then be detached once, so all pods that use it have to stop."},
			{Say: "If several pods must write, use a shared filesystem such as NFS, or give each pod its own PVC."},
		},
	},
	{
		ID: "cloud.attached-elsewhere", Stages: stuck.At(stuck.Attach, stuck.Mount), Check: attachedElsewhere, Text: heldByAnotherMachine,
		Says: "the cloud still has the disk attached to {holder}",
		Fix: []stuck.Step{
			{Say: "Check that the disk is not mounted on {holder}, and that no other PV or cluster uses the same disk."},
			{Say: "If a pod on that machine uses the disk, stop that pod or drain the node. Detach the disk in the cloud's console only when it is not mounted there, or the machine is off. Kubernetes then attaches the disk by itself."},
		},
	},
	{
		ID: "cloud.wrong-zone", Stages: stuck.At(stuck.Attach, stuck.Mount), Certain: true,
		Text: `InvalidVolume\.ZoneMismatch|not in the same (?:availability[ _])?zone|cannot be attached to the VM because it is not in zone`,
		Says: "the disk and {node} are in different zones",
		Fix: []stuck.Step{
			{Say: "Run the pod in the disk's zone, with a node affinity on topology.kubernetes.io/zone. A manually created PV needs that nodeAffinity itself. To move the data, restore a snapshot in the other zone, or on Azure to a ZRS disk."},
			{Say: "For new volumes, use a StorageClass with volumeBindingMode: WaitForFirstConsumer."},
		},
	},
	{
		ID: "cloud.attach-limit", Stages: stuck.At(stuck.Attach, stuck.Mount), Certain: true,
		Text: `(?i)Attachment ?limit ?exceeded|maximum number of (?:data )?disks|Exceeded limit 'maximum_persistent_disks'|could not find enough disk luns|reached its volume attachment limit`,
		Says: "node {node} has as many disks as its machine type allows",
		Fix: []stuck.Step{
			{Say: "Cordon the node and re-create the pod, so that it runs on another node. Or use a larger machine type:", Run: "kubectl cordon {node}"},
			{Say: "The scheduler uses the limit that the driver reports. Lower that limit if other devices use attachment slots, as network interfaces do on AWS. For this, the EBS driver has --reserved-volume-attachments."},
		},
	},
	{
		ID: "cloud.throttled", Stages: stuck.At(stuck.Binding, stuck.Attach), Text: `RequestLimitExceeded|TooManyRequests|rateLimitExceeded|azure cloud provider (?:throttled|rate limited)`,
		Says: "the cloud is throttling the driver's API calls",
		Fix:  []stuck.Step{{Say: "Find what else calls the API in this account, such as autoscalers and other clusters, and reduce those calls. The driver retries by itself. Re-creating pods adds more calls."}},
	},
	{
		ID: "cloud.disk-missing", Stages: stuck.At(stuck.Attach, stuck.Mount),
		Text: anyOf(
			`InvalidVolume\.NotFound`, `NotFound desc = Volume "[^"]*" not found`, `Could not find disk`, `GCE persistent disk not found`,
			`Microsoft\.Compute/disks/\S+ under resource group \S+ was not found`, `\[ControllerPublishVolume\] Volume \S+ not found`,
		),
		Says: "the disk that the PV names has been deleted, or is in another region, project or account",
		Fix: []stuck.Step{
			{Say: "Look for the disk in the cloud's console, and in its audit log. The PV has the disk's ID:", Run: showVolume.Run},
			{Say: "If the disk is gone, restore a snapshot or a backup to a new disk."}, replacePV,
		},
	},
	{
		ID: "cloud.machine-missing", Stages: stuck.At(stuck.Attach),
		Text: `InvalidInstanceID\.NotFound|NotFound desc = (?:\[ControllerPublishVolume\] )?Instance \S+ not found|Could not find instance|failed to get azure instance id|failed to find VirtualMachine for node|node wasn't found`,
		Says: "the driver cannot find the machine of {node} in the cloud",
		Fix: []stuck.Step{
			{Say: "Compare the node's providerID, and the nodeID in its CSINode, with the real machine. These IDs are out of date if the machine was replaced under the same name:", Run: "kubectl get node,csinode {node} --output yaml"},
			{Say: "If the IDs are right, check that the driver's credentials, region and project can see the machine, and restart the driver's controller."},
		},
	},
	{
		ID: "cloud.quota", Stages: stuck.At(stuck.Binding), Certain: true,
		Text: `QUOTA_EXCEEDED|Quota '\w+' exceeded|VolumeLimitExceeded|MaxIOPSLimitExceeded|VolumeSizeExceedsAvailableQuota|failed due to exceeded quota|exceeding approved .*quota`,
		Says: "the cloud account has reached a quota for disks",
		Fix:  []stuck.Step{{Say: "Request an increase of the quota that the error names, or use a smaller disk or another disk type. Released PVs and unattached disks count against the quota too."}},
	},
	{
		ID: "cloud.device-missing", Stages: stuck.At(stuck.Mount),
		Text: `Failed to find device path|(?i:unable to find device path)|failed to find disk (?:on|by) lun|Cannot find Lun for disk|Error when getting device path`,
		Says: "Kubernetes treats the disk as attached, but {node} has no device for it",
		Fix: []stuck.Step{
			{Say: "Check in the cloud's console where the disk is attached. On {node}, check whether the kernel has a device for the disk:", Run: "lsblk --output NAME,SIZE,SERIAL,MOUNTPOINT"},
			{Say: "If the device exists, its link in /dev/disk is missing: check the udev rules of the node's image, and run udevadm trigger."},
			{Say: "If the device does not exist, cordon {node} and re-create the pod, so that the disk is detached and attached again. Then drain and reboot the node."},
		},
	},
}

// attachedElsewhere gives the machine its name in Kubernetes, if it is a node of this cluster.
func attachedElsewhere(c *stuck.Case) stuck.Proof {
	machine := c.Value("machine")
	if machine == "" {
		c.Set("holder", "another machine")
		return stuck.Likely // It may also be this one.
	}
	holder := path.Base(machine)
	for node := range csiNodes.Each(c.View) {
		for _, driver := range node.Spec.Drivers {
			if path.Base(driver.NodeID) == path.Base(machine) {
				holder = node.Name
			}
		}
	}
	if holder == c.Node {
		return stuck.RuledOut
	}
	c.Set("holder", holder)
	return stuck.Proved
}

// sharedByAccessMode finds a disk that Kubernetes itself has attached to another node, because its PV allows several.
func sharedByAccessMode(c *stuck.Case) stuck.Proof {
	if c.Volume == nil || state.Exclusive(c.Volume.Spec.AccessModes) {
		return stuck.RuledOut
	}
	for _, attachment := range attachmentsByVolume(c.View)[c.Volume.Name] {
		staysAttached := attachment.Status.Attached && !attachment.Terminating()
		if attachment.Spec.NodeName != c.Node && staysAttached {
			c.Set("holder", attachment.Spec.NodeName)
			c.Set("mode", strings.Join(c.Volume.Spec.AccessModes, " and "))
			return stuck.Proved
		}
	}
	return stuck.RuledOut
}
