package whereabouts

import (
	"iter"
	"net/netip"
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

var allocator = &address.Allocator{
	Name: "Whereabouts", Kind: pools.Kind, OverlapAdvice: "Turn on enable_overlapping_ranges or separate the ranges",
	Pools:    func(v *state.View) []*address.Pool { return models(listPools(v)) },
	Recreate: cni.Readdress("whereabouts"), WriteBack: writeBack, SupplyOf: supplyOf, Supplies: supplies,
	Superseded: func(_ *state.View, a address.Allocation, pod *state.Pod) bool { return entryOf(a).leftBehindBy(pod) },
	NodeOf:     func(a address.Allocation) string { return entryOf(a).pool.node },
}

func models(all []*pool) []*address.Pool {
	converted := make([]*address.Pool, len(all))
	for i, p := range all {
		converted[i] = p.model
	}
	return converted
}

// records is address.Records for one pool.
type records struct{ *pool }

func (r records) Key(ip netip.Addr) string { return keyOf(r.prefix, ip) }

func (r records) Holder(v *state.View, ip netip.Addr) (string, state.Presence) {
	current, presence := pools.Get(v, r.Namespace, r.Name)
	if presence != state.Present {
		return "", presence
	}
	if a, held := r.holder(current, ip); held {
		return a.PodRef, state.Present
	}
	return "", state.Absent
}

// Origin goes by the definition of the pod's network, and by a reservation in the pod's name.
func (r records) Origin(v *state.View, use address.Use) address.Origin {
	ipam := attach.ConfigOf(v, use).IPAM
	// A file on the node may override all that a definition says.
	if ipam.Whereabouts() && ipam.File == "" {
		usesThisRange := slices.ContainsFunc(ipam.Prefixes(), func(prefix netip.Prefix) bool {
			return prefix == r.prefix || r.sliced && prefix.Contains(r.prefix.Addr())
		})
		setApart := ipam.CheckOverlap != nil && !*ipam.CheckOverlap && !usesThisRange
		switch {
		case !slices.Contains(r.networks, ipam.Network), setApart:
			return address.Elsewhere
		case usesThisRange && len(r.networks) == 1 && !ipam.Assigns(use.IP):
			return address.Issued
		}
	}
	for _, name := range r.reservationNames(use.IP) {
		if reserved := reservations.Find(v, r.Namespace, name); reserved != nil && reserved.Spec.PodRef == use.Pod.Key() {
			return address.Issued
		}
	}
	return address.Possible
}

// Free follows Whereabouts, which issues the lowest address that is neither allocated nor reserved for another pod.
func (r records) Free(v *state.View, pod *state.Pod) iter.Seq[netip.Addr] {
	// Only the definition says which part of the range is handed out.
	span := attach.SpanOf(r.prefix)
	for _, use := range address.Of(pod) {
		if ipam := attach.ConfigOf(v, use).IPAM; r.prefix.Contains(use.IP) && ipam.Whereabouts() {
			span = ipam.Span(r.prefix)
		}
	}
	taken := func(ip netip.Addr) bool {
		for _, other := range r.overlapping {
			if other.hasEntry(ip) {
				return true
			}
		}
		return r.isReserved(v, ip)
	}
	return func(yield func(netip.Addr) bool) {
		for ip := range span.All {
			if !taken(ip) && !yield(ip) {
				return
			}
		}
	}
}

var exhaustion = regexp.MustCompile(`Could not allocate IP in range: ip: ([0-9a-fA-F:.]+)`)

// waitingByRange holds the waiting pods by the first address of the range that they asked.
var waitingByRange = state.Derive(func(v *state.View) map[netip.Addr][]*state.Pod {
	waiting := map[netip.Addr][]*state.Pod{}
	for _, failure := range sandbox.Failures(v) {
		if m := exhaustion.FindStringSubmatch(failure.Event.Message); m != nil {
			if ip, ok := address.Parse(m[1]); ok {
				waiting[ip] = append(waiting[ip], failure.Pod)
			}
		}
	}
	return waiting
})

func (r records) Waiting(v *state.View) []*state.Pod {
	var waiting []*state.Pod
	for first, pods := range waitingByRange(v) {
		if r.prefix.Contains(first) {
			waiting = append(waiting, pods...)
		}
	}
	return waiting
}

// Describe adds all that `undo` needs to put an entry back.
func (r records) Describe(v *state.View, a address.Allocation, f *check.Finding) {
	e := entryOf(a)
	f.Fingerprint += "\x00" + e.IfName
	f.Details["id"], f.Details["podref"], f.Details["ifname"] = e.ID, e.PodRef, e.IfName
	if reserved := e.reservation(v); reserved != nil {
		f.Details["reservation"] = reserved.Name
	}
}

func (r records) Release(v *state.View, a address.Allocation) []check.Step {
	e := entryOf(a)
	successor := a.ListedPod(v)
	if successor == nil {
		return release{entry: e}.steps(v)
	}
	return release{entry: e, alive: successor, unused: func(v *state.View) error {
		if pod, _ := state.Pods.Get(v, a.Namespace, a.Pod); pod != nil && e.leftBehindBy(pod) {
			return nil
		}
		return e.pod.stillAbsent(v)
	}}.steps(v)
}

// leftBehindBy reports an entry in the slice of one node, whose pod is bound to another. Only
// within one pool does a pod that comes back take its entry over.
func (e entry) leftBehindBy(pod *state.Pod) bool {
	if !address.BoundElsewhere(pod, e.pool.node) || address.Shows(pod, e.ip) {
		return false
	}
	// The slice of a node that is gone might be a network of its own, so there the pod must have shown its IPs.
	return !e.pool.unsliced || pod.Running() && address.HasCurrentInterfaces(pod)
}

func entryOf(a address.Allocation) entry {
	r, _ := a.Pool.Records.(records)
	return r.entryAt(a.Index)
}
