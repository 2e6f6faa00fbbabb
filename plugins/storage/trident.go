package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from NetApp/trident (core/orchestrator_core.go, utils/iscsi, utils/mount).

var tridentCauses = []stuck.Cause{
	{
		ID: "trident.tracking-file-missing", Stages: stuck.At(stuck.Mount), Certain: true, Text: `open /var/lib/trident/tracking/\S+: no such file`,
		Says: "Trident on {node} has lost its tracking file for the volume, as can happen in an upgrade",
		Fix:  []stuck.Step{{Say: "Stop every pod on {node} that uses the volume, so that it is staged again, or move them to another node. Then upgrade Trident."}},
	},
	{
		ID: "trident.multipath", Stages: stuck.At(stuck.Mount), Driver: `trident`,
		Text: `multipathd is not running|unsupported find_multipaths|multipath device not found when it is expected|no multipath device found`,
		Says: "multipathd on {node} is not running, or is not set up as Trident needs",
		Fix: []stuck.Step{
			{Say: "On every node, install the multipath tools, set find_multipaths no in /etc/multipath.conf, and enable and restart multipathd. Check that NetApp's devices are not blacklisted:", Run: "multipathd show config"},
		},
	},
	{
		ID: "trident.node-unknown", Stages: stuck.At(stuck.Attach), Driver: `trident`, Text: `NotFound desc = node \S+ was not found`,
		Says: "Trident's pod on {node} has not registered with Trident's controller",
		Fix: []stuck.Step{
			{Say: "Read the log of Trident's pod on {node}. The pod must be able to reach the Service trident-csi through the cluster's network and DNS. When the Service is reachable, restart that pod, and check that the node is listed:", Run: "tridentctl get node --namespace trident"},
		},
	},
	{
		ID: "trident.nfs-mount", Stages: stuck.At(stuck.Mount), Driver: `trident`, Vague: true, Text: `error mounting NFS volume (?P<export>\S+) on mountpoint`,
		Says: "node {node} has no NFS client, is not allowed by the export policy, or cannot reach the data LIF",
		Fix: []stuck.Step{
			{Say: "Trident may hide the reason. To see the reason, mount {export} manually on {node}, read-only, on an empty directory."},
			{Say: "Install nfs-common or nfs-utils. Allow the nodes' IPs in the export policies of the volume and of the SVM's root volume, and check that the SVM has this NFS version enabled."},
		},
	},
	{
		ID: "trident.no-backend", Stages: stuck.At(stuck.Binding), Driver: `trident`, Certain: true, Text: `no available backends for storage class`,
		Says: "no Trident backend is online and fits the StorageClass",
		Fix: []stuck.Step{
			{Say: "Check that a backend is online. Then compare backendType, selector and storagePools of the StorageClass with that backend:", Run: "tridentctl get backend --namespace trident"},
			{Say: "An ONTAP backend offers only the aggregates that are assigned to its SVM."},
		},
	},
}
