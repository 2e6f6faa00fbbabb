package multus

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// The texts are those of k8snetworkplumbingwg/multus-cni (pkg/multus/multus.go, pkg/k8sclient/k8sclient.go, pkg/server/api).
var causes = []stuck.Cause{
	{
		ID: "multus.token-rejected", Stages: cni.AddOrDel, Check: cni.Multus.Blamed,
		Text: `Multus: \S+ error (getting|waiting for|setting|loading k8s).*(Unauthorized|provide credentials)`,
		Says: "the token of Multus on the node has expired",
		Fix: []stuck.Step{
			cni.Restart("Restart the Multus pod on node {node}. The new pod writes a new token to /etc/cni/net.d/multus.d/multus.kubeconfig:"),
			{Say: "To have the token renewed automatically, use the thick plugin, or run a current thin plugin with --cleanup-config-on-exit=true."},
			{Say: "If you have removed Multus, move 00-multus.conf out of /etc/cni/net.d on the node."},
		},
	},
	{
		ID: "multus.network-not-defined", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `cannot find a network-attachment-definition \((?P<network>[^)]+)\) in namespace \((?P<home>[^)]+)\).*(not found|could not find the requested resource)`,
		Says: "the pod requests network {network}, and namespace {home} has no such NetworkAttachmentDefinition",
		Fix: []stuck.Step{
			{Say: "Create the NetworkAttachmentDefinition in namespace {home}. If it exists in another namespace, write NAMESPACE/{network} in the pod's networks annotation:", Run: "kubectl get network-attachment-definitions --all-namespaces"},
		},
	},
	{
		ID: "multus.namespace-isolation", Stages: stuck.At(stuck.Sandbox), Certain: true,
		Text: `namespace isolation enabled, annotation violates permission.*refers to target namespace (?P<home>[\w-]+)`,
		Says: "the pod requests a network from namespace {home}, which Multus' namespace isolation forbids",
		Fix:  []stuck.Step{{Say: "Copy the NetworkAttachmentDefinition into namespace {namespace}, or add {home} to globalNamespaces in Multus' configuration."}},
	},
	{
		ID: "multus.bad-annotation", Stages: stuck.At(stuck.Sandbox), Text: `parsePodNetwork(Annotation|ObjectName): `, Certain: true,
		Says: "the pod's annotation k8s.v1.cni.cncf.io/networks is malformed",
		Fix:  []stuck.Step{{Say: "Correct the annotation in the pod template. The value must be a comma-separated list of NAMESPACE/NAME@INTERFACE, or a JSON array of objects."}},
	},
	{
		ID: "multus.default-network-not-ready", Stages: cni.AddOrDel, Text: `(?i)(waiting for|for) readinessindicatorfile`, Certain: true,
		Says: "Multus waits for the cluster's main network plugin, which has not written its configuration on the node",
		Fix: []stuck.Step{
			{Say: "Find the main network plugin's pod on node {node}, such as ovnkube-node or calico-node, and fix that pod if it is not Ready:", Run: "kubectl get pods --all-namespaces --field-selector spec.nodeName={node}"},
			{Say: "If that pod is Ready, set readinessindicatorfile in Multus' configuration to the file that the plugin really writes."},
		},
	},
	{
		ID: "multus.daemon-unreachable", Stages: cni.AddOrDel, Vague: true, Check: cni.Multus.Blamed,
		Text: `failed to send CNI request|Daemon not reachable over socketfile|multus\.sock|\(shim\): timed out waiting`,
		Says: "the Multus daemon on the node is down, or crashes while it handles a request",
		Fix: []stuck.Step{
			cni.Inspect,
			{Say: "If the Multus pod is OOMKilled, raise its memory limit. The limit in the sample manifest is too low when many pods start at once."},
			{Say: "If the init container of the Multus pod fails with \"Text file busy\", upgrade Multus. The error means that the old binary is in use while it is being replaced."},
		},
	},
}

// The texts are those of k8snetworkplumbingwg/sriov-cni (pkg/config/config.go, pkg/cnicommands/cni.go).
var sriovCauses = []stuck.Cause{
	{
		ID: "sriov.no-device", Stages: stuck.At(stuck.Sandbox), Text: `VF pci addr is required`, Certain: true,
		Says: "the pod requests an SR-IOV network, but has been assigned no virtual function",
		Fix: []stuck.Step{
			{Say: "Give the NetworkAttachmentDefinition the annotation k8s.v1.cni.cncf.io/resourceName, and request that resource in the pod's limits, once for each interface. Then re-create the pod."},
			{Say: "If network-resources-injector should add that request, check that the injector is running. Also check that the node offers the resource:", Run: "kubectl get node {node} --output jsonpath={.status.allocatable}"},
		},
	},
	{
		ID: "sriov.device-in-use", Stages: stuck.At(stuck.Sandbox), Text: `pci address (?P<device>\S+) is already allocated`, Certain: true,
		Says: "virtual function {device} is still allocated to an earlier sandbox",
		Fix: []stuck.Step{
			{Say: "Look for a pod on node {node} that is stuck Terminating or was force-deleted, and let it stop. The virtual function is freed once that pod's network namespace is removed."},
			{Say: "If there is no such pod, drain the node and reboot it."},
		},
	},
	{
		ID: "sriov.device-not-usable", Stages: stuck.At(stuck.Sandbox),
		Text: `does not have a interface name or a dpdk driver|failed to get VF information|failed to detect if VF \S+ has dpdk driver`,
		Says: "the pod's virtual function has no driver on the node, or no longer exists",
		Fix: []stuck.Step{
			{Say: "On node {node}, check that the virtual functions exist and are bound to a driver. Unless something creates them at boot, a reboot removes them:", Run: "lspci -k"},
			{Say: "Then restart the SR-IOV device plugin's pod on that node, so that it offers the current devices. Finally, re-create this pod."},
		},
	},
	{
		ID: "sriov.settings-refused", Stages: stuck.At(stuck.Sandbox), Text: `SRIOV-CNI failed to configure VF`,
		Says: "the network card rejects a setting of the pod's virtual function",
		Fix: []stuck.Step{
			{Say: "The error names the setting, such as vlan, spoofchk, trust or a rate. Remove the setting from the NetworkAttachmentDefinition if the card's driver does not support it."},
			{Say: "On node {node}, check that the physical interface is up, and read the messages of its driver:", Run: "journalctl --dmesg --priority warning --since -30min"},
		},
	},
}
