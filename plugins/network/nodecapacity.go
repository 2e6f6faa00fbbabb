package network

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// nodeRange is a node's supply, measured.
type nodeRange struct {
	address.NodeSupply
	node  *state.Node
	usage check.NodeUsage
	// addressed counts the node's pods that have IPs, whether those are from this range or not.
	addressed int64
}

// measureNodes returns one range for each node and IP family, where the node's pods are seen to use it.
func measureNodes(v *state.View) []nodeRange {
	var supplies []address.NodeSupply
	for _, find := range address.NodeSupplies.All(v) {
		supplies = append(supplies, find(v)...)
	}
	// A podCIDR comes last, because it counts only where no allocator names another range.
	supplies = append(supplies, podCIDRSupplies(v)...)
	if len(supplies) == 0 || !state.Pods.Whole(v) {
		return nil
	}
	ranges := make([]nodeRange, 0, len(supplies))
	for _, supply := range supplies {
		if node := state.Nodes.Find(v, "", supply.Node); node != nil {
			ranges = append(ranges, measureNode(v, node, supply))
		}
	}
	ranges = keepThoseInUse(ranges)
	slices.SortStableFunc(ranges, func(a, b nodeRange) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.usage.Family, b.usage.Family), cmp.Compare(a.doubt(), b.doubt()))
	})
	return slices.CompactFunc(ranges, func(a, b nodeRange) bool { return a.Node == b.Node && a.usage.Family == b.usage.Family })
}

// doubt orders two accounts of one node's range: the allocator's own records go first.
func (r nodeRange) doubt() int {
	if r.Records == nil {
		return 1
	}
	return 0
}

// keepThoseInUse drops the ranges that the CNI plugin ignores. A node without pods is taken to be like most others.
func keepThoseInUse(ranges []nodeRange) []nodeRange {
	isFollowed := func(r nodeRange) bool { return r.usage.Used > r.addressed/2 }
	lead := map[check.IPFamily]int{}
	for _, r := range ranges {
		if isFollowed(r) {
			lead[r.usage.Family]++
		} else if r.addressed > 0 {
			lead[r.usage.Family]--
		}
	}
	return slices.DeleteFunc(ranges, func(r nodeRange) bool {
		if r.Records != nil {
			return false
		}
		return lead[r.usage.Family] <= 0 || r.addressed > 0 && !isFollowed(r)
	})
}

func podCIDRSupplies(v *state.View) []address.NodeSupply {
	cidrs := podCIDRs(v)
	supplies := make([]address.NodeSupply, 0, len(cidrs))
	for _, r := range cidrs {
		supplies = append(supplies, address.NodeSupply{Node: r.Node, Ranges: []netip.Prefix{r.Prefix}, Usable: address.HostLocal(r.Prefix)})
	}
	return supplies
}

func measureNode(v *state.View, node *state.Node, supply address.NodeSupply) nodeRange {
	r := nodeRange{NodeSupply: supply, node: node, usage: check.NodeUsage{Node: node.Name, Family: check.IPv4}}
	if supply.Ranges[0].Addr().Is6() {
		r.usage.Family = check.IPv6
	}
	for _, pod := range v.PodsOn(node.Name) {
		if !pod.Spec.HostNetwork && !pod.Finished() && pod.Status.PodIP() != "" {
			r.addressed++
		}
	}
	taken := make([]netip.Addr, 0, 256) // This much stays on the stack.
	if supply.Records != nil {
		taken = append(taken, supply.Records.Taken...)
	}
	for _, prefix := range supply.Ranges {
		r.usage.Ranges = append(r.usage.Ranges, prefix.String())
		for use := range address.Live(v).In(prefix).All {
			if use.InStatus() && use.Pod.Spec.NodeName == node.Name {
				taken = append(taken, use.IP)
			}
		}
	}
	slices.SortFunc(taken, netip.Addr.Compare)
	for _, ip := range slices.Compact(taken) {
		if supply.Usable.Contains(ip) {
			r.usage.Used++
		}
	}
	size := supply.Usable.Size()
	r.usage.Capacity = check.Capacity{Size: size, Free: size - r.usage.Used, AtMost: supply.Records == nil}
	return r
}

// roomForPods is how many more pods the scheduler may place on a node. A hostNetwork pod takes a place, and no IP.
func roomForPods(v *state.View, node *state.Node) int64 {
	if !node.Ready() || node.Spec.Unschedulable || node.Virtual() {
		return 0
	}
	room := node.MaxPods()
	if room == 0 {
		// Snapshots of earlier releases do not have it.
		v.Notice("IP capacity was not checked for some nodes: their maxPods is not known")
	}
	for _, pod := range v.PodsOn(node.Name) {
		// A pod that is still starting has its place, and has yet to take its IP.
		hasAllItNeeds := pod.Spec.HostNetwork || pod.Status.PodIP() != ""
		if !pod.Finished() && hasAllItNeeds {
			room--
		}
	}
	return max(room, 0)
}

func judgeNode(p *check.Pass, r nodeRange) {
	free := r.usage.Free
	if r.Records != nil {
		free += r.Records.Leaked // The allocator's own rule reports those, and its repair frees them.
	}
	if !isNearlyFull(r.usage.Size, free) {
		return
	}
	room := roomForPods(p.View, r.node)
	if room <= free || exhaustedNodes(p.Quietly())[r.Node] {
		return
	}
	ranges := strings.Join(r.usage.Ranges, ", ")
	f := check.Finding{
		Subject: r.Node + "/" + string(r.usage.Family), Objects: []state.Ref{state.Nodes.Ref(r.node)}, Nodes: []string{r.Node},
		Summary:  fmt.Sprintf("Node %s has %s, but has room for %s.", r.Node, r.usage.Phrase(), text.Count(int(room), "more pod")),
		Fold:     check.Fold{Subject: "node ranges", Summary: "node ranges are nearly full, and their nodes have room for more pods."},
		Evidence: []string{fmt.Sprintf("The node's pods get their IPs from %s, which has %d IPs for pods. The node's maxPods is %d.", ranges, r.usage.Size, r.node.MaxPods())},
		Details:  detailsOf(r.usage.Size, r.usage.Free),
		Advice: []check.Advice{check.Say("Lower the kubelet's maxPods to fit the node's range, so that the scheduler places further pods elsewhere. " +
			"To run more pods on each node, give new nodes a larger range.")},
	}
	f.Details["needed"] = strconv.FormatInt(room, 10)
	p.Report(f)
}

// exhaustedNodes holds those on which a pod already waits for an IP, which is for network.exhausted to tell.
var exhaustedNodes = state.Derive(func(v *state.View) map[string]bool {
	nodes := map[string]bool{}
	for _, failure := range sandbox.Failures(v) {
		if _, isFull := sandbox.Exhaustion(failure.Event.Message); isFull {
			nodes[failure.Pod.Spec.NodeName] = true
		}
	}
	return nodes
})
