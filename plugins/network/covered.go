package network

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var coversNodes = &check.Rule{
	ID: "network.range-covers-nodes", Severity: check.Warning, Title: "A pod range that contains the IPs of nodes",
	Explanation: "The pod network overlaps the network of the nodes. Traffic to those nodes can be routed to pods, or can be sent without NAT. A pod can also be assigned a node's IP. " +
		"Cilium's default range of 10.0.0.0/8 and Calico's default range of 192.168.0.0/16 often cause this.",
	Silent: "The rule does not report a range from which no pod has an IP, or a node whose IP is in its own range. It also skips a node's additional IPs (such as the IP of its bridge), disabled IPPools, and virtual or emulated nodes.",
	Advice: "Move the pods to a range that none of your nodes or other networks uses. Do not edit a range that is in use. Add the new range, and then drain and replace the nodes one at a time.",

	NotInGate: true, Inputs: check.Inputs{Lists: []*state.Kind{state.Nodes.Kind, state.Pods.Kind}},
	Check: func(p *check.Pass) {
		hosts := hostsByIP(p.View)
		for _, r := range address.AllNodeRanges(p.View) {
			covered := slices.DeleteFunc(hostsIn(p.View, hosts, r.Prefix), func(h host) bool { return h.node.Name == r.Node })
			if r.Network == "" && len(covered) > 0 && isInUse(p.View, r) {
				f := coveredFinding(r.Prefix, "node "+r.Node, covered)
				f.Nodes, f.Advice = append(f.Nodes, r.Node), []check.Advice{check.Say(howToMove(p.View))}
				p.Report(f)
			}
		}
		for _, pools := range cni.Pools.All(p.View) {
			for _, pool := range pools(p.View) {
				if covered := hostsIn(p.View, hosts, pool.Range); len(covered) > 0 {
					p.Report(poolFinding(pool, covered))
				}
			}
		}
	},
}

// host is a node, and the IP by which the others reach it.
type host struct {
	node *state.Node
	ip   netip.Addr
}

// hostsByIP takes only each node's first InternalIP, because some clouds also list those of its bridge and tunnels.
func hostsByIP(v *state.View) []host {
	var hosts []host
	for _, node := range state.Nodes.All(v) {
		for _, listed := range node.Status.Addresses {
			if ip, ok := address.Parse(listed.Address); ok && listed.Type == "InternalIP" && !node.Virtual() {
				hosts = append(hosts, host{node, ip})
				break
			}
		}
	}
	slices.SortStableFunc(hosts, func(a, b host) int { return a.ip.Compare(b.ip) })
	return hosts
}

func hostsIn(v *state.View, sorted []host, prefix netip.Prefix) []host {
	first, _ := slices.BinarySearchFunc(sorted, prefix.Addr(), func(h host, ip netip.Addr) int { return h.ip.Compare(ip) })
	var found []host
	for _, h := range sorted[first:] {
		if !prefix.Contains(h.ip) {
			break
		}
		// A pod that emulates nodes, as KWOK's does, gives them its own IP.
		if !podIPs(v)[h.ip.String()] {
			found = append(found, h)
		}
	}
	return found
}

var podIPs = state.Derive(func(v *state.View) map[string]bool {
	ips := map[string]bool{}
	for pod := range state.Pods.Each(v) {
		if !pod.Spec.HostNetwork && pod.Running() {
			ips[pod.Status.PodIP()] = true
		}
	}
	return ips
})

// isInUse rules out a podCIDR that the network plugin ignores.
func isInUse(v *state.View, r address.Range) bool {
	inside, outside := sortByRange(v, r.Node, []netip.Prefix{r.Prefix})
	return len(inside) > len(outside)
}

func coveredFinding(prefix netip.Prefix, owner string, covered []host) check.Finding {
	f := check.Finding{Subject: prefix.String(), Details: map[string]string{"range": prefix.String()}}
	var hosts []string
	for _, h := range covered {
		hosts = append(hosts, fmt.Sprintf("%s (%s)", h.node.Name, h.ip))
		f.Objects, f.Nodes = append(f.Objects, state.Nodes.Ref(h.node)), append(f.Nodes, h.node.Name)
	}
	const shown = 3
	f.Summary = fmt.Sprintf("The pod range %s of %s overlaps the nodes' own network, so pods may not reach %s.", prefix, owner, text.Some(hosts, shown))
	f.Evidence = []string{fmt.Sprintf("Pods get their IPs from this range, and the range contains the InternalIP of %s.", text.Count(len(covered), "node"))}
	return f
}

// poolFinding is only suspected, because the blocks that are given out may never come near the nodes.
func poolFinding(pool cni.Pool, covered []host) check.Finding {
	f := coveredFinding(pool.Range, pool.Object.String(), covered)
	f.Confidence, f.Objects = check.Suspected, append([]state.Ref{pool.Object}, f.Objects...)
	f.Advice = []check.Advice{check.Say("Add an IPPool that overlaps none of your nodes or other networks, and set disabled: true in the old IPPool. " +
		"Re-create the pods a few at a time. Delete the old IPPool only when no pod has an IP from it.")}
	return f
}

func howToMove(v *state.View) string {
	const how = "Choose a pod network that overlaps none of your nodes or other networks. "
	if cni.Cilium.Recognised(v) {
		return how + "In Cilium's cluster-pool mode, the pod network is the Helm value clusterPoolIPv4PodCIDRList, whose default is 10.0.0.0/8. " +
			"Nodes keep the ranges that they have, so plan to replace every node, or to rebuild the cluster."
	}
	return how + "Set the pod network with --cluster-cidr of kube-controller-manager, and with the matching setting of the network plugin. " +
		"A node's podCIDR cannot be changed, so plan to replace every node, or to rebuild the cluster."
}
