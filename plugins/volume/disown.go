package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var disownRights = []check.Right{
	{Kind: state.Claims.Kind, Verbs: []string{"patch"}},
	{Kind: state.StatefulSets.Kind, Verbs: []string{"patch"}},
}

func planDisowning(v *state.View, claim *state.Claim) *check.Repair {
	repair := &check.Repair{Title: "Keep PVC " + claim.Key() + " and its data", Steps: []check.Step{disown(claim)}}
	pod := owningPod(claim)
	if set := setWaitingFor(v, pod); set != nil {
		repair.Steps = append(repair.Steps, wake(set, pod))
	}
	return repair
}

// resumeDisowning is for a run that was killed after it had removed the references.
func resumeDisowning(p *check.Pass, f check.Finding) *check.Repair {
	for _, pod := range f.Objects {
		if set := setWaitingFor(p.View, pod); set != nil {
			return &check.Repair{Title: "Make StatefulSet " + set.Key() + " start pod " + pod.Name, Steps: []check.Step{wake(set, pod)}}
		}
	}
	return nil
}

// owningPod returns the pod to which a scale-down has handed a PVC. It is zero if there is none.
func owningPod(claim *state.Claim) state.Ref {
	for _, owner := range claim.Owners() {
		if ref := owner.In(claim.Namespace); state.Pods.Is(ref) {
			return ref
		}
	}
	return state.Ref{}
}

// disown removes the references of a PVC whose owners are all gone, so that the garbage collector leaves it alone.
func disown(planned *state.Claim) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.Claims.Ref(planned), Item: "ownerReferences",
		Why: "The PVC refers to owners that were deleted.", Risk: "The PVC is no longer deleted automatically, and its disk continues to cost money.",
		Prepare: func(v *state.View) (*check.Write, error) {
			claim, err := surviving(v, planned)
			switch {
			case err != nil:
				return nil, err
			case len(claim.Owners()) == 0:
				return nil, nil
			case !slices.Equal(claim.Owners(), planned.Owners()):
				return nil, fmt.Errorf("the owners of PVC %s have changed", claim.Key())
			case claim.AllowsErase() || namespaceLetsGo(v, claim.Namespace):
				return nil, fmt.Errorf("someone has since allowed the data of PVC %s to be deleted", claim.Key())
			case !ownersAreGone(v, claim):
				return nil, fmt.Errorf("an owner of PVC %s may exist", claim.Key())
			}
			return &check.Write{Version: claim.ResourceVersion, Replaces: check.JSON(claim.Owners()), Patch: []check.PatchOp{
				{Op: "remove", Path: "/metadata/ownerReferences"},
			}}, nil
		},
		Done: func(v *state.View) error {
			claim, err := surviving(v, planned)
			if err == nil && slices.Equal(claim.Owners(), planned.Owners()) {
				return fmt.Errorf("PVC %s still refers to its deleted owner", claim.Key())
			}
			return err
		},
	}
}

// surviving reads a PVC afresh, and fails if the garbage collector has got it.
func surviving(v *state.View, planned *state.Claim) (*state.Claim, error) {
	claim, presence := state.Claims.Get(v, planned.Namespace, planned.Name)
	switch {
	case presence == state.Unknown:
		return nil, check.ErrUnknown
	case presence == state.Absent, claim.UID != planned.UID, claim.Terminating():
		return nil, check.Fatal("PVC %s has been deleted; if PV %s still exists, set its reclaim policy to Retain now", planned.Key(), planned.Spec.VolumeName)
	}
	return claim, nil
}
