package whereabouts

import (
	"cmp"
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// pool is an IPPool with its name and entries understood.
type pool struct {
	*ipPool
	prefix netip.Prefix
	// problem is why none of the pool can be trusted.
	problem error
	// networks holds the network name; two candidates if the pool's name is ambiguous.
	networks []string
	// sliced and unsliced say which Lease guards the pool; both if that cannot be determined.
	sliced, unsliced bool
	// node is the one whose slice this is, where that is known.
	node string
	// unreadable holds, by index, why an entry cannot be understood.
	unreadable map[int]error
	// overlapping are the pools that may hand out the same addresses, this one included.
	overlapping []*pool
	// model is the pool as pkg/address sees it.
	model *address.Pool
}

var listPools = state.Derive(func(v *state.View) []*pool {
	var all []*pool
	var slicers []*slicePool
	records := pools.All(v)
	if len(records) > 0 {
		slicers = slicePools.All(v)
	}
	for _, record := range records {
		p := &pool{ipPool: record}
		p.parseRange()
		p.parseName(v, slicers)
		p.findUnreadable()
		p.buildModel()
		all = append(all, p)
	}
	findOverlapping(all)
	for _, p := range all {
		p.model.Overlapping = models(p.overlapping)
	}
	return all
})

func (p *pool) buildModel() {
	p.model = &address.Pool{Object: pools.Ref(p.ipPool), RangeText: p.Spec.Range, Networks: p.networks, PerNode: p.sliced, Entries: p, Records: records{p}}
	if p.problem == nil {
		p.model.Range = p.prefix
	}
}

func (p *pool) parseRange() {
	var err error
	switch p.prefix, err = netip.ParsePrefix(p.Spec.Range); {
	case err != nil:
		p.problem = errors.New("its range is not a CIDR")
	case p.prefix != p.prefix.Masked():
		p.problem = errors.New("its range has host bits set, so the pool was created by hand and its keys are ambiguous")
	}
}

// parseName goes forwards from what is known, because network and node names both hold dashes.
func (p *pool) parseName(v *state.View, slicers []*slicePool) {
	head, _ := strings.CutSuffix(p.Name, rangeName(p.Spec.Range))
	head = strings.TrimSuffix(head, "-")
	p.networks, p.unsliced = []string{head}, true
	if head == "" {
		return
	}
	for _, slicer := range slicers {
		whole, err := netip.ParsePrefix(slicer.Spec.Range)
		if err != nil || slicer.Namespace != p.Namespace || !whole.Overlaps(p.prefix) || strings.TrimPrefix(slicer.Spec.SliceSize, "/") != strconv.Itoa(p.prefix.Bits()) {
			continue
		}
		for _, slice := range slicer.Status.Allocations {
			if slice.NodeName != "" && (head == slice.NodeName || head == slicer.Name+"-"+slice.NodeName) {
				p.networks, p.sliced, p.unsliced = []string{strings.TrimSuffix(strings.TrimSuffix(head, slice.NodeName), "-")}, true, false
				p.node = slice.NodeName
				return
			}
		}
		// The slice of a node that is gone, or a network of its own.
		p.sliced, p.node = true, strings.TrimPrefix(head, slicer.Name+"-")
		if strings.HasPrefix(head, slicer.Name+"-") {
			p.networks = append(p.networks, slicer.Name)
		} else {
			p.networks = append(p.networks, "")
		}
	}
	// The NodeSlicePool goes with its definition, and may leave a node's pool behind.
	for rest, more := head, !p.sliced; more; _, rest, more = strings.Cut(rest, "-") {
		if state.Nodes.Find(v.Quietly(), "", rest) != nil {
			p.sliced, p.networks = true, append(p.networks, strings.TrimSuffix(strings.TrimSuffix(head, rest), "-"))
		}
	}
}

// findOverlapping sweeps the ranges in order: two prefixes overlap only if one holds the other's start.
func findOverlapping(all []*pool) {
	sorted := slices.DeleteFunc(slices.Clone(all), func(p *pool) bool { return !p.prefix.IsValid() })
	slices.SortStableFunc(sorted, func(a, b *pool) int { return a.prefix.Masked().Addr().Compare(b.prefix.Masked().Addr()) })
	for i, p := range sorted {
		p.overlapping = append(p.overlapping, p)
		for _, later := range sorted[i+1:] {
			if !p.prefix.Contains(later.prefix.Masked().Addr()) {
				break
			}
			if later.Namespace == p.Namespace && p.model.SharesNetwork(later.model) {
				p.overlapping, later.overlapping = append(p.overlapping, later), append(later.overlapping, p)
			}
		}
	}
}

// holder returns the entry that a version of the pool has for an address.
func (p *pool) holder(record *ipPool, ip netip.Addr) (allocation, bool) {
	if !p.prefix.Contains(ip) {
		return allocation{}, false
	}
	return record.Spec.Allocations.get(keyOf(p.prefix, ip))
}

// hasEntry reports whether the listed pool has an entry for an address.
func (p *pool) hasEntry(ip netip.Addr) bool {
	if !p.prefix.Contains(ip) {
		return false
	}
	_, found := p.Spec.Allocations.find(keyOf(p.prefix, ip))
	return found
}

// keyInUse reports a live pod with an address that the key stands for.
func (p *pool) keyInUse(v *state.View, key string) bool {
	ip, _ := addressAt(p.prefix, key) // A key that has no address of its own is found without one.
	return allocator.Ledger(v).UsesOfKey(p.model, key, ip).Len() > 0
}

// reservationNames are the names under which an address of the pool may be reserved.
func (p *pool) reservationNames(ip netip.Addr) []string {
	var names []string
	for _, network := range p.networks {
		names = append(names, reservationName(network, ip))
	}
	return names
}

// locks are the Leases of every allocator that could hand out an address of these pools.
func locks(namespace string, overlapping []*pool) []state.Ref {
	var refs []state.Ref
	if len(overlapping) == 0 || slices.ContainsFunc(overlapping, func(p *pool) bool { return p.unsliced }) {
		refs = append(refs, state.NodeLeases.Named(namespace, "whereabouts"))
	}
	for _, p := range overlapping {
		if p.sliced {
			refs = append(refs, state.NodeLeases.Named(p.Namespace, p.Name))
		}
	}
	slices.SortFunc(refs, func(a, b state.Ref) int { return cmp.Compare(a.Name, b.Name) })
	return slices.Compact(refs)
}
