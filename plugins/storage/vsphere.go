package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from kubernetes-sigs/vsphere-csi-driver (pkg/csi/service, pkg/common/cns-lib), with the faults of vCenter that it passes on, as its issue reports quote them.

var vsphereCauses = []stuck.Cause{
	{
		ID: "vsphere.disk-uuid-off", Stages: stuck.At(stuck.Mount), Text: `disk: \S+ not attached to node`,
		Says: "the VM of {node} lacks disk.EnableUUID, so the node cannot identify the disk",
		Fix: []stuck.Step{
			{Say: "On {node}, the disk must have a link that starts with wwn-0x:", Run: "ls -l /dev/disk/by-id"},
			{Say: "If the disk has no such link, drain the node, power the VM off, and set its advanced parameter disk.EnableUUID to TRUE. Set the parameter in the VM template too."},
			{Say: "If the parameter is set, check in vCenter whether the disk is really attached to this VM."},
		},
	},
	{
		ID: "vsphere.login-failed", Stages: stuck.At(stuck.Binding, stuck.Attach), Text: `Cannot complete login due to an incorrect user name or password|The session is not authenticated|ServerFaultCode: NotAuthenticated`,
		Says: "vCenter refuses the driver's credentials or its session",
		Fix:  []stuck.Step{{Say: "Check the user and password in the driver's Secret, usually vsphere-config-secret, and that the account is not locked. Write the user as user@domain. Then restart the driver's controller."}},
	},
	{
		ID: "vsphere.no-datastore", Stages: stuck.At(stuck.Binding), Text: `(?i)no shared datastores found|failed to get shared datastores|No compatible (?:shared )?datastores? found|is not accessible to all nodes`,
		Says: "the driver finds no datastore that fits the StorageClass and that every node's VM can reach",
		Fix: []stuck.Step{
			{Say: "Check that the hosts of all node VMs, including the control plane VMs, mount one datastore that fits the storage policy or datastoreurl, and that the driver's user has access to that datastore."},
			{Say: "Check that every Node has a providerID and still has a VM. Then restart the driver's controller, which caches the list of nodes."},
		},
	},
	{
		ID: "vsphere.attach-not-supported", Stages: stuck.At(stuck.Attach), Driver: `vsphere`, Text: `(?:vmodl\.fault|types)\.NotSupported|The operation is not supported on the object`,
		Says: "the hardware version of the VM of {node} is too old for these disks",
		Fix:  []stuck.Step{{Say: "Check that the VM has hardware version 15 or later, and a paravirtual SCSI controller. Drain the node and power the VM off before you upgrade it."}},
	},
	{
		ID: "vsphere.volume-unknown", Stages: stuck.At(stuck.Attach), Driver: `vsphere`, Text: `is not registered as (?:a )?CNS [vV]olume|Failed to retrieve datastore for vol|retrieveVStorageObject`,
		Says: "vCenter has lost track of the disk (for example, after a move to another datastore), or the disk was deleted with a VM",
		Fix: []stuck.Step{
			{Say: "Look for the disk in vCenter's Container Volumes, and in the fcd folder of the datastores. Do not delete PVC {pvc}."},
			{Say: "If the file exists, have vCenter reconcile the datastore's inventory, and restart the driver's controller. If the file is gone, restore a backup."},
		},
	},
	{
		ID: "vsphere.change-tracking", Stages: stuck.At(stuck.Attach), Driver: `vsphere`, Text: `VSLM task failed|AttachDisk:Fault cause: vim\.fault\.InvalidState|The operation is not allowed in the current state|CBT enabled`,
		Says: "changed block tracking is on for the disk, and off for the VM of {node}",
		Fix: []stuck.Step{
			{Say: "Backup programs turn changed block tracking on. Give all node VMs the same ctkEnabled setting. Drain each node before you change the setting."},
			{Say: "If the settings agree, look at the failed task in vCenter. The disk may still belong to a VM that was deleted, or to a VM snapshot. If all volumes fail, check whether the datastore is full."},
		},
	},
}
