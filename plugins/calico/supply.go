package calico

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// reserved is what Calico does not assign by itself.
type reserved struct {
	ips address.Set
	// known is false if the IPReservations could not be read.
	known bool
}

var reservedIPs = state.Derive(func(v *state.View) reserved {
	kind := survey(v).group.reservations
	var sets []address.Set
	for reservation := range kind.Each(v) {
		for _, text := range reservation.Spec.CIDRs {
			if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
				sets = append(sets, address.Within(prefix))
			} else if ip, ok := address.Parse(strings.TrimSpace(text)); ok {
				sets = append(sets, address.Only(ip))
			}
		}
	}
	return reserved{ips: address.Union(sets...), known: kind.Whole(v)}
})

// supplyOf includes a range's first and last IP, which Calico hands out like any other.
func supplyOf(v *state.View, model *address.Pool) (address.Supply, bool) {
	p, _ := model.Records.(*pool)
	if !p.servesPods() {
		return address.Supply{}, false
	}
	return team{p}.supply(v), true
}

// team is pools that serve the same pods. When one is full, Calico goes on to the next.
type team []*pool

// audience says which pods a pool serves. Its selectors are only compared, not evaluated.
type audience struct {
	ipv6              bool
	nodes, namespaces string
	// askingFor is the name of a pool that serves only the pods which name it.
	askingFor string
}

func (p *pool) audience() audience {
	spec := p.defined.Spec
	narrowing := func(selector string) string {
		if selector = strings.TrimSpace(selector); selector != "all()" {
			return selector
		}
		return ""
	}
	a := audience{ipv6: p.model.Range.Addr().Is6(), nodes: narrowing(spec.NodeSelector), namespaces: narrowing(spec.NamespaceSelector)}
	if spec.AssignmentMode == "Manual" || a.nodes == "!all()" {
		a.askingFor = p.defined.Name
	}
	return a
}

var teams = state.Derive(func(v *state.View) []team {
	byAudience := map[audience]team{}
	for _, model := range survey(v).pools {
		if p, _ := model.Records.(*pool); p.servesPods() {
			byAudience[p.audience()] = append(byAudience[p.audience()], p)
		}
	}
	var all []team
	for served, pools := range byAudience {
		everyone := audience{ipv6: served.ipv6}
		// A pool with a selector cannot run out by itself while there is one for all pods.
		hasFallback := served != everyone && served.askingFor == "" && byAudience[everyone] != nil
		if !hasFallback {
			all = append(all, pools)
		}
	}
	slices.SortFunc(all, func(a, b team) int { return cmp.Compare(a.name(), b.name()) })
	return all
})

func (t team) name() string {
	var names []string
	for _, p := range t {
		names = append(names, p.defined.Name)
	}
	return strings.Join(names, ",")
}

func (t team) supply(v *state.View) address.Supply {
	served, withheld := t[0].audience(), reservedIPs(v)
	supply := address.Supply{Name: t.name(), AtMost: !withheld.known, Dedicated: served.askingFor != "", SomeNodes: served.nodes != ""}
	for _, p := range t {
		supply.Pools = append(supply.Pools, p.model)
		supply.Usable = address.Union(supply.Usable, address.Within(p.model.Range))
	}
	supply.Usable = supply.Usable.Without(withheld.ips)
	return supply
}

func supplies(v *state.View) []address.Supply {
	var all []address.Supply
	for _, t := range teams(v) {
		all = append(all, t.supply(v))
	}
	return all
}

// countBlocks also returns how many of them a node could claim. Calico takes an empty block away from the node that has it.
func (t team) countBlocks() (total, claimable int64) {
	var inUse int64
	for _, p := range t {
		total = min(total+address.Parts(p.model.Range, p.blockLength()), address.Vast)
		for _, b := range p.listed {
			if b.Spec.Affinity != "" && len(b.Spec.Unallocated) < b.size() {
				inUse++
			}
		}
	}
	return total, max(total-inUse, 0)
}

// lacksBlocks reports that a tenth of the blocks or fewer are left, and that it matters. Without strict affinity, a node borrows IPs from the blocks of others.
func (t team) lacksBlocks(v *state.View) bool {
	total, claimable := t.countBlocks()
	if claimable > total/10 || t[0].audience().askingFor != "" {
		return false
	}
	config, _ := t[0].config.Get(v, "", theOnlyOne)
	return config != nil && config.Spec.StrictAffinity
}

func blockSupplies(v *state.View) []address.RangeSupply {
	var all []address.RangeSupply
	for _, t := range teams(v) {
		if t.lacksBlocks(v) {
			total, claimable := t.countBlocks()
			all = append(all, address.RangeSupply{
				Name: t.name(), Object: t[0].model.Object, Size: total, Free: claimable,
				Advice: "Add an IPPool. With strictAffinity, a node cannot borrow the free IPs in the blocks of other nodes.",
			})
		}
	}
	return all
}

// nodeSupplies is empty until a node can neither claim another block nor borrow.
func nodeSupplies(v *state.View) []address.NodeSupply {
	var all []address.NodeSupply
	for _, t := range teams(v) {
		if _, claimable := t.countBlocks(); claimable > 0 || !t.lacksBlocks(v) {
			continue
		}
		blocksOf := map[string][]*block{}
		for _, p := range t {
			for _, b := range p.listed {
				blocksOf[b.node()] = append(blocksOf[b.node()], b)
			}
		}
		for _, node := range slices.Sorted(maps.Keys(blocksOf)) {
			all = append(all, t.nodeSupply(v, node, blocksOf[node]))
		}
	}
	return all
}

func (t team) nodeSupply(v *state.View, node string, blocks []*block) address.NodeSupply {
	supply := address.NodeSupply{Node: node, Source: t.name(), Records: &address.NodeRecords{}}
	for _, b := range blocks {
		supply.Ranges = append(supply.Ranges, b.prefix())
		for ordinal, holder := range b.holders {
			if holder.cooling() {
				continue
			}
			supply.Records.Taken = append(supply.Records.Taken, b.addressAt(ordinal))
			if holder.isPods() && state.Pods.Gone(v, holder.Namespace, holder.Pod) {
				supply.Records.Leaked++
			}
		}
	}
	supply.Usable = address.Within(supply.Ranges...).Without(reservedIPs(v).ips)
	return supply
}
