package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from ceph/ceph-csi (internal/rbd, internal/cephfs, internal/util), with the output of rbd and mount.ceph that it quotes.
// Rook's Documentation/Troubleshooting/ceph-csi-common-issues.md says what lies behind a call that hangs.

const cephDriver = `ceph|rbd`

var (
	cephHealth    = stuck.Step{Say: "Check that Ceph is healthy, with its OSDs up and its placement groups active. With Rook, run this in the toolbox pod:", Run: "ceph health detail"}
	cephReachable = stuck.Step{Say: "Check that {node} reaches the monitors on TCP ports 3300 and 6789, and the OSDs and MDS on 6800 to 7568. Look for a firewall, a NetworkPolicy, a wrong MTU, or old monitor IPs."}
)

var cephCauses = []stuck.Cause{
	{
		ID: "ceph.image-in-use", Stages: stuck.At(stuck.Mount), Certain: true, Text: `rbd image (?P<rbd>\S+) is still being used`,
		Says: "another Ceph client still has the RBD image open",
		Fix: []stuck.Step{
			{Say: "Find the IP of that client, under \"Watchers\":", Run: "rbd status {rbd}"},
			{Say: "On that node, stop the pod that uses the image, or unmount and unmap it, or reboot the node. If the node cannot be reached, power it off before you blocklist the client."},
		},
	},
	{
		ID: "ceph.module-missing", Stages: stuck.At(stuck.Mount), Certain: true,
		Text: `Module (?P<module>rbd|ceph) not found|running modprobe args: \[(?P<module>rbd|ceph)\]|failed to (?:load|modprobe) (?P<module>rbd)`,
		Says: "kernel module {module} cannot be loaded on {node}",
		Fix: []stuck.Step{
			{Say: "Load the module on {node}, now and at every boot. If the module is missing, install the kernel's extra modules, or use a node image that has it:", Run: "modprobe {module}"},
			{Say: "\"Exec format error\" in the plugin's log means that the plugin's modprobe cannot read the node's compressed modules. Loading the module on the node avoids that."},
		},
	},
	{
		ID: "ceph.image-features", Stages: stuck.At(stuck.Mount), Certain: true, Text: `RBD image feature set mismatch|unsupported krbd Feature`,
		Says: "the kernel of {node} does not support all features of the RBD image",
		Fix: []stuck.Step{
			{Say: "Use a newer kernel, or turn off the features that the error or the kernel log names, with rbd feature disable. These features are often object-map, fast-diff and deep-flatten."},
			{Say: "For new volumes, set imageFeatures: layering in the StorageClass."},
		},
	},
	{
		ID: "ceph.rbd-program-missing", Stages: stuck.At(stuck.Binding, stuck.Mount), Text: `(?:failed to create rbd image|rbd: |fail to check rbd image status).*executable file not found`, Certain: true,
		Says: "the in-tree rbd plugin cannot find the rbd program",
		Fix:  []stuck.Step{{Say: "Migrate to the ceph-csi driver, because Kubernetes 1.31 removed the in-tree plugin. Until you migrate, the nodes need ceph-common, and provisioning needs an external provisioner."}},
	},
	{
		ID: "ceph.cluster-id", Stages: stuck.At(stuck.Binding, stuck.Mount), Certain: true, Text: `failed to fetch monitor list using clusterID|missing configuration for cluster ID`,
		Says: "the driver's configuration has no monitors for the volume's clusterID",
		Fix: []stuck.Step{
			{Say: "The clusterID of the StorageClass or PV must be listed in the ConfigMap ceph-csi-config. With Rook, the clusterID is the namespace of the CephCluster, and the operator adds it when that cluster is ready."},
		},
	},
	{
		ID: "ceph.credentials", Stages: stuck.At(stuck.Binding, stuck.Mount), Driver: cephDriver, Check: onlyFor("ceph"),
		Text: `(?:rados|rbd): ret=-(?:1|13)\b|RADOS permission (?:error|denied)|missing (?:ID|key) field '\w+' in secrets|provided secret is empty|mount error(?: 13 =|\(13\)|: ?13)|map failed: \((?:1|13)\)`,
		Says: "Ceph refuses the driver's user: its ID or key is wrong or missing, or the user lacks a capability",
		Fix: []stuck.Step{
			{Say: "Compare userID and userKey in the Secret that the StorageClass or PV names with the output of ceph auth get. Write the ID without \"client.\". Older CephFS drivers need adminID and adminKey."},
			{Say: "Compare the user's capabilities with docs/capabilities.md of ceph-csi. For CephFS, the tags data= and metadata= take the name of the filesystem, not of a pool."},
		},
	},
	{
		ID: "ceph.pool-missing", Stages: stuck.At(stuck.Binding), Driver: cephDriver, Text: `pool not found|volume not found|could not find \S+ in Ceph cluster`, Check: onlyFor("ceph"),
		Says: "the pool or the filesystem that the StorageClass names does not exist in Ceph",
		Fix: []stuck.Step{
			{Say: "Compare pool and fsName in the StorageClass with the output of ceph osd lspools and ceph fs ls. With Rook, check that the CephBlockPool or CephFilesystem is Ready."},
		},
	},
	{
		ID: "ceph.client-evicted", Stages: stuck.At(stuck.Mount), Driver: cephDriver, Check: onlyFor("cephfs"),
		Text: `stat \S*(?:globalmount|/mount)"?: permission denied`,
		Says: "Ceph has evicted the CephFS client of {node}, and the client's mount no longer works",
		Fix: []stuck.Step{
			{Say: "Stop all pods on {node} that use the volume, so that it is mounted again. If the error persists, unmount the path that the error names, or drain and reboot the node. Do not delete the directory."},
			{Say: "Clients are evicted after a network outage. With the kernel mount option recover_session=clean they reconnect by themselves, but lose unwritten data and locks."},
		},
	},
	{
		ID: "ceph.no-mds", Stages: stuck.At(stuck.Mount), Text: `(?i)no mds server is up|no mds \(Metadata Server\) is up`,
		Says: "node {node} cannot reach a CephFS metadata server, or is not allowed to log in to it",
		Fix: []stuck.Step{
			{Say: "Check that the filesystem has an active MDS:", Run: "ceph fs status"}, cephReachable, readKernelLog,
			{Say: "\"authentication failed\" in the kernel log means a wrong key. If Ceph requires msgr2 or encryption, the mount needs the option ms_mode and a kernel of 5.11 or later."},
		},
	},
	{
		ID: "ceph.map-failed", Stages: stuck.At(stuck.Mount), Text: `rbd: map failed|rbd: sysfs write failed`,
		Says: "the kernel of {node} cannot reach Ceph, or is too old for this Ceph cluster",
		Fix: []stuck.Step{
			readKernelLog,
			{Say: "\"feature set mismatch\" or \"unsupported features\" in the kernel log means that the kernel is too old. Upgrade the kernel, or use fewer imageFeatures."},
			cephReachable, cephHealth,
		},
	},
	{
		ID: "ceph.mount-hangs", Stages: stuck.At(stuck.Mount), Driver: cephDriver, Text: stuck.TimedOut + "|" + stuck.StillBusy + `|mount error(?: 110|\(110\))`, Check: timeoutOf("ceph"), Vague: true,
		Says: "an earlier call hangs in the Ceph node plugin on {node}, which gets no answer from Ceph",
		Fix: []stuck.Step{
			cephHealth, cephReachable,
			{Say: "On {node}, look for a process that hangs. If mkfs or fsck is running, let it finish:", Run: "pgrep -a rbd|mount|mkfs|fsck"},
			restartNodePlugin,
		},
	},
	{
		ID: "ceph.provisioning-hangs", Stages: stuck.At(stuck.Binding), Driver: cephDriver, Text: stuck.TimedOut + "|" + stuck.StillBusy + `|rados: ret=-110`, Check: timeoutOf("ceph"), Vague: true,
		Says: "the Ceph provisioner gets no answer from Ceph",
		Fix: []stuck.Step{
			cephHealth,
			{Say: "A new cluster often has no OSDs, or fewer hosts than the pool has replicas. Also check that the provisioner's pod reaches the monitors on TCP ports 3300 and 6789, and the OSDs."},
			{Say: "When Ceph answers, restart the provisioner's pods, because the first call still hangs in one of them:", Run: "kubectl delete pod {daemon} --namespace {daemonNamespace}"},
		},
	},
}
