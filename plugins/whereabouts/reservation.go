package whereabouts

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var orphanReservation = &check.Rule{
	ID: "whereabouts.orphan-reservation", Severity: check.Warning, Title: "An IP reservation that has no pod and no allocation in a pool",
	Explanation: "Whereabouts frees an IP in two writes: it removes the allocation from the IPPool, and it deletes the OverlappingRangeIPReservation. If the second write is lost, the reservation stays, and no pool ever allocates that IP again.",
	Silent:      "The rule does not report a reservation whose pod exists, or whose IP is allocated in a pool. It also skips a reservation whose name could refer to an IP that a running pod reports, and a reservation that is deleted between the two checks.",
	Advice:      "Run `kubectl safety repair`.",
	Repair:      "The repair locks the Whereabouts Lease and deletes the reservation. The safety checks are the same as for whereabouts.orphan.",

	TwoLooks: true, Inputs: inputs, Writes: releaseRights(), Undo: restoreReservation,
	Check: func(p *check.Pass) {
		for _, reserved := range unbacked(p.View) {
			pod, _ := parsePodRef(reserved.Spec.PodRef)
			ips := meanings(reserved.Name)
			overlapping, inUse := behind(p.View, reserved, ips)
			if len(ips) > 0 && !inUse && pools.Whole(p.View) && state.Pods.Whole(p.View) && pod.absent(p.View) {
				f := reservationFinding(reserved, pod, ips, overlapping)
				if f.Advice = holder.Outlives(p, pod.namespace, pod.name); f.Advice != nil {
					f.Plan = nil
				}
				p.Report(f)
			}
		}
	},
}

// unbacked returns the reservations that name a pod which is not listed, and for which no pool has an entry.
func unbacked(v *state.View) []*reservation {
	all := listPools(v)
	var podless []*reservation
	// backed has only their keys, which are few.
	backed := map[string]bool{}
	for reserved := range reservations.Each(v) {
		namespace, name, _ := strings.Cut(reserved.Spec.PodRef, "/")
		if state.Pods.Find(v, namespace, name) != nil {
			continue
		}
		if _, err := parsePodRef(reserved.Spec.PodRef); err == nil {
			podless, backed[reserved.Key()] = append(podless, reserved), false
		}
	}
	if len(podless) == 0 {
		return nil
	}
	for _, p := range all {
		for allocation := range p.model.Allocations {
			if !allocation.IP.IsValid() {
				continue
			}
			for _, name := range p.reservationNames(allocation.IP) {
				key := state.Key(p.Namespace, name)
				if _, wanted := backed[key]; wanted {
					backed[key] = true
				}
			}
		}
	}
	return slices.DeleteFunc(podless, func(reserved *reservation) bool { return backed[reserved.Key()] })
}

