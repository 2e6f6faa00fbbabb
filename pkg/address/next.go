package address

import (
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Newcomer is a pod that will ask for addresses.
type Newcomer struct {
	// Like is a pod on the same networks.
	Like *state.Pod
	// AfterRelease means that Like has given its own addresses back by then.
	AfterRelease bool
}

// Reissue is an address that a newcomer would be given, although it is in use.
type Reissue struct {
	Like *state.Pod
	Pool *Pool
	Use  Use
}

// Reissued returns the addresses in use that the allocators would hand to newcomers, because no record has them.
func Reissued(v *state.View, newcomers []Newcomer) []Reissue {
	var found []Reissue
	for _, allocator := range allocators.All(v) {
		l := allocator.Ledger(v)
		for _, pool := range l.Pools {
			found = append(found, l.reissued(v, pool, newcomers)...)
		}
	}
	return found
}

func (l *Ledger) reissued(v *state.View, pool *Pool, newcomers []Newcomer) []Reissue {
	asking := slices.DeleteFunc(slices.Clone(newcomers), func(n Newcomer) bool {
		return !slices.ContainsFunc(Of(n.Like), func(use Use) bool { return pool.Range.Contains(use.IP) && !l.elsewhere(v, use, pool) })
	})
	if len(asking) == 0 {
		return nil
	}
	var found []Reissue
	lowest := l.lowest[pool]()
	for ip := range pool.Records.Free(v, asking[0].Like) {
		// A file on the node may start the range later, so an address below all that are seen may never be issued.
		if !pool.Queued && ip.Less(lowest) {
			continue
		}
		// The lowest free address goes first, so one that was given back comes before this.
		asking = slices.DeleteFunc(asking, func(n Newcomer) bool {
			return n.AfterRelease && !pool.Queued && slices.ContainsFunc(l.OfPod(n.Like.Key()), func(own Allocation) bool { return own.Pool == pool && own.IP.Less(ip) })
		})
		if len(asking) == 0 {
			break
		}
		for _, use := range l.Uses(Allocation{Pool: pool, Key: pool.Records.Key(ip), IP: ip}) {
			if use.Active(v) {
				found = append(found, Reissue{Like: asking[0].Like, Pool: pool, Use: use})
			}
		}
		asking = asking[1:]
	}
	return found
}

// lowestIssued is the lowest address of a pool that a record or a pod has.
func (l *Ledger) lowestIssued(pool *Pool) netip.Addr {
	var lowest netip.Addr
	see := func(ip netip.Addr) {
		if ip.IsValid() && (!lowest.IsValid() || ip.Less(lowest)) {
			lowest = ip
		}
	}
	for _, allocation := range pool.Allocations {
		if allocation.Pod != "" {
			see(allocation.IP)
		}
	}
	for _, uses := range l.uses[pool].unusual {
		for _, use := range uses {
			see(use.IP)
		}
	}
	return lowest
}
