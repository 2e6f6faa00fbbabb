package network

import (
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// The texts are those of flannel-io/flannel (main.go, pkg/subnet/kube/kube.go) and flannel-io/cni-plugin (flannel.go).
var flannelCauses = []stuck.Cause{
	{
		ID: "flannel.no-pod-cidr", Stages: cni.DaemonDown, Check: flannelLacksPodCIDR,
		Says: "the node has no podCIDR, and flannel cannot start without one",
		Fix:  cni.AllocatePodCIDRs,
	},
	{
		ID: "flannel.no-br-netfilter", Stages: cni.DaemonDown, Check: cni.Flannel.Logged(`Failed to check br_netfilter`),
		Says: "flannel cannot start without the kernel module br_netfilter",
		Fix: []stuck.Step{
			{Say: "On node {node}, load the module:", Run: "modprobe br_netfilter"},
			{Say: "Add br_netfilter to a file in /etc/modules-load.d, so that the module is also loaded after a reboot."},
		},
	},
	{
		ID: "flannel.no-vxlan", Stages: cni.DaemonDown, Check: cni.Flannel.Logged(`Error registering network: [a-zA-Z :]*operation not supported`),
		Says: "the node's kernel cannot create flannel's VXLAN device",
		Fix: []stuck.Step{
			{Say: "On node {node}, load the module:", Run: "modprobe vxlan"},
			{Say: "If the module is not found, install your distribution's extra kernel modules, and reboot the node. On Ubuntu for Raspberry Pi, the package is linux-modules-extra-raspi."},
		},
	},
	{
		ID: "flannel.no-interface", Stages: cni.DaemonDown, Check: cni.Flannel.Logged(`Failed to find any valid interface to use`),
		Says: "flannel finds no network interface to use on the node",
		Fix:  []stuck.Step{{Say: "Give node {node} a default route, or set flannel's --iface argument to an interface that the node has."}},
	},
	{
		ID: "flannel.network-mismatch", Stages: cni.DaemonDown, Check: flannelHasAnotherNetwork,
		Says: "the Network in flannel's configuration does not contain the node's podCIDR",
		Fix: []stuck.Step{
			{Say: "Compare Network in net-conf.json with the cluster's pod network. flannel's manifest comes with 10.244.0.0/16:", Run: "kubectl get configmap kube-flannel-cfg --namespace {daemonNamespace} --output yaml"},
			cni.Restart("If they differ, set Network to the cluster's pod network, and restart flannel's pod:"),
			cni.ReadLog,
		},
	},
	{
		ID: "flannel.no-subnet-file", Stages: cni.AddOrDel, Vague: true, Check: cni.Flannel.Blamed,
		Text: `subnet\.env: no such file or directory|subnet\.env is missing`,
		Says: "flannel has not started on the node, and so has not written /run/flannel/subnet.env",
		Fix: []stuck.Step{
			cni.ReadLog,
			{Say: "The usual causes are that the node has no podCIDR, that the Network in ConfigMap kube-flannel-cfg does not contain the node's podCIDR, or that the kernel module br_netfilter is not loaded. The log shows which cause applies."},
			{Say: "If no flannel pod runs on the node, install flannel. If you have replaced flannel with another plugin, move flannel's file out of /etc/cni/net.d."},
			{Say: "Do not write subnet.env by hand. The file is lost at the next reboot, and the node would still have no routes to other nodes."},
		},
	},
}

func flannelLacksPodCIDR(c *stuck.Case) stuck.Proof {
	if !cni.Flannel.Failing(c) || cni.HasPodCIDR(c) {
		return stuck.RuledOut
	}
	c.Note("Node %s has no spec.podCIDR.", c.Node)
	// With etcd as its store, flannel needs no podCIDR, but it then does not run as a DaemonSet.
	return stuck.Proved
}

var flannelsDefault = netip.MustParsePrefix("10.244.0.0/16")

// flannelHasAnotherNetwork does not read flannel's ConfigMap, which can hold an IPsec key.
func flannelHasAnotherNetwork(c *stuck.Case) stuck.Proof {
	node := state.Nodes.Find(c.View, "", c.Node)
	if node == nil || !cni.Flannel.Failing(c) {
		return stuck.RuledOut
	}
	c.Note("The podCIDR of node %s is %s.", c.Node, node.Spec.PodCIDR)
	switch cni.InLog(c, `specified in the flannel net config doesn't contain`) {
	case state.Present:
		return stuck.Proved
	case state.Absent:
		return stuck.RuledOut
	}
	podCIDR, err := netip.ParsePrefix(node.Spec.PodCIDR)
	works := func(pod *state.Pod) bool { return cni.Flannel.Is(pod) && pod.Ready() }
	if err != nil || flannelsDefault.Contains(podCIDR.Addr()) || state.Pods.Any(c.View, works) {
		return stuck.RuledOut
	}
	return stuck.Likely
}