// reservedFor returns the namespaces of the pods that reservations name, sorted.
var reservedFor = state.Derive(func(v *state.View) []string {
	namespaces := map[string]bool{}
	for _, reserved := range reservations.All(v) {
		if pod, err := parsePodRef(reserved.Spec.PodRef); err == nil {
			namespaces[pod.namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(namespaces))
})

// behind returns the pools that a reservation may speak for, and whether anything may be using its address.
func behind(v *state.View, reserved *reservation, ips []netip.Addr) (overlapping []*pool, inUse bool) {
	for _, ip := range ips {
		known := false
		for _, p := range listPools(v) {
			if p.Namespace != reserved.Namespace || !p.prefix.Contains(ip) {
				continue
			}
			// Before v0.6.3 a named network's reservations had no prefix.
			other, held := p.holder(p.ipPool, ip)
			inUse = inUse || p.problem != nil || held && other.PodRef == reserved.Spec.PodRef && reserved.Name == reservationName("", ip)
			if slices.Contains(p.reservationNames(ip), reserved.Name) {
				overlapping, known = append(overlapping, p), true
				inUse = inUse || p.keyInUse(v, keyOf(p.prefix, ip))
			}
		}
		inUse = inUse || !known && address.Live(v).On(ip).Len() > 0
	}
	return overlapping, inUse
}

func reservationFinding(reserved *reservation, pod podName, ips []netip.Addr, overlapping []*pool) check.Finding {
	return check.Finding{
		Subject: reserved.Key(), Objects: []state.Ref{reservations.Ref(reserved), state.Pods.Named(pod.namespace, pod.name)},
		Summary:  fmt.Sprintf("Whereabouts still reserves an IP for pod %s, which no longer exists.", reserved.Spec.PodRef),
		Fold:     check.Fold{Subject: "namespace " + reserved.Namespace, Summary: "IP reservations are for pods that no longer exist."},
		Details:  map[string]string{"ip": ips[len(ips)-1].String(), "podref": reserved.Spec.PodRef, "ifname": reserved.Spec.IfName},
		Evidence: []string{"The pod was not found. No pool has an allocation that matches the reservation's name, and no running pod reports an IP that the name could refer to."},
		Plan: func(p *check.Pass) *check.Repair {
			step := unreserve(reserved, ips, overlapping, pod.stillAbsent)
			step.Effect = check.Releases(check.Release{Address: true, Holder: reserved.Spec.PodRef, Question: reservationQuestion(p.View, reserved, ips)})
			repair := &check.Repair{
				Title: "Delete orphaned IP reservations in namespace " + reserved.Namespace, Group: "reservations/" + reserved.Namespace, Steps: []check.Step{step},
			}
			address.DoubtIfForeign(p.View, repair, reservedFor(p.View))
			return repair
		},
	}
}

func restoreReservation(p *check.Pass, f check.Finding) *check.Repair {
	if len(f.Objects) == 0 || !reservations.Is(f.Objects[0]) {
		return nil
	}
	reserved := &reservation{
		Meta: state.Meta{Namespace: f.Objects[0].Namespace, Name: f.Objects[0].Name},
		Spec: reservationSpec{PodRef: f.Details["podref"], IfName: f.Details["ifname"]},
	}
	if _, presence := reservations.Get(p.View, reserved.Namespace, reserved.Name); presence != state.Absent {
		return nil
	}
	ips := meanings(reserved.Name)
	overlapping, _ := behind(p.View, reserved, ips)
	free := func(v *state.View) error {
		if allocated(v, overlapping, ips) {
			return fmt.Errorf("the IP of reservation %s has since been allocated", reserved.Name)
		}
		return nil
	}
	if err := free(p.View); err != nil {
		return check.Blocked(err.Error(), "do nothing, because the reservation would name the wrong pod")
	}
	return &check.Repair{
		Title: "Restore IP reservations in namespace " + reserved.Namespace, Group: "undo/" + reserved.Namespace, Steps: []check.Step{reserve(reserved, overlapping, free)},
	}
}

// reservation returns the listed reservation that belongs to the entry, or nil.
func (e entry) reservation(v *state.View) *reservation {
	for _, name := range e.pool.reservationNames(e.ip) {
		if reserved := reservations.Find(v, e.pool.Namespace, name); reserved != nil && reserved.Spec.PodRef == e.PodRef {
			return reserved
		}
	}
	return nil
}

// withForeignReservations makes the mismatch rule also find an entry whose address is reserved for another pod.
func withForeignReservations(rule *check.Rule) *check.Rule {
	byUse := rule.Check
	rule.Check = func(p *check.Pass) {
		byUse(p)
		for a := range allocator.Ledger(p.View).Allocations {
			if len(a.Pool.Networks) != 1 {
				continue
			}
			reserved := reservations.Find(p.View, a.Pool.Object.Namespace, reservationName(a.Pool.Networks[0], a.IP))
			if reserved == nil || reserved.Spec.PodRef == "" || reserved.Spec.PodRef == a.PodKey() || a.PodGone(p.View) {
				continue
			}
			f := a.Finding(p.View)
			f.Fingerprint, f.Objects = f.Fingerprint+reserved.UID.String(), append(f.Objects, reservations.Ref(reserved))
			f.Summary = fmt.Sprintf("IP %s is allocated to pod %s, but is reserved for pod %s.", a.IP, a.PodKey(), reserved.Spec.PodRef)
			f.Fold.Summary = address.MismatchFold
			p.Report(f)
		}
	}
	return rule
}
