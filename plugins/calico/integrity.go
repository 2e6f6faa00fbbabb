package calico

import (
	"fmt"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var wrongNode = &check.Rule{
	ID: "calico.wrong-node", Severity: check.Critical, Title: "A live address that is recorded on another node",
	Explanation: "Calico's collector takes such an entry for a leak, and frees it under the running pod after its grace period, by default 15 minutes.",
	Silent:      "VMs, borrowed addresses, and entries whose node name is that of no Node.",
	Advice:      "Re-create the pod now, before its address is freed.",

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		if applies(p) == nil {
			return
		}
		ledger := allocator.Ledger(p.View)
		for allocation := range ledger.Allocations {
			for use := range ledger.Uses(allocation).All {
				recorded, actual := holderOf(allocation).node(), use.Pod.Spec.NodeName
				if use.InStatus() && recorded != actual && allocation.Names(use.Pod) && use.Active(p.View) && state.Nodes.Find(p.View, "", recorded) != nil {
					f := allocation.Finding(p.View)
					f.Summary = fmt.Sprintf("Pod %s uses %s on %s, and its block says %s, so Calico will free it.", use.Pod.Key(), use.IP, actual, recorded)
					f.Nodes = append(f.Nodes, recorded)
					f.Fold.Summary = "addresses in use are recorded on other nodes, so Calico will free them."
					p.Report(f)
				}
			}
		}
	},
}

var blockCorrupt = &check.Rule{
	ID: "calico.block-corrupt", Severity: check.Critical, Title: "A block that contradicts itself, or overlaps another",
	Explanation: "Calico issues whatever is at the head of a block's queue. An address that is both allocated and queued, or in two blocks, is issued twice.",
	Silent:      "A block that is marked as deleted.",
	Advice:      "Cordon and drain the block's node, so that nothing more is issued from it. Then have the block repaired or removed; `calicoctl ipam check` shows what is in it.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		if applies(p) == nil {
			return
		}
		found := survey(p.View)
		report := func(b *block, why string) {
			p.Report(check.Finding{
				Subject: b.Name, Objects: []state.Ref{found.group.blocks.Ref(b)}, Nodes: []string{b.node()},
				Summary: "The block can issue an address twice, or lose one: " + why + ".", Evidence: []string{fmt.Sprintf("Its cidr is %s, and its affinity %q.", b.Spec.CIDR, b.Spec.Affinity)},
			})
		}
		var ranges []address.Range
		for _, b := range found.blocks {
			if why := b.malformed(); why != "" {
				report(b, why)
			} else {
				ranges = append(ranges, address.Range{Prefix: b.prefix(), Node: b.Name})
			}
		}
		for inner, outer := range address.Overlaps(ranges) {
			report(found.group.blocks.Find(p.View, "", inner.Node), "it lies within block "+outer.Node)
		}
	},
}

// staleAfter is twice the collector's default grace period.
const staleAfter = 30 * time.Minute

var staleAffinity = &check.Rule{
	ID: "calico.stale-affinity", Severity: check.Warning, Title: "A block that is kept for a node which cannot use it",
	Explanation: "No other node can claim a block while its affinity lasts, so such blocks use up the pool. Its node is gone, or the block is another's or does not exist.",
	Silent:      "Virtual and pending affinities, those under 30 minutes old, and a Node that was deleted in the last 30 minutes.",
	Advice:      "See why calico-kube-controllers has not released it. Deleting the affinity by hand leaves its block's addresses allocated.",

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		if applies(p) == nil {
			return
		}
		found := survey(p.View)
		byCIDR := map[string]*block{}
		for _, b := range found.blocks {
			byCIDR[b.Spec.CIDR] = b
		}
		for _, a := range found.group.affinities.All(p.View) {
			nodeName, b := a.Spec.Node, byCIDR[a.Spec.CIDR]
			var why string
			switch {
			case a.Spec.State != "confirmed", a.Spec.Type == "virtual", strings.Contains(string(a.Spec.Deleted), "true"), p.Now().Sub(a.Created) < staleAfter:
			case state.Nodes.Gone(p.View, "", nodeName):
				if !node.DeletedWithin(p.View, nodeName, staleAfter) {
					why = "which no longer exists"
				}
			case b == nil && found.group.blocks.Whole(p.View):
				why = "and there is no such block"
			case b != nil && b.node() != nodeName:
				why = fmt.Sprintf("and the block's own affinity is %q", b.Spec.Affinity)
			}
			if why != "" {
				p.Report(check.Finding{
					Subject: a.Name, Objects: []state.Ref{found.group.affinities.Ref(a)}, Nodes: []string{nodeName},
					Summary:  fmt.Sprintf("The affinity keeps %s for node %s, %s.", a.Spec.CIDR, nodeName, why),
					Fold:     check.Fold{Subject: "Calico", Summary: "blocks are kept for nodes that cannot use them."},
					Evidence: []string{fmt.Sprintf("The affinity is confirmed, and was made at %s.", a.Created)},
				})
			}
		}
	},
}
