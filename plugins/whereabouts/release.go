package whereabouts

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var (
	errBack   = errors.New("exists again")
	errReused = errors.New("has been allocated again")
)

func releaseRights() []check.Right {
	return []check.Right{
		{Kind: pools.Kind, Verbs: []string{"patch"}},
		{Kind: reservations.Kind, Verbs: []string{"create", "delete"}},
		{Kind: state.NodeLeases.Kind, Verbs: []string{"get", "create", "patch"}},
	}
}

// release frees one entry. Both of its writes are made under one hold of the
// Lease: between them, a returning pod would adopt the reservation unseen.
type release struct {
	entry
	// alive is set when the entry's pod lives on, with another address. unused then says whether it still does.
	alive  *state.Pod
	unused func(*state.View) error
	// nodeIsOff means that the pod's node is known and has been fenced, so the network need not be asked.
	nodeIsOff bool
}

func (r release) steps(v *state.View) []check.Step {
	released := check.Release{Address: true, Holder: r.PodRef, RecordedOn: r.pool.node}
	if !r.nodeIsOff {
		released.Question = question(v, r.pool.Namespace, r.pool.networks, r.ip)
	}
	why := "The IPs are allocated to pods that no longer exist."
	if r.alive != nil {
		released.SpareUID = r.alive.UID.String()
		why = "The IPs are allocated to pods that no longer use them."
	}
	effect := check.Releases(released)
	steps := []check.Step{{
		Action: check.Patch, Target: pools.Ref(r.pool.ipPool), Item: r.ip.String(), Locks: locks(r.pool.Namespace, r.pool.overlapping), Effect: effect, Why: why,
		Risk:    "The IPs can be reused immediately. Make sure that nothing outside this cluster uses this pool.",
		Prepare: r.removeEntry, Done: r.entryGone,
	}}
	if reserved := r.reservation(v); reserved != nil {
		step := unreserve(reserved, []netip.Addr{r.ip}, r.pool.overlapping, r.holderGone)
		step.Effect = effect
		steps = append(steps, step)
	}
	return steps
}

func (r release) holderGone(v *state.View) error {
	if r.unused != nil {
		return r.unused(v)
	}
	return r.pod.stillAbsent(v)
}

func (n podName) absent(v *state.View) bool { return n.stillAbsent(v) == nil }

func (n podName) stillAbsent(v *state.View) error {
	switch _, presence := state.Pods.Get(v, n.namespace, n.name); presence {
	case state.Absent:
		return nil
	case state.Present:
		return fmt.Errorf("pod %s %w", state.Key(n.namespace, n.name), errBack)
	}
	return check.ErrUnknown
}

// removeEntry tests the id and the version. With the podref alone, it would free
// the address of a pod that has come back and reused its entry.
func (r release) removeEntry(v *state.View) (*check.Write, error) {
	current, presence := pools.Get(v, r.pool.Namespace, r.pool.Name)
	holderErr, otherErr := r.holderGone(v), r.noOtherHolder(v)
	if presence == state.Unknown {
		return nil, check.ErrUnknown
	}
	if presence == state.Absent || current.UID != r.pool.UID {
		return nil, fmt.Errorf("pool %s has been replaced", r.pool.Key())
	}
	switch now, present := current.Spec.Allocations.get(r.key); {
	case !present:
		return nil, nil
	case now != r.allocation:
		return nil, fmt.Errorf("IP %s %w, to pod %s", r.ip, errReused, now.PodRef)
	case holderErr != nil:
		return nil, holderErr
	case otherErr != nil:
		return nil, otherErr
	}
	return &check.Write{Version: current.ResourceVersion, Replaces: check.JSON(r.allocation), Patch: []check.PatchOp{
		{Op: "test", Path: check.Pointer("spec", "allocations", r.key, "id"), Value: check.JSON(r.ID)},
		{Op: "test", Path: check.Pointer("spec", "allocations", r.key, "podref"), Value: check.JSON(r.PodRef)},
		{Op: "remove", Path: check.Pointer("spec", "allocations", r.key)},
	}}, nil
}

// noOtherHolder keeps an entry that shields an address which an overlapping pool has given to a live pod.
func (r release) noOtherHolder(v *state.View) error {
	for _, other := range r.pool.overlapping {
		if other == r.pool || !other.prefix.Contains(r.ip) {
			continue
		}
		current, presence := pools.Get(v, other.Namespace, other.Name)
		if presence != state.Present {
			continue // If it could not be read, the gap stops the write.
		}
		if given, held := other.holder(current, r.ip); held {
			if pod, err := parsePodRef(given.PodRef); err != nil || !pod.absent(v) {
				return fmt.Errorf("pool %s has allocated %s to pod %s", other.Key(), r.ip, given.PodRef)
			}
		}
	}
	return nil
}

func (r release) entryGone(v *state.View) error {
	current, presence := pools.Get(v, r.pool.Namespace, r.pool.Name)
	remains := presence == state.Unknown
	if presence == state.Present {
		now, _ := current.Spec.Allocations.get(r.key)
		remains = now == r.allocation
	}
	if remains {
		return fmt.Errorf("pool %s still has the allocation of %s", r.pool.Key(), r.ip)
	}
	return nil
}

// unreserve deletes a reservation that no pool backs and whose holder is gone.
func unreserve(reserved *reservation, ips []netip.Addr, overlapping []*pool, holderGone func(*state.View) error) check.Step {
	ours := func(v *state.View) (*reservation, error) {
		current, presence := reservations.Get(v, reserved.Namespace, reserved.Name)
		switch {
		case presence == state.Unknown:
			return nil, check.ErrUnknown
		case presence == state.Absent, current.UID != reserved.UID, current.Spec.PodRef != reserved.Spec.PodRef:
			return nil, nil
		}
		return current, nil
	}
	// keep reports a reservation that is in use again. Leaving it is right, and no failure.
	keep := func(v *state.View) bool {
		backed := allocated(v, overlapping, ips)
		return holderGone(v) != nil || backed
	}
	return check.Step{
		Action: check.Delete, Target: reservations.Ref(reserved), Locks: locks(reserved.Namespace, overlapping), Why: "The reservation prevents every pool from allocating the IP.",
		Prepare: func(v *state.View) (*check.Write, error) {
			current, err := ours(v)
			if keep(v) || current == nil {
				return nil, err
			}
			return &check.Write{Version: current.ResourceVersion, Replaces: check.JSON(current.Spec)}, nil
		},
		Done: func(v *state.View) error {
			if current, err := ours(v); current == nil || keep(v) {
				return err
			}
			return fmt.Errorf("reservation %s still exists", reserved.Key())
		},
	}
}

// allocated reports, from fresh reads, whether any of these pools may have an entry for any of these addresses.
func allocated(v *state.View, overlapping []*pool, ips []netip.Addr) bool {
	return slices.ContainsFunc(ips, func(ip netip.Addr) bool { return address.MayBeAllocated(v, models(overlapping), ip) })
}
