package volume

import (
	"errors"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

var claimUIDMismatch = &check.Rule{
	ID: "volume.claim-uid-mismatch", Severity: check.Critical, Title: "A volume that is bound to an earlier claim of the same name",
	Explanation: "A claim that is restored or imported gets a new UID. Its volume still has the old one, so Kubernetes takes the volume for released, " +
		"and under Delete erases it. It is a warning under Retain. A volume with no UID at all and a Lost claim is the same fault.",
	Silent: "A volume that is merely reserved for a claim, a claim that names another volume, and an ordinary release after a claim was deleted.",
	Advice: "Run `kubectl safety repair` now, which sets Retain. Rebind only if this claim is the data's rightful owner. Clearing the UID does not heal a Lost claim.",
	Repair: "Sets Retain, then writes the claim's UID into the volume. Under `--yes` the second step runs only when `--only` names the finding. Delete is never restored.",

	Inputs: inputs, Writes: retainRights,
	Check: func(p *check.Pass) {
		for _, pv := range state.Volumes.All(p.View) {
			if ref := pv.Spec.ClaimRef; ref != nil {
				// The two lists are of different moments, so both objects are read again.
				claim := state.Claims.Find(p.View, ref.Namespace, ref.Name)
				if misbound(pv, claim) && state.Volumes.Confirm(p.View, pv) && state.Claims.Confirm(p.View, claim) {
					p.Report(misboundFinding(pv, claim))
				}
			}
		}
	},
}

func misbound(pv *state.Volume, claim *state.Claim) bool {
	ref := pv.Spec.ClaimRef
	return ref != nil && claim != nil && ref.Namespace == claim.Namespace && ref.Name == claim.Name && claim.Spec.VolumeName == pv.Name &&
		!claim.UID.IsZero() && ref.UID != claim.UID && (!ref.UID.IsZero() || claim.Status.Phase == "Lost")
}

func misboundFinding(pv *state.Volume, claim *state.Claim) check.Finding {
	f := check.Finding{
		Subject: pv.Name, Objects: []state.Ref{state.Volumes.Ref(pv), state.Claims.Ref(claim)},
		Summary: fmt.Sprintf("The volume is not bound to the present claim %s, and its policy %s erases it.", claim.Key(), pv.Spec.ReclaimPolicy),
		Evidence: []string{fmt.Sprintf("Its claimRef has uid %q and it is %s. The claim has uid %s, names this volume, and is %s.",
			pv.Spec.ClaimRef.UID, pv.Status.Phase, claim.UID, claim.Status.Phase)},
	}
	if !pv.Destructive() {
		f.Severity, f.Summary = check.Warning, fmt.Sprintf("The volume is not bound to the present claim %s, so no pod can use its data.", claim.Key())
	}
	rebindable := !pv.Terminating() && !claim.Terminating()
	if !rebindable && !pv.Destructive() {
		f.Advice = []check.Advice{check.Say("One of the two is being deleted. Save the volume's manifest, and create a sanitised pair from it with `kubectl safety sanitize -f FILE`.")}
		return f
	}
	f.Plan = func(*check.Pass) *check.Repair {
		repair := &check.Repair{Title: fmt.Sprintf("Save volume %s for claim %s", pv.Name, claim.Key())}
		if pv.Destructive() {
			step := steps.Retain(pv, "Kubernetes takes it for released")
			step.Risk = "a deletion that is already under way may still win, so check the disk"
			repair.Steps = append(repair.Steps, step)
		}
		if rebindable {
			repair.NeedsApproval = true
			repair.SafeSteps = len(repair.Steps)
			repair.Steps = append(repair.Steps, rebind(pv, claim))
		}
		return repair
	}
	return f
}

func rebind(pv *state.Volume, claim *state.Claim) check.Step {
	return check.Step{
		Action: check.Patch, Target: state.Volumes.Ref(pv), Item: "claimRef.uid=" + claim.UID.String(), Effect: check.Binds(state.Claims.Ref(claim)),
		Why: "binds it to claim " + claim.Key(), Risk: "whoever can use that claim can then read and change the data",
		Prepare: func(v *state.View) (*check.Write, error) {
			volume, _ := state.Volumes.Get(v, "", pv.Name)
			current, _ := state.Claims.Get(v, claim.Namespace, claim.Name)
			switch {
			case volume == nil || volume.UID != pv.UID || volume.Terminating() || current == nil || current.UID != claim.UID || current.Terminating():
				return nil, errors.New("the volume or the claim is gone, or on its way out")
			case volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID:
				return nil, nil
			case volume.Destructive() || !misbound(volume, current) || volume.Spec.ClaimRef.UID != pv.Spec.ClaimRef.UID:
				return nil, fmt.Errorf("volume %s has changed", pv.Name)
			}
			return &check.Write{Version: volume.ResourceVersion, Replaces: check.JSON(volume.Spec.ClaimRef), Patch: []check.PatchOp{
				{Op: "add", Path: "/spec/claimRef/uid", Value: check.JSON(claim.UID.String())},
			}}, nil
		},
		Done: func(v *state.View) error {
			if current, _ := state.Claims.Get(v, claim.Namespace, claim.Name); current == nil || current.Status.Phase != "Bound" {
				return fmt.Errorf("claim %s is not Bound yet", claim.Key())
			}
			return nil
		},
	}
}

var lostClaim = &check.Rule{
	ID: "volume.lost-claim", Severity: check.Warning, Title: "A claim whose volume is gone",
	Explanation: "The claim is Lost, and the PV that it names does not exist. The disk itself may.",
	Silent:      "Pending claims.",
	Advice:      "If the disk exists, create its PV again: same name, Retain, and a claimRef with this claim's namespace, name and UID. Do not apply an old export as it is; check it with `kubectl safety preflight -f FILE`.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, claim := range state.Claims.All(p.View) {
			if claim.Status.Phase == "Lost" && claim.Spec.VolumeName != "" && state.Volumes.Gone(p.View, "", claim.Spec.VolumeName) {
				p.Report(check.Finding{
					Subject: claim.Key(), Objects: []state.Ref{state.Claims.Ref(claim), state.Volumes.Named("", claim.Spec.VolumeName)},
					Summary:  "The claim's volume " + claim.Spec.VolumeName + " no longer exists.",
					Evidence: []string{"It is Lost, and that PV is not found."},
				})
			}
		}
	},
}
