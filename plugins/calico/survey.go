package calico

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// installation is what the API shows of Calico's IPAM.
type installation struct {
	// group is nil if no block can be read. Canal, policy-only and etcd clusters have none.
	group *group
	// withheld says why, if the blocks of a Calico cluster may not be read, or it is not known which are in use.
	withheld string
	// leftOver means that the blocks are those of a Calico which has been removed, or that Canal does not use.
	leftOver bool
	// marked are the blocks that are marked as deleted, and blocks the others.
	blocks, marked []*block
	pools          []*address.Pool
}

var survey = state.Derive(func(v *state.View) *installation {
	live := locate(v)
	if live.doubt != "" {
		live.reportDoubt(v)
		return &installation{withheld: live.doubt}
	}
	g := live.group
	if g == nil {
		return &installation{}
	}
	switch read, ok := v.Ask(state.Need{Verb: state.List, Kind: g.blocks.Kind}); {
	case !ok, read.Outcome == state.NotServed:
		return &installation{}
	case read.Denied() && read.Cause != state.CauseNotInFiles && !runsCalico(v.Quietly()):
		return &installation{} // No verdict on another CNI's cluster needs Calico's blocks.
	case read.Denied():
		v.Unread(g.blocks.Kind, read)
		return &installation{withheld: read.Reason}
	case hasBlocks(v, g) && (replaced(v) || onlyCanal(v)):
		return &installation{leftOver: true}
	}
	return surveyGroup(v, g)
})

func runsCalico(v *state.View) bool {
	return agent.Recognised(v) || state.Pods.Any(v, func(pod *state.Pod) bool { return pod.Annotations.Has(addressesKey) })
}

// replaced reports that no pod shows a sign of Calico, while another CNI runs. Removing Calico leaves its blocks behind.
func replaced(v *state.View) bool { return !runsCalico(v) && len(cni.Systems(v)) > 0 }

func surveyGroup(v *state.View, g *group) *installation {
	found := &installation{group: g}
	for b := range g.blocks.Each(v) {
		if b.Spec.Deleted {
			found.marked = append(found.marked, b)
		} else {
			found.blocks = append(found.blocks, b)
		}
	}
	// A LoadBalancer's block does not show that pods get their addresses from Calico.
	if !slices.ContainsFunc(found.blocks, func(b *block) bool { return !strings.HasPrefix(b.Spec.Affinity, "virtual:") }) {
		return &installation{marked: found.marked}
	}
	all := definedPools(v, g)
	for _, b := range found.blocks {
		if !b.prefix().IsValid() {
			continue
		}
		i := slices.IndexFunc(all, func(p *pool) bool { return p.defined != nil && p.model.Range.Contains(b.prefix().Addr()) })
		if i < 0 { // Its pool has been deleted, or could not be read.
			i, all = len(all), append(all, newPool(g, g.blocks.Ref(b), b.prefix(), nil))
		}
		all[i].add(b)
	}
	for _, p := range all {
		p.findSlots()
		found.pools = append(found.pools, p.model)
	}
	return found
}

// definedPools returns the IPPools, without their blocks.
func definedPools(v *state.View, g *group) []*pool {
	var all []*pool
	for defined := range g.pools.Each(v) {
		if prefix, err := netip.ParsePrefix(defined.Spec.CIDR); err == nil {
			all = append(all, newPool(g, g.pools.Ref(defined), prefix.Masked(), defined))
		}
	}
	return all
}
