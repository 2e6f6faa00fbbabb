package guard

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// unverifiedNode may hold anything, because we cannot see what runs on it.
type unverifiedNode struct {
	name, why string
	// mayBeOff means that nothing speaks against its being powered off.
	mayBeOff bool
}

// unverifiedFor returns those of the nodes that could hold what is released.
func (g *Guards) unverifiedFor(v *state.View, release *check.Release) []unverifiedNode {
	switch {
	case release.Node == "":
		return g.allUnverified(v)
	case release.Address && state.Nodes.Gone(v, "", release.Node):
		return filter.Keep(g.deletedNodes(v), func(node unverifiedNode) bool { return node.name == release.Node })
	}
	if node := g.verify(v, release.Node); node != nil {
		return []unverifiedNode{*node}
	}
	return nil
}

func (g *Guards) findUnverified(v *state.View) []unverifiedNode {
	if !state.Nodes.Whole(v) {
		return nil
	}
	found := g.deletedNodes(v)
	for _, node := range state.Nodes.All(v) {
		// Only IPs can be on any node, and accepting a node spares the watch of the Leases.
		if node.Virtual() || g.attest.accepts(node.Name) {
			continue
		}
		if unverified := g.verify(v, node.Name); unverified != nil {
			found = append(found, *unverified)
		}
	}
	return found
}

// deletedNodes are unverified, because deleting a Node stops nothing on its machine.
func (g *Guards) deletedNodes(v *state.View) []unverifiedNode {
	var found []unverifiedNode
	for _, name := range v.Departed() {
		if !g.attest.poweredOff(name) {
			found = append(found, unverifiedNode{name: name, why: "its Node was deleted lately, which stops nothing on the machine", mayBeOff: true})
			continue
		}
		hasLease := state.NodeLeases.Find(v, corev1.NamespaceNodeLease, name) != nil
		if hasLease && leaseMoved(v.WatchedPulse(name)) {
			found = append(found, *notOff(name, errLeaseRenewed))
		}
	}
	return found
}

func notOff(name string, signOfLife error) *unverifiedNode {
	return &unverifiedNode{name: name, why: fmt.Sprintf("%s is refused: %v", FlagPoweredOff, signOfLife)}
}

// verify returns nil for a node of which we know what it runs, or that it runs nothing.
func (g *Guards) verify(v *state.View, name string) *unverifiedNode {
	read, asked := v.Runtime(name)
	switch {
	case !asked, read.Outcome == state.Complete:
		return nil
	case g.attest.poweredOff(name):
		if err := checkLooksOff(v, name); err != nil {
			return notOff(name, err)
		}
		return nil
	case read.Outcome == state.Unsupported:
		// Its list of wanted pods serves, together with a Lease that shows it to be up to date.
		if desired, asked := v.Desired(name); asked && desired.Outcome != state.Complete {
			return &unverifiedNode{name: name, why: desired.Reason}
		}
		return verifyByLease(v, name)
	case read.Denied():
		return verifyByLease(v, name)
	case read.Outcome == state.Refused:
		return &unverifiedNode{name: name, why: read.Reason} // Only a machine that is up refuses a connection.
	}
	node := state.Nodes.Find(v.Quietly(), "", name)
	return &unverifiedNode{name: name, why: read.Reason, mayBeOff: node != nil && !node.Ready()}
}

// verifyByLease trusts a kubelet that is in touch with the API server to have stopped its deleted pods.
func verifyByLease(v *state.View, name string) *unverifiedNode {
	pulse := v.WatchedPulse(name)
	if leaseMoved(pulse) && justCameBack(v, name) {
		why := fmt.Sprintf("it has just come back, and its kubelet may need %.0f s to stop deleted pods", catchUp.Seconds())
		return &unverifiedNode{name: name, why: why}
	}
	switch pulse {
	case state.Beating, leaseUnread:
		return nil
	}
	return &unverifiedNode{name: name, why: "its Lease is not being renewed", mayBeOff: pulse == state.Frozen}
}

func refuseUnverified(nodes []unverifiedNode, isAddress bool) check.Verdict {
	const shown = 5
	var reasons []string
	for _, node := range nodes[:min(len(nodes), shown)] {
		reasons = append(reasons, fmt.Sprintf("%s (%s)", node.name, node.why))
	}
	if len(nodes) > shown {
		reasons = append(reasons, fmt.Sprintf("%d more", len(nodes)-shown))
	}

	remedy := "bring the kubelets back; or, if you have seen that the machines are powered off, say so"
	var flags []check.RequiredFlag
	for _, node := range nodes {
		switch {
		case node.mayBeOff:
			flags = append(flags, poweredOffFlag(node.name))
		case isAddress:
			remedy = "bring the kubelets back. Only if you have checked on each such node that the pods' sandboxes are gone, say so; " +
				"otherwise two pods get one address"
			flags = append(flags, noSandboxFlag(node.name))
		default:
			remedy = "bring the kubelet back, then run repair again"
		}
	}
	return check.Refuse("it may still be in use on a node that could not be inspected: "+strings.Join(reasons, "; "), remedy, flags...)
}
