package network

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// ownRanges are the systems that never take a pod's address from Node.spec.podCIDR.
var ownRanges = []string{"AWS VPC CNI", "Kube-OVN", "OVN-Kubernetes", "Weave Net"}

func hasOwnRanges(v *state.View) bool {
	annotated := slices.ContainsFunc(state.Nodes.All(v), func(node *state.Node) bool { return node.Annotations.Has(ovnSubnetsKey) })
	return annotated || slices.ContainsFunc(cni.Systems(v.Quietly()), func(name string) bool { return slices.Contains(ownRanges, name) })
}

// ownRecords are the systems that keep IP records of their own, whichever IPAM plugin the nodes also call.
var ownRecords = append([]string{"Spiderpool"}, ownRanges...)

// networkSystems names what gives pods their IPs. A plugin that checks a
// system's records names that system too, and its entry takes precedence.
func networkSystems(v *state.View) []check.System {
	var addressed *state.Pod
	nodes := map[string]bool{}
	for pod := range state.Pods.Each(v) {
		if !pod.Spec.HostNetwork && pod.Status.PodIP() != "" && pod.Running() {
			addressed, nodes[pod.Spec.NodeName] = pod, true
		}
	}
	var systems []check.System
	add := func(name, unchecked string) {
		systems = append(systems, check.System{Area: check.Network, Name: name, Unchecked: unchecked})
	}
	allocator := nodeAllocator(v, nodes)
	if allocator != nil {
		systems = append(systems, *allocator)
	}
	for _, name := range cni.Systems(v) {
		if allocator == nil || slices.Contains(ownRecords, name) {
			add(name, leaksUnchecked(name))
		} else {
			// It leaves its records to the allocator, whose entry says how far they were checked.
			systems = append(systems, check.System{Area: check.Network, Name: name})
		}
	}
	if len(systems) == 0 && addressed != nil && !address.Recorded(v, addressed) {
		add("an unrecognised CNI plugin", "IP leaks were not checked: this CNI plugin is not supported.")
	}
	for _, definition := range attach.Definitions.All(v) {
		if ipam := definition.Spec.Config.IPAM; ipam != nil && !ipam.Whereabouts() && ipam.Type != "" && ipam.Type != "static" {
			name := ipam.Type + " IPAM"
			add(name, leaksUnchecked(name))
		}
	}
	return systems
}

func leaksUnchecked(system string) string {
	return "IP leaks were not checked for " + system + ": it keeps its own record of IPs, which was not read."
}

// nodeAllocator returns the IPAM plugin that node evidence shows on some of these nodes, or nil.
func nodeAllocator(v *state.View, nodes map[string]bool) *check.System {
	for _, allocator := range cni.NodeAllocators.All(v) {
		unchecked := 0
		for node := range nodes {
			if !allocator.CheckedOn(v, node) {
				unchecked++
			}
		}
		if unchecked == len(nodes) {
			continue
		}
		system := &check.System{Area: check.Network, Name: allocator.Name}
		if unchecked > 0 {
			system.Unchecked = "IP leaks were not checked on " + text.Count(unchecked, "node") + ": no node evidence shows the records of " + allocator.Name + " there."
			system.Remedy = "To check them, give --evidence the output of `kubectl safety collect NODE`."
		}
		return system
	}
	return nil
}
