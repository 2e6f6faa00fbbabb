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
		Why: "sets Retain: " + why, Risk: "the disk is no longer deleted for you, and goes on costing money",
		Prepare: func(v *state.View) (*check.Write, error) {
			current, presence := state.Volumes.Get(v, "", volume.Name)
			switch {
			case presence == state.Unknown:
				return nil, check.ErrUnknown
			case presence == state.Absent, current.UID != volume.UID:
				return nil, fmt.Errorf("volume %s is gone; check whether its disk is", volume.Name)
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
				return check.Fatal("volume %s did not keep Retain; stop what undoes it, such as GitOps, and check whether its disk is still there", volume.Name)
			}
			return nil
		},
	}
}
