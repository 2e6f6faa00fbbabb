package network

import (
	"regexp"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// The texts are those of containerd/go-cni (errors.go), and of the kubelet and CRI-O as bug reports quote them.
var notInitialized = regexp.MustCompile(`NetworkPluginNotReady|cni plugin not initialized|cni config uninitialized|[Nn]o CNI configuration file`)

var nodeCauses = []stuck.Cause{
	{
		ID: "network.no-plugin", Stages: stuck.At(stuck.Node, stuck.Sandbox), Text: notInitialized.String(), Check: noPlugin,
		Says: "no network plugin (CNI) is installed in the cluster",
		Fix: []stuck.Step{
			{Say: "Kubernetes does not include a network plugin, and no node becomes Ready without one. Install a plugin such as Calico, Cilium or flannel, and configure it with the pod network that the cluster was created with."},
			{Say: "If you have installed a network plugin, its DaemonSet has no pods. Check the events of that DaemonSet, or the operator that should create it:", Run: "kubectl get daemonsets --all-namespaces"},
		},
	},
	{
		ID: "network.config-not-loaded", Stages: stuck.At(stuck.Node, stuck.Sandbox), Vague: true, Text: notInitialized.String(), Check: cni.UnlessDaemonIsDown,
		Says: "the container runtime has not loaded a CNI configuration",
		Fix: []stuck.Step{
			{Say: "On node {node}, check whether the network plugin has written its configuration:", Run: "ls -l /etc/cni/net.d"},
			{Say: "If a file is there, restart the container runtime. The runtime can miss the file after the directory was deleted and created again. Running containers are not affected:", Run: "systemctl restart containerd"},
			cni.Restart("If the directory is empty, restart the network plugin's pod on the node. The pod writes the file when it starts:"),
			{Say: "If neither step helps, the runtime and the plugin use different directories, as can happen on k3s and MicroK8s. Compare conf_dir in the runtime's configuration with the plugin's setting."},
		},
	},
	{
		// The reason is that of Kubernetes' route controller, as bug reports quote it.
		ID: "network.no-cloud-route", Stages: stuck.At(stuck.Node), Text: `NoRouteCreated`, Check: noCloudRoute,
		Says: "the cloud provider has no route to the node's pod range",
		Fix: []stuck.Step{
			{Say: "Read the cloud provider's error. Usually the route table has reached its quota, or the cloud controller manager is missing a permission or cannot find the instance:", Run: "kubectl get events --all-namespaces --field-selector reason=FailedToCreateRoute"},
			{Say: "If there is no such event, no controller is creating routes. Start the cloud controller manager with --configure-cloud-routes=true, unless your network plugin uses an overlay and needs no routes."},
		},
	},
}

// noCloudRoute leaves a node that has a worse problem to that problem's cause.
func noCloudRoute(c *stuck.Case) stuck.Proof {
	if !cni.OnNetwork(c.View, c.Wait) || notInitialized.MatchString(c.Errors[0].Text) {
		return stuck.RuledOut
	}
	return stuck.Proved
}

func noPlugin(c *stuck.Case) stuck.Proof {
	// A node that is Ready has a plugin, if only one that we do not recognise.
	works := func(node *state.Node) bool { return node.Ready() && !node.Virtual() }
	if !cni.NoneRuns(c) || state.Nodes.Any(c.View, works) {
		return stuck.RuledOut
	}
	c.Note("No node is Ready, and no pod of a known network plugin was found.")
	return stuck.Likely
}
