package cni

import (
	"regexp"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// CauseReads is what the checks of network causes may read.
func CauseReads() check.Inputs {
	return check.Inputs{OnDemand: []*state.Kind{state.Pods.Kind, state.Nodes.Kind, state.Events.Kind}, Verbs: []state.Verb{state.PodLog}}
}

// The stages that network causes share.
var (
	// AddOrDel is where the runtime calls a CNI plugin.
	AddOrDel = stuck.At(stuck.Sandbox, stuck.Stop)
	// DaemonDown is where a daemon that does not work shows: in the pods and the node that need it, and in its own pod.
	DaemonDown = stuck.At(stuck.Sandbox, stuck.Stop, stuck.Node, stuck.Init, stuck.Running, stuck.Readiness)
)

// The advice that network causes share.
var (
	ReadLog = stuck.Step{
		Say: "Read the log of the CNI plugin's pod on node {node}:",
		Run: "kubectl logs {daemon} --namespace {daemonNamespace} --all-containers --tail 100",
	}
	Inspect = stuck.Step{
		Say: "Find out why the CNI plugin's pod on node {node} is not Ready:",
		Run: "kubectl safety inspect pod/{daemon} --namespace {daemonNamespace}",
	}
)

// Restart is the advice to replace the daemon's pod.
func Restart(say string) stuck.Step {
	return stuck.Step{Say: say, Run: "kubectl delete pod {daemon} --namespace {daemonNamespace}"}
}

// Blamed is the Check of a text that is only this plugin's if the error names it. What a removed plugin
// has left on a node gives the same errors, and needs another fix.
func (a *Agent) Blamed(c *stuck.Case) stuck.Proof {
	if NamedIn(c.View, c.Error.Text) != a || a.Removed(c.View, c.Node) {
		return stuck.RuledOut
	}
	return stuck.Likely
}

// DaemonIn returns the CNI daemon's pod that the case depends on, or is about. It may return nil.
func DaemonIn(c *stuck.Case) *state.Pod {
	switch c.Stage {
	case stuck.Init, stuck.Running, stuck.Readiness:
		if !IsAgent(c.Pod) {
			return nil
		}
		c.Set("daemon", c.Pod.Name)
		c.Set("daemonNamespace", c.Pod.Namespace)
		return c.Pod
	}
	return DaemonOf(c.View, c.Wait)
}

// UnlessDaemonIsDown finds a cause likely for a wait on the network, unless the CNI daemon's pod is not Ready.
func UnlessDaemonIsDown(c *stuck.Case) stuck.Proof {
	if daemon := DaemonIn(c); !OnNetwork(c.View, c.Wait) || daemon != nil && !daemon.Ready() {
		return stuck.RuledOut
	}
	return stuck.Likely
}

// FailingContainer returns the container of a pod that has run, and is not ready. It may return nil, and takes a nil pod.
func FailingContainer(pod *state.Pod) *state.ContainerStatus {
	if pod == nil || pod.Ready() {
		return nil
	}
	for status := range pod.Statuses() {
		if ended := status.State.Terminated; ended != nil && ended.ExitCode == 0 {
			continue // An init container that has done its work.
		}
		if status.HasRun() && !status.Ready {
			return status
		}
	}
	return nil
}

// Failing reports that the case rests on this agent's pod, which has started and does not work.
func (a *Agent) Failing(c *stuck.Case) bool {
	daemon := DaemonIn(c)
	return FailingContainer(daemon) != nil && a.Is(daemon)
}

// Logged is the Check of a cause that the log of the agent's failing pod proves.
func (a *Agent) Logged(pattern string) func(*stuck.Case) stuck.Proof {
	return func(c *stuck.Case) stuck.Proof {
		if a.Failing(c) && LogHas(c, pattern) {
			return stuck.Proved
		}
		return stuck.RuledOut
	}
}

// LogHas reports that InLog finds the pattern.
func LogHas(c *stuck.Case, pattern string) bool { return InLog(c, pattern) == state.Present }

// InLog searches the log of the case's daemon, if that is failing.
// The words that match are quoted, so the pattern must leave no room for a credential.
func InLog(c *stuck.Case, pattern string) state.Presence {
	daemon := DaemonIn(c)
	container := FailingContainer(daemon)
	if container == nil {
		return state.Unknown
	}
	// A container that has just been restarted has not come to its error yet.
	previous := container.State.Terminated == nil && container.Last.Terminated != nil
	log, _ := c.Lines(state.PodLog, daemon, state.Page{Container: container.Name, Previous: previous, Match: pattern})
	if log.Outcome != state.Complete {
		return state.Unknown
	}
	if len(log.Lines) == 0 {
		return state.Absent
	}
	c.Note("The log of pod %s says: %s", daemon.Key(), regexp.MustCompile(pattern).FindString(log.Lines[len(log.Lines)-1]))
	return state.Present
}

// NoneRuns reports that the network holds the case up, and that the cluster has no pod of any network plugin that we know.
func NoneRuns(c *stuck.Case) bool {
	return OnNetwork(c.View, c.Wait) && NetworkDaemon(c.View) == nil && state.Pods.Whole(c.View)
}

// HasPodCIDR reports that the case's node has a podCIDR, or that we cannot tell.
func HasPodCIDR(c *stuck.Case) bool {
	node := state.Nodes.Find(c.View, "", c.Node)
	return node == nil || node.Spec.PodCIDR != "" || len(node.Spec.PodCIDRs) > 0
}

// AllocatePodCIDRs is the advice for a node without a podCIDR.
var AllocatePodCIDRs = []stuck.Step{
	{
		Say: "See which nodes have a podCIDR:",
		Run: "kubectl get nodes --output custom-columns=NAME:.metadata.name,PODCIDR:.spec.podCIDR",
	},
	{Say: "If no node has one, start kube-controller-manager with --allocate-node-cidrs=true and with --cluster-cidr set to the pod network. " +
		"With kubeadm, use --pod-network-cidr of `kubeadm init`. On a running cluster, add both flags to /etc/kubernetes/manifests/kube-controller-manager.yaml."},
	{Say: "If only new nodes have no podCIDR, the cluster CIDR is used up: each node takes a /24 by default. Give the cluster a larger CIDR."},
}

// NoteIPsInUse says how many pods of the node have an IP, which tells a leak from a range that is too small.
func NoteIPsInUse(c *stuck.Case) {
	c.Note("The number of pods on node %s that have their own IP is %d.", c.Node, IPsInUse(c))
}

// IPsInUse counts the pods of the case's node that have an IP of the pod network.
func IPsInUse(c *stuck.Case) int {
	count := 0
	for _, pod := range c.PodsOn(c.Node) {
		if !pod.Spec.HostNetwork && !pod.Finished() && pod.SandboxLost() == 0 && len(pod.IPs()) > 0 {
			count++
		}
	}
	return count
}

// RangeFull is the Check of a text that proves that the node's range is full.
func RangeFull(c *stuck.Case) stuck.Proof {
	NoteIPsInUse(c)
	return stuck.Proved
}
