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
	ID: "calico.wrong-node", Severity: check.Critical, Title: "A running pod's IP that is recorded on another node",
	Explanation: "Calico's garbage collector treats such an allocation as a leak. After a grace period, by default 15 minutes, it frees the IP while the pod is still running.",
	Silent:      "The rule does not report VMs, IPs that are borrowed from another node's block, or allocations whose node name matches no Node.",
	Advice:      "Re-create the pod now, before Calico frees its IP.",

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
					f.Summary = fmt.Sprintf("Pod %s uses IP %s on node %s, but the IPAMBlock records node %s, so Calico will free the IP.", use.Pod.Key(), use.IP, actual, recorded)
					f.Nodes = append(f.Nodes, recorded)
					f.Fold.Summary = "IPs of running pods are recorded on the wrong node, so Calico will free them."
					p.Report(f)
				}
			}
		}
	},
}

var blockCorrupt = &check.Rule{
	ID: "calico.block-corrupt", Severity: check.Critical, Title: "An IPAMBlock that is inconsistent or overlaps another block",
	Explanation: "Calico allocates the first IP in a block's queue of free IPs. An IP that is both allocated and queued, or that is in two blocks, is allocated twice.",
	Silent:      "The rule does not report a block that is marked as deleted.",
	Advice:      "Cordon and drain the block's node, so that no more IPs are allocated from the block. Then repair or remove the block. `calicoctl ipam check` shows what the block contains.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		if applies(p) == nil {
			return
		}
		found := survey(p.View)
		report := func(b *block, why string) {
			p.Report(check.Finding{
				Subject: b.Name, Objects: []state.Ref{found.group.blocks.Ref(b)}, Nodes: []string{b.node()},
				Summary: "IPAMBlock " + b.Name + " can allocate an IP twice or lose an IP, because " + why + ".", Evidence: []string{fmt.Sprintf("The block's cidr is %s, and its affinity is %q.", b.Spec.CIDR, b.Spec.Affinity)},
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
			report(found.group.blocks.Find(p.View, "", inner.Node), "its range is within block "+outer.Node)
		}
	},
}

// staleAfter is twice the collector's default grace period.
const staleAfter = 30 * time.Minute

var staleAffinity = &check.Rule{
	ID: "calico.stale-affinity", Severity: check.Warning, Title: "A block that is reserved for a node that cannot use it",
	Explanation: "No other node can claim a block while its BlockAffinity exists, so such blocks use up the pool. The rule reports a BlockAffinity whose node no longer exists, or whose block belongs to another node or does not exist.",
	Silent:      "The rule does not report a BlockAffinity that is virtual, pending or less than 30 minutes old, or whose Node was deleted in the last 30 minutes.",
	Advice:      "Find out why calico-kube-controllers has not released the BlockAffinity. If you delete the BlockAffinity by hand, the IPs in its block stay allocated.",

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
				why = "but there is no such block"
			case b != nil && b.node() != nodeName:
				why = fmt.Sprintf("but the block's own affinity is %q", b.Spec.Affinity)
			}
			if why != "" {
				p.Report(check.Finding{
					Subject: a.Name, Objects: []state.Ref{found.group.affinities.Ref(a)}, Nodes: []string{nodeName},
					Summary:  fmt.Sprintf("A BlockAffinity reserves %s for node %s, %s.", a.Spec.CIDR, nodeName, why),
					Fold:     check.Fold{Subject: "Calico", Summary: "blocks are reserved for nodes that cannot use them."},
					Evidence: []string{fmt.Sprintf("The BlockAffinity is in state confirmed, and was created at %s.", a.Created)},
				})
			}
		}
	},
}
