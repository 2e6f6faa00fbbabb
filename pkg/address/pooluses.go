package address

import (
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// poolUses holds the uses that may be on one pool's network.
// Nearly every address is used only by the pod that it is allocated to, and those need no index.
type poolUses struct {
	// inRange is a part of Live.
	inRange Uses
	// unusual has every key that some other pod shows, with the uses that are not provably elsewhere.
	unusual map[string]Uses
	// unusualKeys has those of the keys that are allocated, by the allocation's index. It spares each lookup the making of a key.
	unusualKeys map[int]string
}

// Uses returns the live uses of an allocation's key, which may stand for more than one address.
func (l *Ledger) Uses(allocation Allocation) Uses {
	ofPool := l.uses[allocation.Pool]
	if key, ok := ofPool.unusualKeys[allocation.Index]; ok {
		return ofPool.unusual[key]
	}
	return ofPool.inRange.On(allocation.IP)
}

// UsesOfKey is Uses for a key that need not be allocated. The IP is invalid if the key has none of its own.
func (l *Ledger) UsesOfKey(pool *Pool, key string, ip netip.Addr) Uses {
	if uses, ok := l.uses[pool].unusual[key]; ok {
		return uses
	}
	return l.uses[pool].inRange.On(ip)
}

func (l *Ledger) usesOf(v *state.View, pool *Pool) poolUses {
	inRange := Live(v).In(pool.Range)
	found := poolUses{inRange: inRange, unusual: map[string]Uses{}, unusualKeys: map[int]string{}}
	byHolder := inRange.markHolders(pool)
	unusualIPs := map[netip.Addr]bool{}
	for i := range inRange.Len() {
		if ip := inRange.ipAt(i); !byHolder[i] {
			unusualIPs[ip] = true
			found.unusual[pool.Records.Key(ip)] = Uses{shapes: inRange.shapes}
		}
	}
	if len(found.unusual) == 0 {
		return found
	}
	// Making the key of every IP would leave a string of garbage for each pod.
	surelyUsual := func(ip netip.Addr) bool { return pool.OneIPPerKey && !unusualIPs[ip] }
	quiet := v.Quietly()
	for i := range inRange.Len() {
		use := inRange.At(i)
		if surelyUsual(use.IP) {
			continue
		}
		key := pool.Records.Key(use.IP)
		if uses, ok := found.unusual[key]; ok && (byHolder[i] || !l.elsewhere(quiet, use, pool)) {
			uses.packed = append(uses.packed, inRange.packed[i])
			found.unusual[key] = uses
		}
	}
	for allocation := range pool.Allocations {
		if surelyUsual(allocation.IP) {
			continue
		}
		key := allocation.Key()
		if _, ok := found.unusual[key]; ok {
			found.unusualKeys[allocation.Index] = key
		}
	}
	return found
}

// markHolders reports, for each use, whether a pool gives that address to that pod.
func (u Uses) markHolders(pool *Pool) []bool {
	marks := make([]bool, u.Len())
	for allocation := range pool.Allocations {
		start, end := u.span(allocation.IP)
		for i := start; i < end; i++ {
			marks[i] = marks[i] || allocation.Names(u.packed[i].pod)
		}
	}
	return marks
}
