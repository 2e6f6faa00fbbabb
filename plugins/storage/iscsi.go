package storage

import "github.com/kubectl-safety/kubectl-safety/pkg/stuck"

// The texts are from Kubernetes (pkg/volume/iscsi, pkg/volume/fc) and NetApp/trident (utils/iscsi), with the output of iscsiadm that they quote.
// That of NVMe is as the issue reports of openebs/mayastor quote it.

var iscsiCauses = []stuck.Cause{
	{
		ID: "iscsi.initiator-missing", Stages: stuck.At(stuck.Attach, stuck.Mount),
		Text: `iscsiadm\W*(?:executable file not found|command not found|not found|No such file or directory)|(?i:can ?not connect to iSCSI daemon|could not connect to iscsid|iscsid is not running)|` +
			`open-iscsi tools not found|could not run iSCSI discovery: exit status 20\b|WaitForAttach failed.*executable file not found`,
		Says: "node {node} has no iSCSI initiator, or iscsid is not running",
		Fix: []stuck.Step{
			{Say: "Install open-iscsi (Debian, Ubuntu, SUSE) or iscsi-initiator-utils (RHEL) on every node, and start iscsid:", Run: "systemctl enable --now iscsid"},
			{Say: "If the kubelet runs in a container, as with RKE, it needs mounts of the node's iscsiadm and /etc/iscsi. Talos needs its iscsi-tools extension."},
		},
	},
	{
		ID: "iscsi.login-refused", Stages: stuck.At(stuck.Mount), Text: `(?i)iSCSI login failed.*authorization failure|Login (?:authentication failed|failed to authenticate)`,
		Says: "the iSCSI target refuses the initiator name or the CHAP secret of {node}",
		Fix: []stuck.Step{
			{Say: "Check the CHAP user and secret, and that the target allows this node's initiator name. Cloned nodes must not share one name:", Run: "cat /etc/iscsi/initiatorname.iscsi"},
		},
	},
	{
		ID: "iscsi.unreachable", Stages: stuck.At(stuck.Mount),
		Text: `failed to get any path for iscsi disk|failed to sendtargets to portal|iSCSI login failed|iscsiadm: (?:cannot make connection|connect to \S+ timed out|Could not login|No portals found)`,
		Says: "node {node} cannot reach the iSCSI target, or the target does not offer the LUN to the node",
		Fix: []stuck.Step{
			{Say: "Check that the target runs, that {node} reaches its portal on TCP port 3260, and that iscsid runs there:", Run: "iscsiadm --mode session"},
			{Say: "Check the IQN and the LUN, and that the target allows the name in the node's /etc/iscsi/initiatorname.iscsi."},
		},
	},
	{
		ID: "nvme.module-missing", Stages: stuck.At(stuck.Mount),
		Text: `/dev/nvme-fabrics\W+(?i:no such file or directory)`,
		Says: "node {node} has not loaded the kernel module for NVMe over TCP",
		Fix: []stuck.Step{
			{Say: "Load the module on every node that can run the pod, including nodes that provide no storage. Also add the module to a file in /etc/modules-load.d:", Run: "modprobe nvme_tcp"},
			{Say: "If the module is not found, install the kernel's extra modules."},
			restartNodePlugin,
		},
	},
	{
		ID: "fc.disk-missing", Stages: stuck.At(stuck.Mount), Text: `no fc disk found`,
		Says: "node {node} cannot find the Fibre Channel LUN",
		Fix: []stuck.Step{
			{Say: "Check the zoning, and that the LUN is mapped to this node. Compare targetWWNs and lun, or wwids, in the PV with the node's devices:", Run: "ls -l /dev/disk/by-path /dev/disk/by-id"},
		},
	},
}
