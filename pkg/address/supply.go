package address

import (
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// LowCapacityRule is the ID of the rule that warns before a supply runs out.
const LowCapacityRule = "network.low-capacity"

// Supply is a stock of IPs that runs out as one: a pool, a part of one, or pools that stand in for each other.
type Supply struct {
	// Name is the subject of a finding on it.
	Name  string
	Pools []*Pool
	// Usable are the IPs that the allocator hands out, whether they are free or not.
	Usable Set
	// Withheld are IPs that these pools have not allocated, and cannot, as when an overlapping pool has them.
	Withheld Set
	// AtMost means that settings which were not read may leave fewer IPs usable.
	AtMost bool
	// Dedicated means that only the pods which ask for it get an IP from it.
	Dedicated bool
	// SomeNodes means that the pods of other nodes get their IPs elsewhere.
	SomeNodes bool

	allocator *Allocator
}

// Supplies returns those of every allocator that knows its capacity.
func Supplies(v *state.View) []Supply {
	var all []Supply
	for _, a := range allocators.All(v) {
		all = append(all, a.supplies(v)...)
	}
	return all
}

func (a *Allocator) supplies(v *state.View) []Supply {
	if a.Supplies == nil {
		return nil
	}
	supplies := a.Supplies(v)
	for i := range supplies {
		supplies[i].allocator = a
	}
	return supplies
}

// Capacity counts the supply's IPs. One that has leaked is not free.
func (s Supply) Capacity() check.Capacity {
	open := s.Usable.Without(s.Withheld)
	free := open.Size()
	for _, pool := range s.Pools {
		for allocation := range pool.Allocations {
			if open.Contains(allocation.IP) {
				free--
			}
		}
	}
	return check.Capacity{Size: s.Usable.Size(), Free: max(free, 0), AtMost: s.AtMost}
}

// LeakSubject is the subject of the finding on a supply that is low only because of its leaks. The findings on those stand for it.
func (s Supply) LeakSubject() string { return s.Name + "/leaks" }

// Holders says who has the IPs of a supply.
type Holders struct {
	// Uses has one entry for each IP of a pod that exists.
	Uses []Use
	// Leaked counts the IPs of sandboxes that are gone.
	Leaked int64
}

// Holders is for a supply that Supplies has returned.
func (s Supply) Holders(v *state.View) Holders {
	var holders Holders
	l := s.allocator.Ledger(v)
	allPodsListed := state.Pods.Whole(v)
	for _, pool := range s.Pools {
		for allocation := range pool.Allocations {
			if allocation.Pod == "" || !s.Usable.Contains(allocation.IP) {
				continue
			}
			if _, leaked := s.allocator.leak(v, l, allocation, allPodsListed); leaked {
				holders.Leaked++
			} else if pod := l.holderOf(v, allocation); pod != nil {
				holders.Uses = append(holders.Uses, Use{IP: allocation.IP, Pod: pod})
			}
		}
	}
	return holders
}

// leakSymptoms returns, for each pool, the findings on capacity that its leaks would be the cause of.
func (a *Allocator) leakSymptoms(v *state.View) map[*Pool][]check.Symptom {
	symptoms := map[*Pool][]check.Symptom{}
	for _, supply := range a.supplies(v) {
		for _, pool := range supply.Pools {
			symptoms[pool] = append(symptoms[pool], check.Symptom{Rule: LowCapacityRule, Subject: supply.LeakSubject()})
		}
	}
	return symptoms
}

// capacityOf returns nil if the size of a pool is not known.
func (a *Allocator) capacityOf(v *state.View, pool *Pool) *check.Capacity {
	if a.SupplyOf == nil {
		return nil
	}
	supply, known := a.SupplyOf(v, pool)
	if !known {
		return nil
	}
	return new(supply.Capacity())
}

// NodeSupply is the IPs of one family that only one node gives to its pods, and that do not grow on demand.
type NodeSupply struct {
	Node   string
	Ranges []netip.Prefix
	// Usable are the IPs of the ranges that pods can get.
	Usable Set
	// Records is nil unless the allocator's own records were read. Without them, only the IPs that pods show are known to be taken.
	Records *NodeRecords
	// Source names the Supply or RangeSupply that the ranges were cut from, if there is one.
	Source string
}

// NodeRecords is what an allocator's records say of a node's IPs.
type NodeRecords struct {
	Taken []netip.Addr
	// Leaked counts those of them whose sandbox is gone.
	Leaked int64
}

// NodeSupplies holds the functions that return the supplies of single nodes.
var NodeSupplies = state.NewSlot[func(*state.View) []NodeSupply]()

// RangeSupply is a range that is cut into one smaller range for each node.
type RangeSupply struct {
	Name   string
	Object state.Ref
	// Size and Free count the smaller ranges.
	Size, Free int64
	// Advice says how to make room for more nodes.
	Advice string
}

// RangeSupplies holds the functions that return them.
var RangeSupplies = state.NewSlot[func(*state.View) []RangeSupply]()

// Parts counts the ranges of a prefix length that fit in a prefix, up to Vast.
func Parts(whole netip.Prefix, length int) int64 {
	const vastBits = 53
	switch spare := length - whole.Bits(); {
	case spare < 0, length > whole.Addr().BitLen():
		return 0
	case spare >= vastBits:
		return Vast
	default:
		return 1 << spare
	}
}

// HostLocal returns the IPs that host-local hands out by default: not the network's IP, the gateway's, or IPv4's broadcast IP.
func HostLocal(subnet netip.Prefix) Set {
	last := Last(subnet)
	if last.Is4() {
		last = last.Prev()
	}
	return Between(subnet.Masked().Addr().Next().Next(), last)
}

// Bitmap returns the IPs that the allocators of Cilium and OVN-Kubernetes hand out: not a range's first or last, and only from the first 65,536 in IPv6.
func Bitmap(subnet netip.Prefix) Set {
	const longestIPv6 = 128 - 16
	first := subnet.Masked().Addr()
	if first.Is6() {
		subnet = netip.PrefixFrom(first, max(subnet.Bits(), longestIPv6))
	}
	return Between(first.Next(), Last(subnet).Prev())
}
