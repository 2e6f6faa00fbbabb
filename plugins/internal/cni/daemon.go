// Package cni holds what the CNI plugins' rules share: their node daemons,
// their validators, and the re-creation of a pod that came up before them.
package cni

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cniconf"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// settled is how long a daemon must have run before it is trusted to have installed its plugin.
const settled = time.Minute

// Inputs is what this package reads.
func Inputs() check.Inputs {
	return check.Inputs{Lists: []*state.Kind{state.Pods.Kind, state.Nodes.Kind}, OnDemand: []*state.Kind{state.DaemonSets.Kind, attach.Definitions.Kind}}.
		With(redirects.Inputs()).With(cniconf.InEffect.Inputs())
}

// Daemon is the DaemonSet that installs a plugin on each node, in any namespace.
type Daemon struct {
	// Label and Name are the label that marks its pods, and its value.
	Label, Name string
	Container   string
	// Signs recognises it under another label, by the name of its DaemonSet, or the name or image of a container.
	Signs *regexp.Regexp
	// Marked recognises a daemon that no single label marks. It may be nil.
	Marked func(*state.Pod) bool
}

// Is reports one of the daemon's pods.
func (d Daemon) Is(pod *state.Pod) bool {
	if pod.Labels().Get(d.Label) == d.Name || d.Marked != nil && d.Marked(pod) {
		return true
	}
	if !pod.ControlledBy("DaemonSet") {
		return false
	}
	return d.Signs.MatchString(pod.Controller().Name) || slices.ContainsFunc(pod.Spec.Containers, func(container state.Container) bool {
		return d.Signs.MatchString(container.Name) || d.Signs.MatchString(container.Image)
	})
}

// firstPods remembers AnyPod, by the daemon's name.
var firstPods = state.Derive(func(v *state.View) map[string]*state.Pod {
	state.Pods.Each(v) // The answers last as long as this list.
	return map[string]*state.Pod{}
})

// AnyPod returns one of the daemon's pods, on whichever node, or nil.
func (d Daemon) AnyPod(v *state.View) *state.Pod {
	known := firstPods(v)
	if pod, ok := known[d.Name]; ok {
		return pod
	}
	known[d.Name] = nil
	for pod := range state.Pods.Each(v) {
		if d.Is(pod) {
			known[d.Name] = pod
			break
		}
	}
	return known[d.Name]
}

// Recognised reports that some pod of the cluster is the daemon's.
func (d Daemon) Recognised(v *state.View) bool { return d.AnyPod(v) != nil }

// mayBeDisguised reports that the daemon is recognised nowhere, while something else on a node could be it.
func (d Daemon) mayBeDisguised(v *state.View, node string) bool {
	return !d.Recognised(v) && slices.ContainsFunc(v.PodsOn(node), func(pod *state.Pod) bool { return pod.Controller() != nil && pod.Ready() && perNode(pod) })
}

// perNode reports a controller that may run one pod on each node, as those of other kinds than Kubernetes' own can.
func perNode(pod *state.Pod) bool {
	return !slices.ContainsFunc([]string{"ReplicaSet", "StatefulSet", "ReplicationController", "Job"}, pod.ControlledBy)
}

// Among returns the daemon's pod of one node's pods, or nil.
func (d Daemon) Among(pods []*state.Pod) *state.Pod {
	if i := slices.IndexFunc(pods, func(pod *state.Pod) bool { return d.Is(pod) && !pod.Terminating() && !pod.Finished() }); i >= 0 {
		return pods[i]
	}
	return nil
}

// On returns the daemon's listed pod on a node, or nil.
func (d Daemon) On(v *state.View, node string) *state.Pod { return d.Among(v.PodsOn(node)) }

// Started is when the installer began, or 0 if the pod is nil or not Ready.
func (d Daemon) Started(pod *state.Pod) state.Time {
	if pod == nil || !pod.Ready() {
		return 0
	}
	if status := pod.ContainerStatus(d.Container); status != nil && status.State.Running != nil {
		return status.State.Running.StartedAt
	}
	return pod.Started()
}

// working says, from fresh reads, why a node's daemon cannot be relied on yet.
func (d Daemon) working(v *state.View, node string) error {
	pods, _ := state.Pods.Select(v, state.OnNode(node))
	switch started := d.Started(d.Among(pods)); {
	case started == 0:
		return fmt.Errorf("the %s pod is not Ready on %s", d.Name, node)
	case v.Now().Sub(started) < settled:
		return fmt.Errorf("the %s pod on %s has run for less than %s", d.Name, node, settled)
	}
	return nil
}

// obstacle says why a new pod would come up as broken as the old one, or returns nil.
func (d Daemon) obstacle(v *state.View, node string) *check.Repair {
	pod := d.On(v, node)
	if d.Started(pod) == 0 {
		return check.Blocked(fmt.Sprintf("the CNI DaemonSet is the cause: %s is not Ready on %s, so a new pod would be broken too", d.Name, node),
			"get that DaemonSet pod running, then run repair again")
	}
	if !pod.ControlledBy("DaemonSet") {
		return nil
	}
	if set, _ := v.Controller(pod); set != nil && set.Status.Updated < set.Status.Desired {
		return check.Blocked(fmt.Sprintf("DaemonSet %s is being rolled out, and a new pod could be scheduled to a node that is being updated", set.Key()),
			"wait for the rollout, then run repair again")
	}
	return nil
}

// Judged reports a pod that the rules look at: on the pod network of a Ready Linux node, and not on its way out.
func Judged(v *state.View, pod *state.Pod) bool {
	if pod.Spec.HostNetwork || pod.Terminating() || pod.Status.Phase() == "Succeeded" || pod.Spec.NodeName == "" {
		return false
	}
	node := state.Nodes.Find(v, "", pod.Spec.NodeName)
	if node == nil {
		// Someone who may list only pods still learns what they show.
		return !state.Nodes.Whole(v)
	}
	return node.Ready() && !node.Windows() && !node.Virtual()
}

// PodFinding is a finding on one pod, which folds with others of its node.
func PodFinding(pod *state.Pod, summary, folded string) check.Finding {
	return check.Finding{
		Subject: pod.Key(), Summary: summary, Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName},
		Fold: check.Fold{Subject: "node " + pod.Spec.NodeName, Summary: folded},
	}
}

// Explain quotes, in a finding on a node's daemon, the sandbox error that names its plugin or that the daemon's own pod has.
func (d Daemon) Explain(v *state.View, f *check.Finding, node string) {
	plugin := strings.TrimSuffix(d.Name, "-node")
	sandbox.Explain(v.Quietly(), f, func(failure sandbox.Failure) bool {
		return failure.Pod.Spec.NodeName == node && (d.Is(failure.Pod) || strings.Contains(failure.Event.Message, plugin))
	})
}

// NewerPods returns, of one node's pods, those that were made once the daemon had had time to install its plugin.
func (d Daemon) NewerPods(pods []*state.Pod) []*state.Pod {
	started := d.Started(d.Among(pods))
	return slices.DeleteFunc(slices.Clone(pods), func(pod *state.Pod) bool {
		return started == 0 || pod.Terminating() || pod.Created.Sub(started) <= settled
	})
}
