package whereabouts

import (
	"fmt"
	"net/netip"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// restore puts a released entry and its reservation back, if the address is still free.
func restore(p *check.Pass, f check.Finding) *check.Repair {
	all := listPools(p.View)
	i := slices.IndexFunc(all, func(p *pool) bool { return slices.Contains(f.Objects, pools.Ref(p.ipPool)) })
	if i < 0 {
		return check.Blocked("the IP's pool no longer exists", "do nothing, because there is no pool in which to restore the allocation")
	}
	e := all[i].entry(f.Details["key"], allocation{ID: f.Details["id"], PodRef: f.Details["podref"], IfName: f.Details["ifname"]})
	if e.problem != nil {
		return check.Blocked("the journal entry cannot be used: "+e.problem.Error(), "check that the journal has not been edited")
	}
	write, err := e.addEntry(p.View)
	if err != nil {
		return check.Blocked(err.Error(), "do nothing, because restoring the allocation would assign one IP to two pods")
	}
	repair := &check.Repair{Title: "Restore the released allocations of pool " + e.pool.Key(), Group: "undo/" + e.pool.Key()}
	if write != nil {
		repair.Steps = append(repair.Steps, check.Step{
			Action: check.Patch, Target: pools.Ref(e.pool.ipPool), Item: e.ip.String(), Locks: locks(e.pool.Namespace, e.pool.overlapping),
			Why: "This restores the allocations as they were before the repair.", Risk: "The IPs will no longer be free.", Prepare: e.addEntry,
		})
	}
	if name := f.Details["reservation"]; slices.Contains(e.pool.reservationNames(e.ip), name) && reservations.Find(p.View, e.pool.Namespace, name) == nil {
		reserved := &reservation{Meta: state.Meta{Namespace: e.pool.Namespace, Name: name}, Spec: reservationSpec{PodRef: e.PodRef, IfName: e.IfName}}
		repair.Steps = append(repair.Steps, reserve(reserved, e.pool.overlapping, e.stillFree))
	}
	if len(repair.Steps) == 0 {
		return nil
	}
	return repair
}

// addEntry tests that the key is free: a bare add would overwrite a live entry.
func (e entry) addEntry(v *state.View) (*check.Write, error) {
	if err := e.stillFree(v); err != nil {
		return nil, err
	}
	current, presence := pools.Get(v, e.pool.Namespace, e.pool.Name)
	if presence != state.Present {
		return nil, fmt.Errorf("pool %s %w", e.pool.Key(), check.ErrUnknown)
	}
	if _, back := current.Spec.Allocations.get(e.key); back {
		return nil, nil
	}
	path := check.Pointer("spec", "allocations", e.key)
	return &check.Write{Version: current.ResourceVersion, Patch: []check.PatchOp{
		{Op: "test", Path: path, Value: json.RawMessage("null")},
		{Op: "add", Path: path, Value: check.JSON(e.allocation)},
	}}, nil
}

func (e entry) stillFree(v *state.View) error {
	taken := func(ip netip.Addr, by string) error {
		return fmt.Errorf("IP %s has since been allocated to pod %s", ip, by)
	}
	for _, other := range e.pool.overlapping {
		if current, presence := pools.Get(v, other.Namespace, other.Name); presence == state.Present {
			if given, held := other.holder(current, e.ip); held && given != e.allocation {
				return taken(e.ip, given.PodRef)
			}
		}
	}
	for _, name := range e.pool.reservationNames(e.ip) {
		if reserved, presence := reservations.Get(v, e.pool.Namespace, name); presence == state.Present && reserved.Spec.PodRef != e.PodRef {
			return taken(e.ip, reserved.Spec.PodRef)
		}
	}
	return nil
}

// reserve creates a reservation if there is none. stillFree can refuse that just before the write.
func reserve(reserved *reservation, overlapping []*pool, stillFree func(*state.View) error) check.Step {
	object := check.JSON(struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		*reservation
	}{reservations.APIVersion(), reservations.Name, reserved})
	return check.Step{
		Action: check.Create, Target: reservations.Ref(reserved), Locks: locks(reserved.Namespace, overlapping), Why: "The reservation prevents other pools from allocating the IP.",
		Prepare: func(v *state.View) (*check.Write, error) {
			if _, presence := reservations.Get(v, reserved.Namespace, reserved.Name); presence != state.Absent {
				return nil, stillFree(v)
			}
			return &check.Write{Object: object}, stillFree(v)
		},
	}
}
