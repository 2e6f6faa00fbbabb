package address

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Range is a masked prefix from which one node gives addresses to its pods.
type Range struct {
	Prefix netip.Prefix
	Node   string
	// Network is "" for the cluster network.
	Network string
}

// InAny reports whether one of the prefixes contains an IP. Unlike a Set, it allocates nothing.
func InAny(prefixes []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(prefixes, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}

// Overlaps yields each range that lies within another node's, with that one.
func Overlaps(ranges []Range) iter.Seq2[Range, Range] {
	// In this order a prefix comes right before all that it holds.
	slices.SortFunc(ranges, func(a, b Range) int {
		return cmp.Or(cmp.Compare(a.Network, b.Network), a.Prefix.Addr().Compare(b.Prefix.Addr()), cmp.Compare(a.Prefix.Bits(), b.Prefix.Bits()), cmp.Compare(a.Node, b.Node))
	})
	return func(yield func(Range, Range) bool) {
		var outer Range
		for _, r := range ranges {
			if outer.Network != r.Network || !outer.Prefix.Overlaps(r.Prefix) {
				outer = r
			} else if r.Node != outer.Node && !yield(r, outer) {
				return
			}
		}
	}
}

// NodeRanges holds the functions that return the ranges delegated to nodes.
var NodeRanges = state.NewSlot[func(*state.View) []Range]()

// IgnoresPodCIDR holds the functions that report an allocator for which Node.spec.podCIDR means nothing.
var IgnoresPodCIDR = state.NewSlot[func(*state.View) bool]()

// AllNodeRanges returns those of every plugin.
func AllNodeRanges(v *state.View) []Range { return slices.Clone(allNodeRanges(v)) }

var allNodeRanges = state.Derive(func(v *state.View) []Range {
	var ranges []Range
	for _, find := range NodeRanges.All(v) {
		ranges = append(ranges, find(v)...)
	}
	return ranges
})

// Overlap completes a rule that finds two nodes which hand out the same addresses.
func Overlap(rule check.Rule) *check.Rule {
	rule.Check = func(p *check.Pass) {
		for inner, outer := range Overlaps(AllNodeRanges(p.View)) {
			nodes := []string{min(inner.Node, outer.Node), max(inner.Node, outer.Node)}
			f := check.Finding{
				Subject: strings.Join(nodes, ","), Nodes: nodes,
				Summary:  fmt.Sprintf("Nodes %s and %s both allocate pod IPs from %s.", nodes[0], nodes[1], inner.Prefix),
				Fold:     check.Fold{Subject: "node " + outer.Node, Summary: "other nodes have pod CIDRs within the pod CIDR of this node."},
				Evidence: []string{fmt.Sprintf("Node %s has the range %s, and node %s has the range %s.", outer.Node, outer.Prefix, inner.Node, inner.Prefix)},
			}
			for _, name := range nodes {
				ref := state.Nodes.Named("", name)
				if node := state.Nodes.Find(p.View, "", name); node != nil {
					ref = state.Nodes.Ref(node)
				}
				f.Objects = append(f.Objects, ref)
			}
			p.Report(f)
		}
	}
	return &rule
}
