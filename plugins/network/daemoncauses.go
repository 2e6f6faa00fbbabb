package network

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// These causes hold for any CNI plugin. They rest on the state of its daemon's pod, and so have no text.
var daemonCauses = []stuck.Cause{
	{
		ID: "network.plugin-removed", Stages: cni.AddOrDel, Check: pluginRemoved,
		Says: "the node's CNI configuration still calls {system}, which no longer runs in this cluster",
		Fix: []stuck.Step{
			{Say: "Uninstalling {system} leaves its CNI configuration on every node, and the container runtime uses the first file in alphabetical order. On node {node}, list the files:", Run: "ls -l /etc/cni/net.d"},
			{Say: "If you removed {system} on purpose, move its files out of that directory, or remove its entry from the file of the plugin that you still use. Then restart the container runtime. Replacing the node has the same effect."},
			{Say: "If you still need {system}, install it again."},
		},
	},
	{
		ID: "network.daemon-image", Stages: stuck.At(stuck.Sandbox, stuck.Stop, stuck.Node), Check: daemonLacksImage,
		Says: "the network plugin's pod cannot pull image {daemonImage}",
		Fix: []stuck.Step{
			{Say: "Check that the image exists, and that node {node} can reach the registry and log in to it. The events of the plugin's pod show the registry's response:", Run: "kubectl safety inspect pod/{daemon} --namespace {daemonNamespace}"},
		},
	},
	{
		ID: "network.daemon-out-of-memory", Stages: stuck.At(stuck.Sandbox, stuck.Stop, stuck.Node), Check: daemonOutOfMemory,
		Says: "container {daemonContainer} of the network plugin is killed because it runs out of memory (OOMKilled)",
		Fix: []stuck.Step{
			{Say: "Raise the memory limit of container {daemonContainer} in DaemonSet {daemonSet}, or in the chart or operator that manages the DaemonSet. A CNI agent needs the most memory when many pods start at once, for example after a reboot."},
		},
	},
	{
		ID: "network.daemon-missing", Stages: stuck.At(stuck.Sandbox, stuck.Stop, stuck.Node), Check: daemonMissing,
		Says: "the network plugin runs on other nodes, but has no pod on this node",
		Fix: []stuck.Step{
			{
				Say: "Compare the nodeSelector, affinity and tolerations of DaemonSet {missingSet} with the labels and taints of node {node}. The DaemonSet's events show whether a pod was rejected:",
				Run: "kubectl describe daemonset {missingSet} --namespace {missingNamespace}",
			},
			{Say: "If the DaemonSet has a Pending pod, the node has no room for that pod. Give the DaemonSet the PriorityClass system-node-critical."},
		},
	},
	{
		ID: "network.daemon-not-ready", Stages: stuck.At(stuck.Sandbox, stuck.Stop, stuck.Node), Vague: true, Check: daemonNotReady,
		Says: "the network plugin's pod on the node is not Ready",
		Fix:  []stuck.Step{cni.Inspect, cni.ReadLog, {Say: "The kubelet retries automatically once the network plugin's pod works."}},
	},
}

func pluginRemoved(c *stuck.Case) stuck.Proof {
	agent := cni.NamedIn(c.View, c.Error.Text)
	if agent == nil || !agent.Removed(c.View, c.Node) {
		return stuck.RuledOut
	}
	c.Set("system", agent.System)
	c.Note("No %s pod was found on any node.", agent.Name)
	return stuck.Likely
}

func daemonLacksImage(c *stuck.Case) stuck.Proof {
	daemon := cni.DaemonIn(c)
	if daemon == nil {
		return stuck.RuledOut
	}
	for status := range daemon.Statuses() {
		container, waiting := daemon.Spec.Container(status.Name), status.State.Waiting
		if container != nil && waiting != nil && strings.Contains(waiting.Reason, "Image") {
			c.Set("daemonImage", container.Image)
			return stuck.Proved
		}
	}
	return stuck.RuledOut
}

// lately is twice a crash loop's longest back-off.
const lately = 10 * time.Minute

func daemonOutOfMemory(c *stuck.Case) stuck.Proof {
	daemon := cni.DaemonIn(c)
	if daemon == nil {
		return stuck.RuledOut
	}
	for status := range daemon.Statuses() {
		ended := cmp.Or(status.State.Terminated, status.Last.Terminated)
		if ended == nil || ended.Reason != "OOMKilled" || c.Now().Sub(ended.FinishedAt) > lately {
			continue
		}
		c.Set("daemonContainer", status.Name)
		if daemon.Ready() {
			return stuck.Likely
		}
		return stuck.Proved
	}
	return stuck.RuledOut
}

func daemonMissing(c *stuck.Case) stuck.Proof {
	if !cni.OnNetwork(c.View, c.Wait) || cni.DaemonIn(c) != nil || !state.Pods.Whole(c.View) {
		return stuck.RuledOut
	}
	// Windows nodes get their plugin in other ways.
	if node := state.Nodes.Find(c.View, "", c.Node); node != nil && node.Windows() {
		return stuck.RuledOut
	}
	var elsewhere *state.Pod
	if agent := cni.NamedIn(c.View, c.Error.Text); agent != nil {
		elsewhere = agent.AnyPod(c.View)
	} else if notInitialized.MatchString(c.Error.Text) {
		elsewhere = cni.NetworkDaemon(c.View)
	}
	if elsewhere == nil || !elsewhere.ControlledBy("DaemonSet") {
		return stuck.RuledOut
	}
	set := elsewhere.Controller()
	isLeaving := func(pod *state.Pod) bool { return pod.Controller() != nil && pod.Controller().UID == set.UID }
	if slices.ContainsFunc(c.PodsOn(c.Node), isLeaving) {
		return stuck.RuledOut // The node has such a pod, which is being replaced.
	}
	c.Set("missingSet", set.Name)
	c.Set("missingNamespace", elsewhere.Namespace)
	return stuck.Likely
}

func daemonNotReady(c *stuck.Case) stuck.Proof {
	if daemon := cni.DaemonIn(c); daemon == nil || daemon.Ready() {
		return stuck.RuledOut
	}
	if notInitialized.MatchString(c.Error.Text) {
		return stuck.Proved
	}
	return stuck.Likely
}
