package hostlocal

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// bounds is a range whose configuration does not leave its start, its end and its gateway to host-local.
type bounds struct {
	Subnet  netip.Prefix `json:"subnet"`
	Start   netip.Addr   `json:"start,omitzero"`
	End     netip.Addr   `json:"end,omitzero"`
	Gateway netip.Addr   `json:"gateway,omitzero"`
}

func (b bounds) usable() address.Set {
	first, last := b.Subnet.Addr().Next(), address.Last(b.Subnet)
	if last.Is4() {
		last = last.Prev()
	}
	return address.Between(cmp.Or(b.Start, first), cmp.Or(b.End, last)).Without(address.Only(cmp.Or(b.Gateway, first)))
}

// usable returns the IPs that host-local hands out from a subnet, which may be in several of its ranges.
func (n *network) usable(subnet netip.Prefix) address.Set {
	var sets []address.Set
	for _, b := range n.Bounds {
		if b.Subnet == subnet {
			sets = append(sets, b.usable())
		}
	}
	if len(sets) == 0 {
		return address.HostLocal(subnet)
	}
	return address.Union(sets...)
}

// supplies has one for each IP family. Only the primary network's ranges are known.
func (s nodeStore) supplies(v *state.View) []address.NodeSupply {
	var all []address.NodeSupply
	for _, subnet := range s.subnets(v) {
		i := slices.IndexFunc(all, func(other address.NodeSupply) bool { return other.Ranges[0].Addr().Is4() == subnet.Addr().Is4() })
		if i < 0 {
			i, all = len(all), append(all, address.NodeSupply{Node: s.node.Name})
		}
		if !slices.Contains(all[i].Ranges, subnet) {
			all[i].Ranges = append(all[i].Ranges, subnet)
			all[i].Usable = address.Union(all[i].Usable, s.usable(subnet))
		}
	}
	for i := range all {
		all[i].Records = s.recordsIn(v, all[i].Usable)
	}
	return all
}

func (s nodeStore) recordsIn(v *state.View, usable address.Set) *address.NodeRecords {
	records := &address.NodeRecords{}
	for _, e := range s.Entries {
		if !usable.Contains(e.IP) {
			continue
		}
		records.Taken = append(records.Taken, e.IP)
		if s.leaked(v, &e) {
			records.Leaked++
		}
	}
	return records
}

// capacity is that of the store's first IP family, or nil if its ranges are not known.
func (s nodeStore) capacity(v *state.View) *check.Capacity {
	supplies := s.supplies(v)
	if len(supplies) == 0 {
		return nil
	}
	size := supplies[0].Usable.Size()
	return &check.Capacity{Size: size, Free: size - int64(len(supplies[0].Records.Taken))}
}

func nodeSupplies(v *state.View) []address.NodeSupply {
	v = v.Quietly() // Evidence only makes a count exact. This plugin's rules say when it cannot be used.
	var all []address.NodeSupply
	for _, node := range evidence.All(v) {
		for _, s := range storesOf(v, node) {
			if s.Primary && !node.Old {
				all = append(all, s.supplies(v)...)
			}
		}
	}
	return all
}
