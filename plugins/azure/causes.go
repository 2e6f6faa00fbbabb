package azure

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// The texts are those of Azure/azure-container-networking (cns/restserver/ipam.go, cni/network, cni/ipam, ipam/api.go, store/store.go).
var causes = []stuck.Cause{
	{
		ID: "azure.subnet-full", Stages: stuck.At(stuck.Sandbox), Text: sandbox.AzureCNSFull.String(), Check: cni.RangeFull,
		Says: "Azure CNS has no free IP for the node",
		Fix: []stuck.Step{
			{Say: "Check how many IPs the node has requested and received, in the status of its NodeNetworkConfig:", Run: "kubectl get nodenetworkconfig {node} --namespace kube-system --output yaml"},
			{Say: "If the node has received fewer IPs than it requested, the pod subnet or overlay range is full. Add a node pool with a larger subnet, or remove nodes, because each node reserves IPs in batches."},
			cni.Restart("If the node has many more IPs than pods, IPs have leaked in CNS. Restart the node's azure-cns pod, and reimage the node if that does not help:"),
		},
	},
	{
		ID: "azure.node-full", Stages: stuck.At(stuck.Sandbox), Text: sandbox.AzureFull.String(), Check: cni.RangeFull,
		Says: "Azure CNI has used all the IPs that the node was created with",
		Fix: []stuck.Step{
			{Say: "The node has as many pod IPs as its maxPods. If the node runs fewer pods than that, IPs have leaked: drain node {node} and reimage it. Upgrade the node image, so that the leak does not happen again."},
			{Say: "If the pods do use all the IPs, add nodes, or add a node pool with a larger maxPods."},
		},
	},
	{
		ID: "azure.cns-unreachable", Stages: cni.AddOrDel, Vague: true,
		Text: `:10090.*(connection refused|actively refused|deadline exceeded|Client\.Timeout)`,
		Says: "Azure CNS does not respond on the node",
		Fix: []stuck.Step{
			cni.ReadLog,
			cni.Restart("If the log shows no error, restart the node's azure-cns pod:"),
			{Say: "If that does not help, drain node {node} and reimage it. Do not delete the state files of CNS while pods are running on the node."},
		},
	},
	{
		ID: "azure.state-damaged", Stages: cni.AddOrDel,
		Text: `Failed to start IPAM plugin, err:invalid character`,
		Says: "the state file of Azure CNI on the node is damaged, which can happen when the machine crashes",
		Fix: []stuck.Step{
			{Say: "Drain node {node} and reimage it, or replace it. Do not delete azure-vnet-ipam.json while pods are running on the node, because their IPs would be allocated again."},
		},
	},
	{
		ID: "azure.store-locked", Stages: cni.AddOrDel, Text: `timed out locking store|Store is locked`, Certain: true,
		Says: "another Azure CNI call on the node holds the plugin's lock for too long",
		Fix: []stuck.Step{
			{Say: "If many pods are starting at once, or the node's CPU or disk is saturated, the problem is transient and ends when the load drops. Otherwise a call is hanging: drain node {node}, and restart the node."},
			{Say: "Upgrade the node image. Older versions of Azure CNI leave the lock behind, or hold it while they wait for a custom DNS server that is slow."},
		},
	},
}
