package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var cidrOverlap = address.Overlap(check.Rule{
	ID: "network.cidr-overlap", Severity: check.Critical, Title: "Two nodes with overlapping pod CIDRs",
	Explanation: "Each node allocates IPs from its range without coordinating with the other node, and routes to that range can lead to either node. " +
		"The rule checks the ranges that the CNI plugin uses: the Node's podCIDR, the pod CIDRs of the CiliumNode, or the node annotation of OVN-Kubernetes.",
	Silent: "The rule does not report adjacent ranges, the IPv4 and IPv6 ranges of one node, different OVN networks, virtual nodes, or a podCIDR that the CNI plugin does not use.",
	Advice: "A node's range cannot be changed. Drain the newer node, and delete its Node object and any CiliumNode. Then reboot the node, and let it register again.",

	Inputs: check.Inputs{Lists: []*state.Kind{state.Nodes.Kind}},
})

func podCIDRs(v *state.View) []address.Range {
	if slices.ContainsFunc(address.IgnoresPodCIDR.All(v), func(ignores func(*state.View) bool) bool { return ignores(v) }) {
		return nil
	}
	nodes := state.Nodes.All(v)
	ranges := make([]address.Range, 0, len(nodes))
	for _, node := range nodes {
		for _, cidr := range append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...) {
			if prefix, err := netip.ParsePrefix(cidr); err == nil && !node.Virtual() {
				ranges = append(ranges, address.Range{Prefix: prefix.Masked(), Node: node.Name})
			} else if address.Redacted(cidr) {
				v.Gap("the pod CIDRs of nodes have been redacted")
			}
		}
	}
	return slices.Compact(ranges)
}

var outsideRange = &check.Rule{
	ID: "network.outside-range", Severity: check.Warning, Title: "A pod whose IP is not in its node's range",
	Explanation: "The pod got its IP before the node's range changed, or before the CNI plugin was installed on the node, for example from the runtime's default bridge. Other nodes cannot reach the pod. " +
		"The rule knows that the range is in use because all newer pods on the node have IPs in it.",
	Silent: "The rule does not report nodes on which no newer pod is in the range, clusters where most nodes have no pod in their range, or IPAM plugins that do not use the range. " +
		"It also skips hostNetwork pods, VMs, and pods that use another default network or an Antrea pool.",
	Advice: "Re-create the pod.",
	Repair: "The repair re-creates the pod. For a pod without a controller, the finding only gives advice.",

	TwoLooks: true, Inputs: cni.Inputs(), Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		address.Live(p.View) // It notes addresses that cannot be read.
		byNode := map[string][]netip.Prefix{}
		for _, r := range address.AllNodeRanges(p.View) {
			if r.Network == "" {
				byNode[r.Node] = append(byNode[r.Node], r.Prefix)
			}
		}
		inUse := sync.OnceValue(func() bool { return mostNodesFollow(p.View, byNode) })
		for node, ranges := range byNode {
			for _, use := range olderOutside(p.View, node, ranges) {
				if inUse() {
					p.Report(outsideFinding(p, use, ranges))
				}
			}
		}
	},
}

// mostNodesFollow rules out an allocator that ignores the ranges, and has hit one of them by chance.
func mostNodesFollow(v *state.View, byNode map[string][]netip.Prefix) bool {
	follow, ignore := 0, 0
	for node, ranges := range byNode {
		switch inside, outside := sortByRange(v, node, ranges); {
		case len(inside) > 0:
			follow++
		case len(outside) > 0:
			ignore++
		}
	}
	return follow >= ignore
}

// olderOutside returns the uses outside a node's ranges, if they are all older than those within.
func olderOutside(v *state.View, node string, ranges []netip.Prefix) []address.Use {
	if !slices.ContainsFunc(v.PodsOn(node), func(pod *state.Pod) bool { return showsOneOutside(pod, ranges) }) {
		return nil // Nearly every node, for a fraction of the work below.
	}
	inside, outside := sortByRange(v, node, ranges)
	var lastOutside, firstInside state.Time
	for _, use := range inside {
		firstInside = min(cmp.Or(firstInside, use.Pod.Started()), use.Pod.Started())
	}
	for _, use := range outside {
		lastOutside = max(lastOutside, use.Pod.Created) // A container may have restarted since, but the sandbox has not.
	}
	if firstInside <= lastOutside {
		return nil
	}
	return outside
}

// antreaPoolsKey is how a pod asks Antrea for an address from a pool, and not from its node's range.
const antreaPoolsKey = "ipam.antrea.io/ippools"

// sortByRange divides the addresses on a node that should have come from its ranges.
func sortByRange(v *state.View, node string, ranges []netip.Prefix) (inside, outside []address.Use) {
	for _, pod := range v.PodsOn(node) {
		if !pod.Running() || !cni.Judged(v, pod) || holder.Of(v, pod) != state.Pods.Ref(pod) || pod.Annotations.Has(antreaPoolsKey) {
			continue
		}
		for _, use := range address.Of(pod) {
			sameFamily := slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Addr().Is4() == use.IP.Is4() })
			switch {
			case !use.InStatus(), !sameFamily, address.NetworkOf(v.Quietly(), use).Name != "":
			case address.InAny(ranges, use.IP):
				inside = append(inside, use)
			default:
				outside = append(outside, use)
			}
		}
	}
	return inside, outside
}

func showsOneOutside(pod *state.Pod, ranges []netip.Prefix) bool {
	return !pod.Spec.HostNetwork && slices.ContainsFunc(pod.IPs(), func(text string) bool {
		ip, _ := address.Parse(text)
		return !address.InAny(ranges, ip)
	})
}

func outsideFinding(p *check.Pass, use address.Use, ranges []netip.Prefix) check.Finding {
	f := cni.PodFinding(use.Pod, fmt.Sprintf("The pod's IP %s is outside the range of node %s, so other nodes cannot reach the pod.", use.IP, use.Pod.Spec.NodeName),
		"pods on this node have IPs outside the node's range, so other nodes cannot reach them.")
	f.Details = map[string]string{"ip": use.IP.String()}
	f.Evidence = []string{fmt.Sprintf("The node's range is %s, and every pod that started on the node later has an IP in that range.", ranges)}
	cni.Readdress("network")(p, &f, use.Pod, func(_ *state.View, current *state.Pod) error {
		if !slices.Contains(current.IPs(), use.IP.String()) {
			return fmt.Errorf("pod %s no longer has IP %s", current.Key(), use.IP)
		}
		return nil
	})
	return f
}
