package network

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// The texts are those of weaveworks/weave (plugin/net/cni.go, net/route.go, site/kubernetes/kube-addon.md).
var weaveCauses = []stuck.Cause{
	{
		ID: "weave.route-overlap", Stages: cni.DaemonDown, Check: cni.Weave.Logged(`Network [\d./]+ overlaps with existing route [\d./]+ on host`),
		Says: "Weave Net's range overlaps a route of the node, so Weave Net does not start",
		Fix: []stuck.Step{
			{Say: "Set IPALLOC_RANGE in the weave-net DaemonSet to a range that overlaps no route on the nodes. The default is 10.32.0.0/12."},
			{Say: "If the route is left over from an earlier network plugin, drain and reboot node {node} instead."},
		},
	},
	{
		ID: "weave.router-unreachable", Stages: cni.AddOrDel, Vague: true, Check: cni.Weave.Blamed,
		Text: `127\.0\.0\.1:6784: (connect|getsockopt): connection refused`,
		Says: "Weave Net's router does not respond on the node",
		Fix: []stuck.Step{
			cni.ReadLog,
			{Say: "If the log says that the network overlaps a route, set another IPALLOC_RANGE. If the node runs containerd 1.6.0 to 1.6.4, upgrade containerd, because Weave Net does not work with those versions."},
			{Say: "If you have removed Weave Net, move its file out of /etc/cni/net.d on the node."},
		},
	},
}

var kubeOVNCauses = []stuck.Cause{
	{
		ID: "kube-ovn.subnet-full", Stages: stuck.At(stuck.Sandbox), Text: sandbox.KubeOVNFull.String(), Certain: true,
		Says: "the pod's Kube-OVN Subnet has no free IP",
		Fix: []stuck.Step{
			{Say: "Check how many IPs each Subnet has left, and widen the Subnet that is full:", Run: "kubectl get subnets"},
			{Say: "Do not delete Kube-OVN IP objects by hand. A pod that still uses the IP would lose its network."},
		},
	},
}
