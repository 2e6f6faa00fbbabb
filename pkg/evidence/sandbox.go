package evidence

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Sandbox is a pod sandbox of the node's container runtime.
type Sandbox struct {
	ID        string     `json:"id"`
	Namespace string     `json:"namespace"`
	Name      string     `json:"name"`
	UID       string     `json:"uid"`
	Created   state.Time `json:"created"`
	// Ready is false for one that has been stopped.
	Ready  bool `json:"ready,omitempty"`
	Static bool `json:"static,omitempty"`
	// IPs is empty on the host's network.
	IPs []netip.Addr `json:"ips,omitempty"`
	// Containers names those that run.
	Containers []string `json:"containers,omitempty"`
}

// Key is the pod as namespace/name.
func (s Sandbox) Key() string { return state.Key(s.Namespace, s.Name) }

// Sandboxes is in all evidence.
var Sandboxes = Define("sandboxes", func(ctx context.Context, host Host) ([]Sandbox, error) { return host.Sandboxes(ctx) })

// Sandbox returns a pod's sandbox, if one was ready.
func (n *Node) Sandbox(v *state.View, uid string) (Sandbox, bool) {
	sandboxes, _ := Sandboxes.Of(v, n)
	if i := slices.IndexFunc(sandboxes, func(s Sandbox) bool { return s.UID == uid && s.Ready }); i >= 0 {
		return sandboxes[i], true
	}
	return Sandbox{}, false
}

// Ghost is one that a kubelet or a node's runtime shows.
type Ghost struct {
	state.Ghost
	// Evidence is nil where the kubelet shows it.
	Evidence *Node
}

// Ghosts returns the kubelets' ghosts, and those that evidence shows where a kubelet did not say what it runs.
func Ghosts(v *state.View) []Ghost { return ghosts(v) }

var ghosts = state.Derive(func(v *state.View) []Ghost {
	var found []Ghost
	proven := map[[2]string]bool{}
	for _, n := range All(v) {
		if _, answered := v.Kubelets().Running[n.Name]; answered {
			continue
		}
		sandboxes, _ := Sandboxes.Of(v, n)
		for _, sandbox := range sandboxes {
			if ghost, ok := n.ghost(v, sandbox); ok {
				found, proven[[2]string{n.Name, sandbox.UID}] = append(found, ghost), true
			}
		}
	}
	for _, ghost := range v.Ghosts() {
		if !proven[[2]string{ghost.Node, ghost.UID}] {
			found = append(found, Ghost{Ghost: ghost})
		}
	}
	return found
})

func (n *Node) ghost(v *state.View, sandbox Sandbox) (Ghost, bool) {
	// A dump that is older than the sandbox cannot have its pod.
	if len(sandbox.Containers) == 0 || sandbox.Static || sandbox.Created >= v.Now() {
		return Ghost{}, false
	}
	// The pod that collected the evidence is in it, and was seen to end.
	if strings.HasPrefix(sandbox.Name, CollectorPrefix) {
		return Ghost{}, false
	}
	if listed := state.Pods.Find(v, sandbox.Namespace, sandbox.Name); listed != nil && listed.RuntimeUID() == sandbox.UID {
		return Ghost{}, false
	}
	successor, presence := state.Pods.Get(v, sandbox.Namespace, sandbox.Name)
	if presence == state.Unknown || presence == state.Present && successor.RuntimeUID() == sandbox.UID {
		return Ghost{}, false
	}
	// The pod may simply have been deleted, and stopped, after the evidence was collected.
	replacedBefore := successor != nil && n.Time.Sub(successor.Created) > ClockSlack
	if !replacedBefore && !n.kubeletIdleSince(v) {
		if !v.Waiting() {
			v.Notice("pods of " + n.Name + " have been deleted that ran when its evidence was collected; if fresh evidence has them too, they are ghosts")
		}
		return Ghost{}, false
	}
	pod := &state.Pod{Meta: state.Meta{Namespace: sandbox.Namespace, Name: sandbox.Name, UID: sandbox.UID}}
	ghost := state.Ghost{Pod: pod, Node: n.Name, Successor: successor}
	for _, name := range sandbox.Containers {
		ghost.Containers = append(ghost.Containers, state.Container{Name: name})
	}
	return Ghost{Ghost: ghost, Evidence: n}, true
}

// kubeletIdleSince reports a kubelet that has not worked since the evidence was collected, and so has stopped nothing.
func (n *Node) kubeletIdleSince(v *state.View) bool {
	lease := state.NodeLeases.Find(v, state.NodeLeases.Only, n.Name)
	if lease == nil && !state.NodeLeases.Whole(v) || lease != nil && lease.Spec.RenewTime > n.Time {
		return false
	}
	read, _ := v.Runtime(n.Name)
	return read.Outcome == state.Refused || v.Pulse(n.Name) == state.Frozen
}

// CollectorPrefix starts the names of the pods that `collect` runs.
const CollectorPrefix = "kubectl-safety-collect-"
