package guard

import (
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// unverifiedFor returns those of the nodes that could hold what is released.
func (g *Guards) unverifiedFor(v *state.View, release *check.Release) []node.Doubt {
	switch {
	case release.Node == "":
		return g.allUnverified(v)
	case release.Address && state.Nodes.Gone(v, "", release.Node):
		return filter.Keep(g.deletedNodes(v), func(doubt node.Doubt) bool { return doubt.Node == release.Node })
	}
	if doubt := node.Verify(v, release.Node, g.attest.poweredOff(release.Node)); doubt != nil {
		return []node.Doubt{*doubt}
	}
	return nil
}

func (g *Guards) findUnverified(v *state.View) []node.Doubt {
	if !state.Nodes.Whole(v) {
		return nil
	}
	found := g.deletedNodes(v)
	for _, record := range state.Nodes.All(v) {
		// Only IPs can be on any node, and accepting a node spares the watch of the Leases.
		if record.Virtual() || g.attest.accepts(record.Name) {
			continue
		}
		if doubt := node.Verify(v, record.Name, g.attest.poweredOff(record.Name)); doubt != nil {
			found = append(found, *doubt)
		}
	}
	return found
}

// deletedNodes are unverified, because deleting a Node stops nothing on its machine.
func (g *Guards) deletedNodes(v *state.View) []node.Doubt {
	state.NodeLeases.All(v) // A Lease may be all that is left of a node, so a write cannot do without them.
	var found []node.Doubt
	for _, name := range node.LatelyDeleted(v) {
		if doubt := node.VerifyDeleted(v, name, g.attest.poweredOff(name)); doubt != nil {
			found = append(found, *doubt)
		}
	}
	return found
}

func refuseUnverified(nodes []node.Doubt, isAddress bool) check.Verdict {
	const shown = 5
	var reasons []string
	for _, doubt := range nodes[:min(len(nodes), shown)] {
		reasons = append(reasons, fmt.Sprintf("%s (%s)", doubt.Node, doubt.Why))
	}
	if len(nodes) > shown {
		reasons = append(reasons, fmt.Sprintf("%d more", len(nodes)-shown))
	}

	remedy := "bring the kubelets back; or, if you have seen that the machines are powered off, say so"
	var flags []check.RequiredFlag
	for _, doubt := range nodes {
		switch {
		case doubt.MayBeOff:
			flags = append(flags, poweredOffFlag(doubt.Node))
		case isAddress:
			remedy = "bring the kubelets back. Only if you have checked on each such node that the pods' sandboxes are gone, say so; " +
				"otherwise two pods get one address"
			flags = append(flags, noSandboxFlag(doubt.Node))
		default:
			remedy = "bring the kubelet back, then run repair again"
		}
	}
	return check.Refuse("it may still be in use on a node that could not be inspected: "+strings.Join(reasons, "; "), remedy, flags...)
}
