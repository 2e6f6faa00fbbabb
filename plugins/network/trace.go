package network

import (
	"cmp"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// trace gives a pod its addresses, and an address its pods and its node.
func trace(v *state.View, subject check.Subject) []check.Branch {
	var branches []check.Branch
	network := func(use address.Use) string {
		return cmp.Or(address.NetworkName(v.Quietly(), use), "the cluster network")
	}
	if ref := subject.Object; state.Pods.Is(ref) {
		if pod := state.Pods.Find(v, ref.Namespace, ref.Name); pod != nil && !pod.Finished() {
			for _, use := range address.Of(pod) {
				if !use.RepeatsStatus() {
					branches = append(branches, check.Branch{Text: "IP " + use.IP.String() + " on " + network(use), IP: use.IP})
				}
			}
		}
	}
	if !subject.IP.IsValid() {
		return branches
	}
	shown := map[*state.Pod]bool{}
	for use := range address.Live(v).On(subject.IP).All {
		if pod := use.Pod; !shown[pod] {
			shown[pod] = true
			branches = append(branches, check.About(state.Pods.Ref(pod), "has this IP on %s; %s on %s", network(use), pod.Status.Phase(), pod.Spec.NodeName))
		}
	}
	for _, node := range state.Nodes.All(v) {
		for _, own := range node.Status.Addresses {
			if ip, _ := address.Parse(own.Address); ip == subject.IP {
				branches = append(branches, check.About(state.Nodes.Ref(node), "this IP is the node's %s", own.Type))
			}
		}
	}
	for _, delegated := range address.AllNodeRanges(v) {
		if node := state.Nodes.Find(v, "", delegated.Node); node != nil && delegated.Prefix.Contains(subject.IP) {
			branches = append(branches, check.About(state.Nodes.Ref(node), "this IP is in the node's pod range %s", delegated.Prefix))
		}
	}
	return branches
}
