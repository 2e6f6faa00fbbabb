package network

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var findOVNPod = stuck.Step{Say: "Find the ovnkube-node pod on node {node}, and read its logs:", Run: "kubectl get pods --all-namespaces --field-selector spec.nodeName={node}"}

// The texts are those of OVN-Kubernetes, as bug reports quote them.
var ovnCauses = []stuck.Cause{
	{
		ID: "ovn.no-annotation", Stages: stuck.At(stuck.Sandbox),
		Text: `failed to get pod annotation: timed out waiting`,
		Says: "the controller of OVN-Kubernetes has not given the pod its IP and port",
		Fix: []stuck.Step{
			{Say: "Look for an ErrorAddingLogicalPort event, which gives the reason:", Run: "kubectl describe pod {pod} --namespace {namespace}"},
			findOVNPod,
			{Say: "Check that the ovnkube-control-plane or ovnkube-master pods are running. For a secondary network, netAttachDefName in the NetworkAttachmentDefinition must be the namespace and name of that NetworkAttachmentDefinition."},
		},
	},
	{
		ID: "ovn.port-not-bound", Stages: stuck.At(stuck.Sandbox),
		Text: `timed out waiting for OVS port binding`,
		Says: "ovn-controller on the node is overloaded, or is not connected to its database, and does not set up the pod's port",
		Fix: []stuck.Step{
			findOVNPod,
			{Say: "If many pods are starting at once, the problem is transient and ends when the load drops. Otherwise restart the ovnkube-node pod."},
		},
	},
	{
		ID: "ovn.daemon-unreachable", Stages: cni.AddOrDel,
		Text: `ovn-cni-server\.sock: connect`,
		Says: "ovnkube-node is not running on the node",
		Fix: []stuck.Step{
			findOVNPod,
			{Say: "If you have removed OVN-Kubernetes, move its file out of /etc/cni/net.d on the node."},
		},
	},
}
