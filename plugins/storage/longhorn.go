package storage

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// The texts are from longhorn/longhorn-manager (csi, manager/volume.go, IsVolumeReady, controller/volume_attachment_controller.go).
// The knowledge base in longhorn/website (content/kb) has the older wordings, and what lies behind them.

const (
	longhornDriver  = `longhorn`
	notForWorkloads = `is not ready for workloads`
)

var showLonghornVolume = stuck.Step{Say: "Check the volume's state and conditions in Longhorn:", Run: "kubectl describe volumes.longhorn.io {pv} --namespace longhorn-system"}

var longhornCauses = []stuck.Cause{
	{
		ID: "longhorn.faulted", Stages: stuck.At(stuck.Attach, stuck.Mount), Driver: longhornDriver, Check: isFaulted,
		Says: "the Longhorn volume is faulted: every replica has failed",
		Fix: []stuck.Step{
			{Say: "Do not delete PVC {pvc} or any replica. The failed replicas still hold the data."},
			{Say: "Bring back the nodes and disks of the replicas, and free space on any disk that is full. Longhorn then salvages the volume by itself, if auto-salvage is on."},
			{Say: "Otherwise choose Salvage for the volume in Longhorn's UI, with the replica that failed last. If no replica can be used, restore a backup."},
		},
	},
	{
		ID: "longhorn.not-scheduled", Stages: stuck.At(stuck.Binding, stuck.Attach), Driver: longhornDriver,
		Text: `volume \S+ (?:not scheduled|cannot be scheduled)|un-schedulable replicas|insufficient storage|disks are unavailable`, Check: provedForLonghorn,
		Says: "Longhorn finds no disk for the volume's replicas",
		Fix: []stuck.Step{
			showLonghornVolume,
			{Say: "Add or free disk space, or lower the number of replicas to the number of nodes. Check that the disks allow scheduling, and have the tags that the volume asks for."},
		},
	},
	{
		ID: "longhorn.not-ready", Stages: stuck.At(stuck.Attach, stuck.Mount), Driver: longhornDriver, Text: notForWorkloads, Vague: true, Check: noteLonghornState,
		Says: "the Longhorn volume has no disk space for its replicas, is faulted, or is still detaching or being restored",
		Fix: []stuck.Step{
			showLonghornVolume,
			{Say: "If Scheduled is False, add or free disk space, or lower the number of replicas. If the volume is faulted, bring back the replicas' nodes, and salvage a replica. Let a restore or a clone finish."},
			{Say: "Do not delete PVC {pvc}."},
		},
	},
	{
		ID: "longhorn.attached-elsewhere", Stages: stuck.At(stuck.Attach), Driver: longhornDriver, Certain: true, Text: `currently attached to different node (?P<holder>[\w.-]*\w)`,
		Says: "Longhorn keeps the volume attached to {holder}",
		Fix: []stuck.Step{
			{Say: "Check what requests the attachment, under attachmentTickets:", Run: "kubectl get volumeattachments.longhorn.io {pv} --namespace longhorn-system --output yaml"},
			{Say: "A ticket of type longhorn-api is a manual attach: check that the volume is not mounted on {holder}, and detach it in Longhorn's UI. For a csi-attacher ticket, stop the pod on that node."},
		},
	},
	{
		ID: "longhorn.multipath", Stages: stuck.At(stuck.Mount), Driver: longhornDriver, Text: deviceBusy, Check: onlyFor("longhorn"),
		Says: "multipathd on {node} is using the Longhorn device",
		Fix: []stuck.Step{
			{Say: "On {node}, check whether a multipath device exists for the volume:", Run: "multipath -ll"},
			{Say: "If nothing on the nodes needs multipathd, disable it. Otherwise blacklist Longhorn's devices (vendor IET, product VIRTUAL-DISK) in /etc/multipath.conf on every node, and restart multipathd. Do not format the device."},
		},
	},
	{
		ID: "longhorn.node-not-ready", Stages: stuck.At(stuck.Attach), Driver: longhornDriver, Check: onlyFor("longhorn"),
		Text: `node \S+ is not ready, couldn't attach|node(?:\.longhorn\.io)? \S+ not found|engine image \S+ is not deployed`,
		Says: "Longhorn's manager or engine image is not running on {node}",
		Fix: []stuck.Step{
			{Say: "Every node that uses a volume needs a longhorn-manager, an engine-image and an instance-manager pod:", Run: "kubectl get pods --namespace longhorn-system --field-selector spec.nodeName={node}"},
			{Say: "If one of these pods is missing, give Longhorn tolerations for the node's taints, in its chart and in its taint-toleration setting. If the manager crashes, check that open-iscsi is installed."},
		},
	},
	{
		ID: "longhorn.share-not-ready", Stages: stuck.At(stuck.Mount), Driver: longhornDriver, Text: `share not yet available`,
		Says: "the share manager that serves this ReadWriteMany volume is not running",
		Fix:  []stuck.Step{{Say: "Find out why the share manager's pod is not running:", Run: "kubectl safety inspect pod/share-manager-{pv} --namespace longhorn-system"}},
	},
	{
		ID: "longhorn.attach-fails", Stages: stuck.At(stuck.Attach, stuck.Mount), Driver: longhornDriver, Vague: true, Check: noteLonghornState,
		Text: `volume \S+ failed to attach to node|hasn't been attached yet`,
		Says: "Longhorn cannot start the volume's engine on {node}",
		Fix: []stuck.Step{
			{Say: "On {node}, check that open-iscsi is installed, that iscsid runs, and that SELinux does not deny iscsiadm:", Run: "systemctl status iscsid"},
			{Say: "Then read the log of the instance-manager pod on that node. That pod must be able to reach the replicas on the other nodes."},
			showLonghornVolume,
		},
	},
}

// longhornVolumeOf returns nil for a volume of another driver, without asking for Longhorn's kind.
func longhornVolumeOf(c *stuck.Case) *longhornVolume {
	if c.Volume == nil || c.Volume.Spec.CSI == nil || !strings.Contains(c.Driver(), longhornDriver) {
		return nil
	}
	for volume := range longhornVolumes.Each(c.View) {
		if volume.Name == c.Volume.Spec.CSI.Handle {
			return volume
		}
	}
	return nil
}

// isFaulted trusts the Volume over an error, which may be from before a salvage.
func isFaulted(c *stuck.Case) stuck.Proof {
	faulted := slices.ContainsFunc(c.Errors, func(e stuck.Error) bool { return strings.Contains(e.Text, notForWorkloads+": volume is faulted") })
	if volume := longhornVolumeOf(c); volume != nil {
		faulted = volume.Status.Robustness == "faulted"
	}
	if faulted {
		return stuck.Proved
	}
	return stuck.RuledOut
}

func provedForLonghorn(c *stuck.Case) stuck.Proof {
	if strings.Contains(c.Driver(), longhornDriver) {
		return stuck.Proved
	}
	return stuck.RuledOut
}

func noteLonghornState(c *stuck.Case) stuck.Proof {
	if volume := longhornVolumeOf(c); volume != nil {
		c.Note("In Longhorn the volume's state is %s, and its robustness is %s.", volume.Status.State, volume.Status.Robustness)
	}
	return stuck.Likely
}
