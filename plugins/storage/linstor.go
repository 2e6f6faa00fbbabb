package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from piraeusdatastore/linstor-csi (pkg/client, pkg/driver), and from its issue reports for what LINSTOR itself says.

var linstorCauses = []stuck.Cause{
	{
		ID: "linstor.no-nodes", Stages: stuck.At(stuck.Binding), Driver: `linstor`, Certain: true, Text: `Not enough available nodes`,
		Says: "too few LINSTOR nodes are online and have free space in the storage pool",
		Fix: []stuck.Step{
			{Say: "Compare storagePool and placementCount of the StorageClass with the pools. Each replica needs its own node, with a satellite that is online and has DRBD loaded:", Run: "linstor storage-pool list"},
		},
	},
	{
		ID: "linstor.no-drbd", Stages: stuck.At(stuck.Binding, stuck.Attach), Driver: `linstor`, Certain: true,
		Text: `Satellite '(?P<satellite>[^']+)' does not support the following layers: \[[^\]]*DRBD`,
		Says: "the LINSTOR satellite on {satellite} cannot use DRBD",
		Fix: []stuck.Step{
			{Say: "On {satellite}, check which DRBD module is loaded. LINSTOR needs DRBD 9, and the kernel's own module is version 8.4:", Run: "cat /proc/drbd"},
			{Say: "Install and load the DRBD 9 module and drbd-utils, or read the log of the satellite pod's module loader. Then restart the satellite."},
		},
	},
	{
		ID: "linstor.not-promoted", Stages: stuck.At(stuck.Attach, stuck.Mount), Driver: `linstor`, Check: onlyFor("linstor"),
		Text: `failed to set source device readwrite|Wrong medium type|No data available|is write-protected|other resources already InUse|Resource temporarily unavailable`,
		Says: "DRBD cannot make the volume Primary on {node}: the volume is in use elsewhere, or has no quorum",
		Fix: []stuck.Step{
			{Say: "Check which node has the volume InUse, and that the replicas are connected and UpToDate:", Run: "linstor resource list --resources {pv}"},
			{Say: "Stop whatever uses the volume on the other node, or restore the connection between the replicas. Do not force the volume to Primary: the replicas would then hold different data."},
		},
	},
	{
		ID: "linstor.no-device", Stages: stuck.At(stuck.Mount), Driver: `linstor`, Text: `failed to stat source device`,
		Says: "the LINSTOR satellite on {node} has not created the DRBD device",
		Fix: []stuck.Step{
			{Say: "Check that the satellite is online and has the DRBD 9 module, and read why it could not create the device:", Run: "linstor error-reports list"},
		},
	},
}
