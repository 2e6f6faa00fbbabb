package steps

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Retain makes a volume keep its data when it is released.
func Retain(volume *state.Volume, why string) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.Volumes.Ref(volume), Effect: check.Retains(),
		Why: "This sets the reclaim policy to Retain. " + why, Risk: "The disk is no longer deleted automatically, and continues to cost money.",
		Prepare: func(v *state.View) (*check.Write, error) {
			current, presence := state.Volumes.Get(v, "", volume.Name)
			switch {
			case presence == state.Unknown:
				return nil, check.ErrUnknown
			case presence == state.Absent, current.UID != volume.UID:
				return nil, fmt.Errorf("PV %s no longer exists; check whether its disk still exists", volume.Name)
			case !current.Destructive():
				return nil, nil
			}
			const path = "/spec/persistentVolumeReclaimPolicy"
			policy := check.JSON(current.Spec.ReclaimPolicy)
			return &check.Write{Version: current.ResourceVersion, Replaces: policy, Patch: []check.PatchOp{
				{Op: "test", Path: path, Value: policy}, {Op: "replace", Path: path, Value: check.JSON("Retain")},
			}}, nil
		},
		Done: func(v *state.View) error {
			current, presence := state.Volumes.Get(v, "", volume.Name)
			// A volume that was being deleted goes all the same, and leaves its disk.
			if presence == state.Absent && !volume.Terminating() || presence == state.Present && current.Destructive() {
				return check.Fatal("PV %s did not keep reclaim policy Retain; stop whatever reverts it, such as a GitOps tool, and check whether the disk still exists", volume.Name)
			}
			return nil
		},
	}
}
