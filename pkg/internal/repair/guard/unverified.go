package guard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// unverifiedFor returns the unverified nodes that could be using the IP or the disk that is released.
func (g *Guards) unverifiedFor(v *state.View, release *check.Release) []node.Doubt {
	if release.Node != "" {
		return g.verify(v, release.Node, release.Address)
	}
	if name := release.RecordedOn; name != "" && state.Nodes.Gone(v, "", name) {
		return withMore(g.allUnverified(v), g.verify(v, name, release.Address))
	}
	return g.allUnverified(v)
}

// verify returns why a node is not verified, or nil if the node is verified.
func (g *Guards) verify(v *state.View, name string, isAddress bool) []node.Doubt {
	var doubt *node.Doubt
	if state.Nodes.Gone(v, "", name) {
		state.NodeLeases.All(v) // A Lease may be all that is left of a deleted node, so this read must succeed before a write.
		doubt = node.VerifyDeleted(v, name, g.attest.poweredOff(name))
	} else if doubt = node.Verify(v, name, g.attest.poweredOff(name)); doubt == nil && isAddress {
		doubt = node.VerifyStops(v, name)
	}
	if doubt == nil {
		return nil
	}
	return []node.Doubt{*doubt}
}

// withMore joins doubts into a new list, with one for each node.
func withMore(known, more []node.Doubt) []node.Doubt {
	if len(more) == 0 {
		return known
	}
	return slices.Concat(more, filter.Keep(known, func(doubt node.Doubt) bool {
		return !slices.ContainsFunc(more, func(other node.Doubt) bool { return other.Node == doubt.Node })
	}))
}

func (g *Guards) findUnverified(v *state.View) []node.Doubt {
	if !state.Nodes.Whole(v) {
		return nil
	}
	state.NodeLeases.All(v) // Without the Leases, a node that was deleted recently could be missed.
	names := slices.Clone(node.LatelyDeleted(v))
	for _, record := range state.Nodes.All(v) {
		// Only the release of an IP gets here, so --accept-uninspected applies. The Lease of an accepted node need not be watched.
		if !record.Virtual() && !g.attest.accepts(record.Name) {
			names = append(names, record.Name)
		}
	}
	var found []node.Doubt
	for _, name := range names {
		found = append(found, g.verify(v, name, true)...)
	}
	return found
}

func refuseUnverified(v *state.View, nodes []node.Doubt, isAddress bool) check.Verdict {
	const shown = 5
	var reasons []string
	for _, doubt := range nodes[:min(len(nodes), shown)] {
		reasons = append(reasons, fmt.Sprintf("%s (%s)", doubt.Node, doubt.Why))
	}
	if len(nodes) > shown {
		reasons = append(reasons, fmt.Sprintf("%d more", len(nodes)-shown))
	}

	remedy := "get the kubelets running again; or, if you have seen that the machines are powered off, confirm that"
	var flags []check.RequiredFlag
	for _, doubt := range nodes {
		switch {
		case doubt.MayBeOff:
			flags = append(flags, poweredOffFlag(v, doubt.Node))
		case doubt.Unstopped:
			remedy = "fix what keeps the pod sandbox from stopping, which is usually the CNI plugin; the CNI DEL call then frees the IP. " +
				"Confirm that the pods' sandboxes are gone only if you have checked that on each of these nodes"
			flags = append(flags, noSandboxFlag(doubt.Node))
		case isAddress:
			remedy = "get the kubelets running again. Confirm that the pods' sandboxes are gone only if you have checked that on each of these nodes; " +
				"otherwise two pods get the same IP"
			flags = append(flags, noSandboxFlag(doubt.Node))
		default:
			remedy = "get the kubelet running again, then run repair again"
		}
	}
	return check.Refuse("what the repair would free may still be in use on a node that could not be inspected: "+strings.Join(reasons, "; "), remedy, flags...)
}

// askKubeletOr returns the remedy, preceded by a way to make the kubelet answer if there is one.
func askKubeletOr(v *state.View, name string, read state.Read, remedy string) string {
	if read.Cause.AtTheNode() {
		return node.RemedyAtTheNode(read.Cause) + "; or " + remedy
	}
	if !read.Denied() || platform.ServiceOf(v, name, read.Reason).ClosesKubelets {
		return remedy
	}
	return "run with the role that `kubectl safety rbac --kubelets` prints; or " + remedy
}
