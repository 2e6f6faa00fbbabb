package address

import "github.com/kubectl-safety/kubectl-safety/pkg/state"

// poolUses holds the uses that may be on one pool's network.
// Nearly every address is used only by the pod that it is allocated to, and those need no index.
type poolUses struct {
	// inRange is a part of Live.
	inRange Uses
	// unusual has every key that some other pod shows, with the uses that are not provably elsewhere.
	unusual map[string][]Use
}

// Uses returns the live uses of an allocation's key, which may stand for more than one address.
func (l *Ledger) Uses(allocation Allocation) []Use {
	ofPool := l.uses[allocation.Pool]
	if uses, ok := ofPool.unusual[allocation.Key]; ok {
		return uses
	}
	return ofPool.inRange.On(allocation.IP)
}

func (l *Ledger) usesOf(v *state.View, pool *Pool) poolUses {
	found := poolUses{inRange: Live(v).In(pool.Range), unusual: map[string][]Use{}}
	byHolder := found.inRange.markHolders(pool.Allocations)
	for i, use := range found.inRange {
		if !byHolder[i] {
			found.unusual[pool.Records.Key(use.IP)] = nil
		}
	}
	if len(found.unusual) == 0 {
		return found
	}
	quiet := v.Quietly()
	for i, use := range found.inRange {
		key := pool.Records.Key(use.IP)
		if uses, ok := found.unusual[key]; ok && (byHolder[i] || !l.elsewhere(quiet, use, pool)) {
			found.unusual[key] = append(uses, use)
		}
	}
	return found
}

// markHolders reports, for each use, whether one of the allocations gives that address to that pod.
func (u Uses) markHolders(allocations []Allocation) []bool {
	marks := make([]bool, len(u))
	for _, allocation := range allocations {
		for i := u.search(allocation.IP); i < len(u) && u[i].IP == allocation.IP; i++ {
			marks[i] = marks[i] || allocation.Names(u[i].Pod)
		}
	}
	return marks
}
