package whereabouts

import (
	"net/netip"
	"slices"
	"sort"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

// poolID is what leads a definition to a pool.
type poolID struct {
	network string
	prefix  netip.Prefix
}

var definitionsByPool = state.Derive(func(v *state.View) map[poolID][]*attach.Definition {
	index := map[poolID][]*attach.Definition{}
	for definition := range attach.Definitions.Each(v) {
		if ipam := definition.Spec.Config.IPAM; ipam.Whereabouts() {
			for _, prefix := range ipam.Prefixes() {
				id := poolID{ipam.Network, prefix}
				index[id] = append(index[id], definition)
			}
		}
	}
	return index
})

// definitions returns those that say which part of the range is handed out. The pool itself does not.
func (p *pool) definitions(v *state.View) []*attach.Definition {
	if p.sliced {
		return nil
	}
	return definitionsByPool(v)[poolID{p.networks[0], p.prefix}]
}

func (p *pool) usableBy(definition *attach.Definition) address.Set {
	return definition.Spec.Config.IPAM.Usable(p.prefix)
}

func supplyOf(v *state.View, model *address.Pool) (address.Supply, bool) {
	supply, known := wholeSupplies(v)[model.Object]
	return supply, known
}

// wholeSupplies holds the supply of each pool that can be trusted. Several rules ask for them.
var wholeSupplies = state.Derive(func(v *state.View) map[state.Ref]address.Supply {
	all := map[state.Ref]address.Supply{}
	reserved := sync.OnceValue(func() []netip.Addr { return reservedIPs(v) })
	for _, p := range listPools(v) {
		if p.problem == nil {
			all[p.model.Object] = p.wholeSupply(v, reserved)
		}
	}
	return all
})

func (p *pool) wholeSupply(v *state.View, reserved func() []netip.Addr) address.Supply {
	supply := address.Supply{Name: p.model.Object.Key(), Pools: []*address.Pool{p.model}, SomeNodes: p.sliced}
	definitions := p.definitions(v)
	if len(definitions) == 0 {
		supply.Usable, supply.AtMost = attach.SpanOf(p.prefix).Set(), true
	}
	checksOverlap := len(definitions) == 0
	for _, definition := range definitions {
		ipam := definition.Spec.Config.IPAM
		supply.Usable = address.Union(supply.Usable, p.usableBy(definition))
		supply.AtMost = supply.AtMost || ipam.File != ""
		checksOverlap = checksOverlap || ipam.CheckOverlap == nil || *ipam.CheckOverlap
	}
	if checksOverlap {
		supply.Withheld = p.takenElsewhere(v, reserved())
	}
	return supply
}

// takenElsewhere returns the IPs of the range that the pool has no entry for, and that a reservation or an overlapping pool has.
func (p *pool) takenElsewhere(v *state.View, reserved []netip.Addr) address.Set {
	var taken []netip.Addr
	lacksEntry := func(ip netip.Addr) bool { return p.prefix.Contains(ip) && !p.hasEntry(ip) }
	for _, other := range p.overlapping {
		if other == p {
			continue
		}
		for allocation := range other.model.Allocations {
			if lacksEntry(allocation.IP) {
				taken = append(taken, allocation.IP)
			}
		}
	}
	start := sort.Search(len(reserved), func(i int) bool { return !reserved[i].Less(p.prefix.Addr()) })
	for _, ip := range reserved[start:] {
		if !p.prefix.Contains(ip) {
			break
		}
		if lacksEntry(ip) && p.isReserved(v, ip) {
			taken = append(taken, ip)
		}
	}
	return address.Only(taken...)
}

// reservedIPs returns, in order, every IP that some reservation may stand for.
func reservedIPs(v *state.View) []netip.Addr {
	all := reservations.All(v)
	ips := make([]netip.Addr, 0, len(all))
	for _, reserved := range all {
		ips = append(ips, meanings(reserved.Name)...)
	}
	slices.SortFunc(ips, netip.Addr.Compare)
	return ips
}

func (p *pool) isReserved(v *state.View, ip netip.Addr) bool {
	return slices.ContainsFunc(p.reservationNames(ip), func(name string) bool { return reservations.Find(v, p.Namespace, name) != nil })
}

func supplies(v *state.View) []address.Supply {
	var all []address.Supply
	for _, p := range listPools(v) {
		// A pool that may be either is most likely the slice of a node that is gone.
		if p.sliced && p.unsliced {
			continue
		}
		if whole, known := supplyOf(v, p.model); known {
			all = append(all, p.divide(v, whole)...)
		}
	}
	return all
}

// divide splits a pool whose definitions each have a part of their own, because one part can run out while the others are empty.
func (p *pool) divide(v *state.View, whole address.Supply) []address.Supply {
	var parts []address.Supply
	var seen address.Set
	for _, definition := range p.definitions(v) {
		part := whole
		part.Name, part.Usable = whole.Name+"/"+definition.Key(), p.usableBy(definition)
		if slices.ContainsFunc(parts, func(other address.Supply) bool { return other.Usable.Equal(part.Usable) }) {
			continue
		}
		if overlaps := !part.Usable.Without(seen).Equal(part.Usable); overlaps {
			return []address.Supply{whole}
		}
		parts, seen = append(parts, part), address.Union(seen, part.Usable)
	}
	if len(parts) < 2 {
		return []address.Supply{whole}
	}
	return parts
}

// sliceSupplies counts the slices that are left for new nodes.
func sliceSupplies(v *state.View) []address.RangeSupply {
	if len(listPools(v)) == 0 {
		return nil
	}
	var all []address.RangeSupply
	for slicer := range slicePools.Each(v) {
		supply := address.RangeSupply{
			Name: slicer.Key(), Object: slicePools.Ref(slicer), Size: int64(len(slicer.Status.Allocations)),
			Advice: "Delete the Node objects of machines that no longer exist. To make room for more nodes, move the pods to a network with a wider range or a smaller node_slice_size.",
		}
		for _, slice := range slicer.Status.Allocations {
			if slice.NodeName == "" {
				supply.Free++
			}
		}
		all = append(all, supply)
	}
	return all
}
