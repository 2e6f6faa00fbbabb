package address

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Allocator is a system that hands out addresses and keeps a record of them in the API.
type Allocator struct {
	// Name is for people: "Whereabouts".
	Name string
	// Kind holds the pools. It needs Claim set, so that it is read before the pods.
	Kind *state.Kind
	// KindIn replaces Kind for an allocator that has its records under one of several kinds.
	// It returns nil if the cluster has none, or they may not be read, and may tell the pass why.
	KindIn func(*check.Pass) *state.Kind
	// Pools turns the listed records into pools.
	Pools func(*state.View) []*Pool
	// OverlapAdvice says how to keep two pools from issuing one address. It may be empty.
	OverlapAdvice string
	// Superseded, if set, reports that the pod which an allocation names is not the one that it was made for, or has a later sandbox.
	Superseded func(*state.View, Allocation, *state.Pod) bool
	// AskingFor, if set, returns the pods that cannot start because they ask for an allocation's very IP.
	AskingFor func(*state.View, Allocation) []*state.Pod
	// Collects, if set, reports that the allocator is about to free a leak by itself.
	Collects func(*state.View, Allocation) bool
	// Recreate, if set, offers the repair that gives a pod a new sandbox. stillNeeded is asked just before the eviction.
	Recreate func(p *check.Pass, f *check.Finding, pod *state.Pod, stillNeeded func(*state.View, *state.Pod) error)
	// WriteBack, if set, returns the repair that records an IP for the pod that has it. It returns nil if that cannot be done, and then Recreate serves.
	WriteBack func(*state.View, Loss) *check.Repair
	// NodeOf, if set, returns the node that the record of an allocation names, or "".
	NodeOf func(Allocation) string
	// SupplyOf, if set, returns a whole pool as a supply, for the report. It returns false if the pool's size is not known.
	SupplyOf func(*state.View, *Pool) (Supply, bool)
	// Supplies, if set, returns the pools in the units in which they run out.
	Supplies func(*state.View) []Supply

	once   sync.Once
	ledger func(*state.View) *Ledger
}

var allocators = state.NewSlot[*Allocator]()

// Provide makes the allocator known to the guards and the report.
func (a *Allocator) Provide() state.Provision {
	return func(schema *state.Schema) {
		allocators.Provide(a)(schema)
		forecast.Judges.Provide(a.reissues)(schema)
		node.Records.Provide(a.namesNode)(schema)
		check.Systems.Provide(func(v *state.View) []check.System {
			if len(a.Pools(v)) == 0 {
				return nil
			}
			return []check.System{{Area: check.Network, Name: a.Name}}
		})(schema)
	}
}

func (a *Allocator) namesNode(v *state.View, name string) bool {
	if a.NodeOf == nil {
		return false
	}
	for allocation := range a.Ledger(v).Allocations {
		if a.NodeOf(allocation) == name {
			return true
		}
	}
	return false
}

// Ledger joins an allocator's pools with what pods show.
type Ledger struct {
	Pools []*Pool

	uses map[*Pool]poolUses
	// byPod is built on first use, because most scans need none.
	byPod func() []podEntry
	// lowest holds each pool's lowestIssued, which every forecast of a plan asks for.
	lowest map[*Pool]func() netip.Addr
}

// Ledger is built once for each look.
func (a *Allocator) Ledger(v *state.View) *Ledger {
	a.once.Do(func() { a.ledger = state.Derive(a.buildLedger) })
	return a.ledger(v)
}

func (a *Allocator) buildLedger(v *state.View) *Ledger {
	l := &Ledger{Pools: a.Pools(v), uses: map[*Pool]poolUses{}, lowest: map[*Pool]func() netip.Addr{}}
	l.byPod = sync.OnceValue(l.indexByPod)
	for _, pool := range l.Pools {
		l.lowest[pool] = sync.OnceValue(func() netip.Addr { return l.lowestIssued(pool) })
		if pool.Range.IsValid() {
			l.uses[pool] = l.usesOf(v, pool)
		}
	}
	return l
}

// elsewhere reports that a use is provably on another network than a pool. In doubt it is not.
func (l *Ledger) elsewhere(v *state.View, use Use, pool *Pool) bool {
	recorded, onThisNetwork := false, false
	for _, own := range l.allocatedTo(use.Pod.Namespace, use.Pod.Name) {
		if own.IP != use.IP {
			continue
		}
		if own.Pool == pool {
			return false
		}
		recorded, onThisNetwork = true, onThisNetwork || own.Pool.SharesNetwork(pool)
	}
	return recorded && !onThisNetwork || pool.Records.Origin(v, use) == Elsewhere
}

