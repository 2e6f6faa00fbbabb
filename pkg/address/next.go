package address

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// newcomer is a replacement that will ask for addresses.
type newcomer struct {
	// like is the old pod, which is on the same networks.
	like *state.Pod
	// afterRelease means that the old pod has given its own addresses back by then.
	afterRelease bool
}

// reissue is an address that a newcomer would be given, although no record says that a pod has it.
type reissue struct {
	to  newcomer
	use Use
}

// reissues foresees the replacements that would be given the IP of a pod that still has it.
func (a *Allocator) reissues(v *state.View, change forecast.Change, replacements []forecast.Replacement) []api.Consequence {
	isOff := func(pod *state.Pod) bool { return slices.Contains(change.Fence, pod.Spec.NodeName) }
	var newcomers []newcomer
	for _, r := range replacements {
		if len(r.Nodes) > 0 && len(Of(r.Of)) > 0 {
			// A node that is off gives nothing back.
			newcomers = append(newcomers, newcomer{like: r.Of, afterRelease: !r.Overlaps && !isOff(r.Of)})
		}
	}
	if len(newcomers) == 0 {
		return nil
	}
	var consequences []api.Consequence
	l := a.Ledger(v)
	for _, pool := range l.Pools {
		for _, clash := range l.reissued(v, pool, newcomers) {
			old, holder := clash.to.like, clash.use.Pod
			summary := fmt.Sprintf("the replacement of pod %s would be assigned IP %s, which pod %s is using", old.Key(), clash.use.IP, holder.Key())
			switch {
			case isOff(holder), holder.UID == old.UID && clash.to.afterRelease:
				continue
			case holder.UID == old.UID:
				summary = fmt.Sprintf("the replacement of pod %s would be assigned IP %s, which the old pod keeps until it has terminated", old.Key(), clash.use.IP)
			}
			consequences = append(consequences, api.Consequence{
				Kind: api.AddressReissued, Item: clash.use.IP.String(), Summary: summary,
				Objects: []state.Ref{state.Pods.Ref(old), state.Pods.Ref(holder), pool.Object},
			})
		}
	}
	return consequences
}

func (l *Ledger) reissued(v *state.View, pool *Pool, newcomers []newcomer) []reissue {
	asking := slices.DeleteFunc(slices.Clone(newcomers), func(n newcomer) bool {
		return !slices.ContainsFunc(Of(n.like), func(use Use) bool { return pool.Range.Contains(use.IP) && !l.elsewhere(v, use, pool) })
	})
	if len(asking) == 0 {
		return nil
	}
	var found []reissue
	lowest := l.lowest[pool]()
	for ip := range pool.Records.Free(v, asking[0].like) {
		// A file on the node may start the range later, so an address below all that are seen may never be issued.
		if !pool.Queued && ip.Less(lowest) {
			continue
		}
		// The lowest free address goes first, so one that was given back comes before this.
		asking = slices.DeleteFunc(asking, func(n newcomer) bool {
			return n.afterRelease && !pool.Queued && slices.ContainsFunc(l.OfPod(n.like.Key()), func(own Allocation) bool { return own.Pool == pool && own.IP.Less(ip) })
		})
		if len(asking) == 0 {
			break
		}
		for use := range l.UsesOfKey(pool, pool.Records.Key(ip), ip).All {
			if stillHeld(v, use) {
				found = append(found, reissue{to: takerOf(use, asking), use: use})
			}
		}
		asking = asking[1:]
	}
	return found
}

// takerOf returns who would be given an address. Any newcomer may ask first, so it is not the one that waits for its holder, if there is another.
func takerOf(use Use, asking []newcomer) newcomer {
	if first := asking[0]; len(asking) == 1 || first.like.UID != use.Pod.UID || !first.afterRelease {
		return first
	}
	return asking[1]
}

// stillHeld also counts a Terminating pod, which has its IP for as long as its containers run.
func stillHeld(v *state.View, use Use) bool {
	return use.Active(v) || !use.Guessed && use.Pod.Terminating() && use.Pod.Running()
}

// lowestIssued is the lowest address of a pool that a record or a pod has.
func (l *Ledger) lowestIssued(pool *Pool) netip.Addr {
	var lowest netip.Addr
	see := func(ip netip.Addr) {
		if ip.IsValid() && (!lowest.IsValid() || ip.Less(lowest)) {
			lowest = ip
		}
	}
	for allocation := range pool.Allocations {
		if allocation.Pod != "" {
			see(allocation.IP)
		}
	}
	for _, uses := range l.uses[pool].unusual {
		for use := range uses.All {
			see(use.IP)
		}
	}
	return lowest
}
