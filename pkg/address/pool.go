package address

import (
	"fmt"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Pool is one record of an allocator: a range, and whom it has given addresses to.
type Pool struct {
	Object state.Ref
	// Range is invalid if the record cannot be trusted. RangeText is as the record has it.
	Range     netip.Prefix
	RangeText string
	// Networks holds the name of the pool's address space; several candidates if that is ambiguous.
	Networks []string
	// PerNode means that only one node allocates from it.
	PerNode bool
	// Queued means that a freed address is issued last. Otherwise the lowest free one goes first.
	Queued bool
	// OneIPPerKey promises that each entry has an IP, and that no two IPs have the same key. It only saves work.
	OneIPPerKey bool
	// Entries are the addresses that it has given out. It must not be nil.
	Entries Entries
	// Overlapping are the pools that may hand out the same addresses, this one included.
	Overlapping []*Pool

	Records Records

	holderNamespaces []string
}

// Allocation is one address that a pool has given out. It is made from the pool's entry whenever a rule asks.
type Allocation struct {
	Pool *Pool
	// Index is its position in the pool's Entries.
	Index int
	IP    netip.Addr
	// Pod is empty if the holder is no pod, or cannot be determined. Such an allocation is never a leak.
	Namespace, Pod string
}

// Records is what only an allocator's plugin knows of one pool.
type Records interface {
	// Key is the key that an address of the range has, or would have.
	Key(netip.Addr) string
	// Holder reads the pool afresh, and returns the pod that has an address, as namespace/name.
	Holder(*state.View, netip.Addr) (string, state.Presence)
	// Origin says whether the address that a pod shows is from this pool.
	Origin(*state.View, Use) Origin
	// Free yields the addresses that a pod like this one would be given, in order.
	Free(*state.View, *state.Pod) iter.Seq[netip.Addr]
	// Waiting returns the pods that cannot start because the pool is full.
	Waiting(*state.View) []*state.Pod
	// Describe adds to a finding on an allocation, such as what `undo` needs.
	Describe(*state.View, Allocation, *check.Finding)
	// Release returns the steps that free the address of a pod that is gone, with the allocator's own locks.
	Release(*state.View, Allocation) []check.Step
}

// Origin says how a pod's address stands to a pool whose range it is in.
type Origin int

// Possible is the zero value: it keeps an address from being freed, and raises no alarm.
const (
	Possible Origin = iota
	// Elsewhere is provably another network, where the same address is legitimate.
	Elsewhere
	// Issued is provably from this pool.
	Issued
)

// Key is what the record files the allocation under.
func (a Allocation) Key() string { return a.Pool.Entries.KeyAt(a.Index) }

// Sandbox tells one incarnation's allocation from the next, if the record has it.
func (a Allocation) Sandbox() string { return a.Pool.Entries.SandboxAt(a.Index) }

// PodKey is the pod as namespace/name.
func (a Allocation) PodKey() string { return state.Key(a.Namespace, a.Pod) }

// Names reports whether the allocation is to a pod of this one's namespace and name.
func (a Allocation) Names(pod *state.Pod) bool {
	return pod.Name == a.Pod && pod.Namespace == a.Namespace
}

// Subject names the allocation in findings.
func (a Allocation) Subject() string { return a.Pool.Object.Key() + "/" + a.Key() }

// ListedPod returns the pod of that name, or nil. Nil is no proof of absence.
func (a Allocation) ListedPod(v *state.View) *state.Pod {
	return state.Pods.Find(v, a.Namespace, a.Pod)
}

// PodGone reports that the pod is not listed, and that a read made after the pool's does not find it.
func (a Allocation) PodGone(v *state.View) bool { return state.Pods.Gone(v, a.Namespace, a.Pod) }

// Finding describes an allocation. The caller adds what is wrong with it.
func (a Allocation) Finding(v *state.View) check.Finding {
	pool, key, sandbox := a.Pool.Object, a.Key(), a.Sandbox()
	f := check.Finding{
		Subject: a.Subject(), Fold: check.Fold{Subject: pool.Key()},
		Fingerprint: strings.Join([]string{pool.UID, key, sandbox, a.PodKey()}, "\x00"),
		Objects:     []state.Ref{pool, state.Pods.Named(a.Namespace, a.Pod)},
		Details:     map[string]string{"ip": a.IP.String(), "pool": pool.Key(), "key": key},
		Evidence:    []string{fmt.Sprintf("Pool %s has allocated key %s (%s) to pod %s, sandbox %s.", pool.Key(), key, a.IP, a.PodKey(), sandbox)},
	}
	if pod := a.ListedPod(v); pod != nil {
		f.Objects[1], f.Nodes = state.Pods.Ref(pod), []string{pod.Spec.NodeName}
	}
	a.Pool.Records.Describe(v, a, &f)
	return f
}

// Allocations yields every entry of the pool, also those that are no pod's.
func (p *Pool) Allocations(yield func(Allocation) bool) {
	for index := range p.Entries.Len() {
		if !yield(p.allocationAt(index)) {
			return
		}
	}
}

func (p *Pool) allocationAt(index int) Allocation {
	ip, namespace, pod := p.Entries.HolderAt(index)
	return Allocation{Pool: p, Index: index, IP: ip, Namespace: namespace, Pod: pod}
}

// SharesNetwork reports whether one address in both pools would be a clash.
func (p *Pool) SharesNetwork(other *Pool) bool {
	return slices.ContainsFunc(p.Networks, func(network string) bool { return slices.Contains(other.Networks, network) })
}

// namespaces returns those of the pool's holders, sorted.
func (p *Pool) namespaces() []string {
	if p.holderNamespaces == nil {
		names := map[string]bool{}
		for allocation := range p.Allocations {
			if allocation.Pod != "" {
				names[allocation.Namespace] = true
			}
		}
		p.holderNamespaces = slices.Sorted(maps.Keys(names))
	}
	return p.holderNamespaces
}

// overlapping includes the pool itself, also where a plugin has named no others.
func (p *Pool) overlapping() []*Pool {
	if len(p.Overlapping) == 0 {
		return []*Pool{p}
	}
	return p.Overlapping
}

// MayBeAllocated reports, from fresh reads, whether one of these pools has given out an address, or could not be read.
func MayBeAllocated(v *state.View, pools []*Pool, ip netip.Addr) bool {
	allocated := false
	for _, pool := range pools { // No early return, so that all are read in one round.
		_, presence := pool.Records.Holder(v, ip)
		allocated = allocated || presence != state.Absent
	}
	return allocated
}
