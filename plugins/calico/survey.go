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
	// withheld says why, if the blocks of a Calico cluster may not be read.
	withheld string
	// leftOver means that the blocks are those of a Calico which has been removed.
	leftOver bool
	// blocks are those that are not marked as deleted.
	blocks []*block
	pools  []*address.Pool
}

var survey = state.Derive(func(v *state.View) *installation {
	for _, g := range groups {
		read, ok := v.Ask(state.Need{Verb: state.List, Kind: g.blocks.Kind})
		switch {
		case !ok:
			return &installation{}
		case read.Outcome == state.NotServed:
			continue
		case read.Denied() && g == groups[0] && read.Cause == state.CauseNotInFiles && hasBlocks(v, groups[1]):
			continue
		case read.Denied() && read.Cause != state.CauseNotInFiles && !runsCalico(v.Quietly()):
			return &installation{} // No verdict on another CNI's cluster needs Calico's blocks.
		case read.Denied():
			v.Unread(g.blocks.Kind, read)
			return &installation{withheld: read.Reason}
		case hasBlocks(v, g) && replaced(v):
			return &installation{leftOver: true}
		}
		return surveyGroup(v, g)
	}
	return &installation{}
})

func hasBlocks(v *state.View, g *group) bool { return len(g.blocks.All(v.Quietly())) > 0 }

func runsCalico(v *state.View) bool {
	return agent.Recognised(v) || state.Pods.Any(v, func(pod *state.Pod) bool { return pod.Annotations.Has(addressesKey) })
}

// replaced reports that no pod shows a sign of Calico, while another CNI runs. Removing Calico leaves its blocks behind.
func replaced(v *state.View) bool { return !runsCalico(v) && len(cni.Systems(v)) > 0 }

func surveyGroup(v *state.View, g *group) *installation {
	found := &installation{group: g, blocks: slices.DeleteFunc(g.blocks.All(v), func(b *block) bool { return b.Spec.Deleted })}
	// A LoadBalancer's block does not show that pods get their addresses from Calico.
	if !slices.ContainsFunc(found.blocks, func(b *block) bool { return !strings.HasPrefix(b.Spec.Affinity, "virtual:") }) {
		return &installation{}
	}
	var all []*pool
	for _, defined := range g.pools.All(v) {
		if prefix, err := netip.ParsePrefix(defined.Spec.CIDR); err == nil {
			all = append(all, newPool(g, g.pools.Ref(defined), prefix.Masked(), defined))
		}
	}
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
		p.fill()
		found.pools = append(found.pools, p.model)
	}
	return found
}