// Allocations yields every allocation to a pod.
func (l *Ledger) Allocations(yield func(Allocation) bool) {
	for _, pool := range l.Pools {
		for allocation := range pool.Allocations {
			if allocation.Pod != "" && !yield(allocation) {
				return
			}
		}
	}
}

// holderOf returns the listed pod that an allocation names, or nil.
func (l *Ledger) holderOf(v *state.View, allocation Allocation) *state.Pod {
	for use := range l.Uses(allocation).All {
		if allocation.Names(use.Pod) {
			return use.Pod
		}
	}
	return allocation.ListedPod(v)
}

// namesPods reports whether any address is allocated to a pod.
func (l *Ledger) namesPods() bool {
	for range l.Allocations {
		return true
	}
	return false
}

// Strangers returns one use for each pod that shows an allocation's address, and is not its holder.
func (l *Ledger) Strangers(v *state.View, allocation Allocation) []Use {
	var strangers []Use
	for use := range l.Uses(allocation).All {
		repeated := len(strangers) > 0 && strangers[len(strangers)-1].Pod == use.Pod
		if repeated || allocation.Names(use.Pod) {
			continue
		}
		if named := allocation.ListedPod(v); named == nil || !holder.Same(v, named, use.Pod) {
			strangers = append(strangers, use)
		}
	}
	return strangers
}

// backing returns the allocation by which a pool of the same network gives a pod the address that it shows.
func (l *Ledger) backing(use Use, pool *Pool) (Allocation, bool) {
	for _, own := range l.allocatedTo(use.Pod.Namespace, use.Pod.Name) {
		if own.IP == use.IP && own.Pool.SharesNetwork(pool) {
			return own, true
		}
	}
	return Allocation{}, false
}

// clashes reports that a stranger's use is provably on an allocation's network.
func (l *Ledger) clashes(v *state.View, stranger Use, allocation Allocation) bool {
	if !stranger.Active(v) {
		return false
	}
	own := slices.DeleteFunc(slices.Collect(l.Uses(allocation).All), func(use Use) bool { return !allocation.Names(use.Pod) || use.Guessed })
	if backing, recorded := l.backing(stranger, allocation.Pool); recorded {
		// Either pod's network may have been set apart from the other pool on purpose.
		return !slices.ContainsFunc(own, func(use Use) bool { return l.elsewhere(v, use, backing.Pool) })
	}
	return allocation.Pool.Records.Origin(v, stranger) == Issued ||
		slices.ContainsFunc(own, func(use Use) bool { return NetworkOf(v, use).Name == NetworkOf(v, stranger).Name })
}

// Trace gives an address its allocations, and a pod the addresses that are allocated to its name.
func (a *Allocator) Trace(v *state.View, subject check.Subject) []check.Branch {
	var branches []check.Branch
	if !subject.IP.IsValid() {
		for _, allocation := range a.Ledger(v).OfPod(subject.Object.Key()) {
			branches = append(branches, check.Branch{Text: "IP " + allocation.IP.String() + ", allocated to this pod name", IP: allocation.IP})
		}
		return branches
	}
	for _, pool := range a.Pools(v) {
		if !pool.Range.Contains(subject.IP) {
			continue
		}
		branches = append(branches, pool.traceKey(pool.Records.Key(subject.IP)))
	}
	return branches
}

func (p *Pool) traceKey(key string) check.Branch {
	for allocation := range p.Allocations {
		if allocation.Key() == key {
			return check.About(p.Object, "allocated to %s, sandbox %.12s", cmp.Or(allocation.PodKey(), "no pod"), allocation.Sandbox())
		}
	}
	return check.About(p.Object, "not allocated")
}

// Recorded reports that some plugin's allocator has given a pod its default address.
func Recorded(v *state.View, pod *state.Pod) bool {
	return slices.ContainsFunc(allocators.All(v), func(a *Allocator) bool {
		return slices.ContainsFunc(a.Ledger(v).OfPod(pod.Key()), func(allocation Allocation) bool { return slices.Contains(pod.IPs(), allocation.IP.String()) })
	})
}
