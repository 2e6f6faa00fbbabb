package volume

import (
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// choice is which of two clashing pods stays. No precondition of an eviction can
// test the other pod, so two runs with opposite choices could evict both. Each
// therefore first creates a Lease named after the pair, which only one can do.
type choice struct{ survivor, victim *state.Pod }

// lease is the same whichever of the two is kept.
func (c choice) lease() state.Ref {
	pair := check.FindingID(min(c.survivor.UID.String(), c.victim.UID.String()), max(c.survivor.UID.String(), c.victim.UID.String()))
	return state.NodeLeases.Named(min(c.survivor.Namespace, c.victim.Namespace), "kubectl-safety-keep-"+pair)
}

// recorded reports whether this choice is on record, and fails if the opposite one is.
func (c choice) recorded(v *state.View) (bool, error) {
	ref := c.lease()
	lease, presence := state.NodeLeases.Get(v, ref.Namespace, ref.Name)
	switch {
	case presence == state.Unknown:
		return false, check.ErrUnknown
	case presence == state.Present && lease.Spec.Holder != c.survivor.UID.String():
		return false, fmt.Errorf("another repair has chosen to keep %s", c.victim.Key())
	}
	return presence == state.Present, nil
}

// opposed returns a blocked repair if the opposite choice is known to be on record.
func (c choice) opposed(p *check.Pass) *check.Repair {
	_, err := c.recorded(p.Quietly())
	if err == nil || errors.Is(err, check.ErrUnknown) {
		return nil
	}
	ref := c.lease()
	blocked := check.Blocked(err.Error(), "make sure that the other repair has ended, and delete the Lease that records its choice; then run repair again")
	blocked.Block.Command = p.Kubectl("delete", "lease", ref.Name, "--namespace", ref.Namespace).Command
	return blocked
}

func (c choice) record() check.Step {
	ref := c.lease()
	// The Lease goes when its owner does. One in another namespace would count as gone at once.
	owner := c.victim
	if owner.Namespace != ref.Namespace {
		owner = c.survivor
	}
	lease := coordinationv1.Lease{
		TypeMeta: metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ref.Namespace, Name: ref.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: owner.Name, UID: types.UID(owner.UID.String())}},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: new(c.survivor.UID.String())},
	}
	return check.Step{
		Action: check.Create, Target: ref, Effect: check.Announces(),
		Why: fmt.Sprintf("This Lease records that pod %s is kept and pod %s is evicted, so that no other repair makes the opposite choice.", c.survivor.Key(), c.victim.Key()),
		Prepare: func(v *state.View) (*check.Write, error) {
			if steps.PodGone(v, c.victim) == nil {
				return nil, nil // The choice has been carried out, and its Lease has gone with the pod.
			}
			if recorded, err := c.recorded(v); err != nil {
				return nil, fmt.Errorf("%w; run repair again to see what is left", err)
			} else if recorded {
				return nil, nil
			}
			return &check.Write{Object: check.JSON(lease)}, nil
		},
	}
}
