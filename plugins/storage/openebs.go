package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from openebs/lvm-localpv (pkg/lvm, pkg/driver, pkg/mgmt). Those of cStor and Mayastor are as their issue reports quote them.

var openEBSCauses = []stuck.Cause{
	{
		ID: "openebs.not-shared", Stages: stuck.At(stuck.Mount), Text: `verifyMount: device already mounted at`,
		Says: "another pod on {node} has mounted the volume, and the volume is not shared",
		Fix: []stuck.Step{
			{Say: "Stop the other pod first; a Deployment needs strategy Recreate. The path in the error has that pod's UID."},
			{Say: "To let pods share the volume, set spec.shared to \"yes\" in its LVMVolume or ZFSVolume, and shared: \"yes\" in the StorageClass for new volumes."},
		},
	},
	{
		ID: "openebs.no-pool", Stages: stuck.At(stuck.Binding), Driver: `openebs`,
		Text: `no vg available to serve volume request|scheduler failed, (?:not able to select a node|node list is empty)|(?i:insufficient free space)|Not enough suitable pools available|Cannot find suitable storage pool`,
		Says: "OpenEBS finds no volume group or pool that fits the StorageClass and has enough free space",
		Fix: []stuck.Step{
			{Say: "Compare volgroup, vgpattern or poolname in the StorageClass with vgs or zpool list on the nodes. Add space, or limit allowedTopologies to the nodes that have the pool."},
			{Say: "With Mayastor, each replica needs an online DiskPool on a node of its own. Add pools, or lower repl in the StorageClass."},
		},
	},
	{
		ID: "openebs.replicas-offline", Stages: stuck.At(stuck.Mount), Text: `Replicas yet to connect to controller`,
		Says: "too few replicas of the OpenEBS volume have connected to its target",
		Fix: []stuck.Step{
			{Say: "More than half of the replicas must be healthy. Check that the pool or replica pods run, have their disks, and reach the volume's target pod:", Run: "kubectl get pods --namespace openebs --output wide"},
		},
	},
	{
		ID: "openebs.mounted-elsewhere", Stages: stuck.At(stuck.Mount), Driver: `openebs`, Certain: true, Text: `still mounted on node:? (?P<holder>[\w.-]*\w)`,
		Says: "OpenEBS has the volume recorded as mounted on {holder}",
		Fix: []stuck.Step{
			{Say: "Stop the pod that uses the volume on {holder}. Delete the volume's CStorVolumeAttachment for that node only if the machine is off, or you have checked that the volume is not mounted there."},
		},
	},
}
