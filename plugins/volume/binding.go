package volume

import (
	"errors"
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

var claimUIDMismatch = &check.Rule{
	ID: "volume.claim-uid-mismatch", Severity: check.Critical, Title: "A PV that is bound to an earlier PVC of the same name",
	Explanation: "A PVC that is restored or imported gets a new UID. Its PV still has the old UID, so Kubernetes treats the PV as Released. " +
		"With reclaim policy Delete, Kubernetes then deletes the PV, and the data is lost. With Retain, the finding is a warning. " +
		"The rule also reports a Lost PVC whose PV has no UID in its claimRef.",
	Silent: "The rule does not report a PV that is only reserved for a PVC, a PVC that names another PV, or a PV that was released normally after its PVC was deleted.",
	Advice: "Run `kubectl safety repair` now to set the reclaim policy to Retain. Bind the PV again only if the data belongs to this PVC. " +
		"Clearing the UID does not fix a Lost PVC.",
	Repair: "The repair sets the reclaim policy to Retain, and then writes the UID of the PVC into the PV. " +
		"With `--yes`, the second step runs only if `--only` names the finding. The policy is never set back to Delete.",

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
		Summary: fmt.Sprintf("The PV is not bound to the current PVC %s, so reclaim policy %s will delete its data.", claim.Key(), pv.Spec.ReclaimPolicy),
		Evidence: []string{fmt.Sprintf("The claimRef of the PV has UID %q, and the PV is %s. The PVC has UID %s, names this PV, and is %s.",
			pv.Spec.ClaimRef.UID, pv.Status.Phase, claim.UID, claim.Status.Phase)},
	}
	if !pv.Destructive() {
		f.Severity, f.Summary = check.Warning, fmt.Sprintf("The PV is not bound to the current PVC %s, so no pod can use its data.", claim.Key())
	}
	rebindable := !pv.Terminating() && !claim.Terminating()
	if !rebindable && !pv.Destructive() {
		f.Advice = []check.Advice{check.Say("The PV or the PVC is being deleted. " +
			"Save the manifest of the PV, and create a new PV and PVC from it with `kubectl safety sanitize -f FILE`.")}
		return f
	}
	f.Plan = func(*check.Pass) *check.Repair {
		repair := &check.Repair{Title: fmt.Sprintf("Save PV %s for PVC %s", pv.Name, claim.Key())}
		if pv.Destructive() {
			step := steps.Retain(pv, "Kubernetes treats the PV as Released.")
			step.Risk = "A deletion that has already started may still complete, so check that the disk exists afterwards."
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
		Why: "This binds the PV to PVC " + claim.Key(), Risk: "Anyone who can use that PVC can then read and change the data.",
		Prepare: func(v *state.View) (*check.Write, error) {
			volume, _ := state.Volumes.Get(v, "", pv.Name)
			current, _ := state.Claims.Get(v, claim.Namespace, claim.Name)
			switch {
			case volume == nil || volume.UID != pv.UID || volume.Terminating() || current == nil || current.UID != claim.UID || current.Terminating():
				return nil, errors.New("the PV or the PVC has been deleted, or is being deleted")
			case volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID:
				return nil, nil
			case volume.Destructive() || !misbound(volume, current) || volume.Spec.ClaimRef.UID != pv.Spec.ClaimRef.UID:
				return nil, fmt.Errorf("PV %s has changed", pv.Name)
			}
			return &check.Write{Version: volume.ResourceVersion, Replaces: check.JSON(volume.Spec.ClaimRef), Patch: []check.PatchOp{
				{Op: "add", Path: "/spec/claimRef/uid", Value: check.JSON(claim.UID.String())},
			}}, nil
		},
		Done: func(v *state.View) error {
			if current, _ := state.Claims.Get(v, claim.Namespace, claim.Name); current == nil || current.Status.Phase != "Bound" {
				return fmt.Errorf("PVC %s is not Bound yet", claim.Key())
			}
			return nil
		},
	}
}

var lostClaim = &check.Rule{
	ID: "volume.lost-claim", Severity: check.Warning, Title: "A PVC whose PV no longer exists",
	Explanation: "The PVC is Lost, and the PV that it names does not exist. The disk itself may still exist.",
	Silent:      "The rule does not report Pending PVCs.",
	Advice: "If the disk exists, create its PV again with the same name, reclaim policy Retain, and a claimRef that has the namespace, name and UID of this PVC. " +
		"Do not apply an old export unchanged. Check it first with `kubectl safety preflight -f FILE`.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, claim := range state.Claims.All(p.View) {
			if claim.Status.Phase == "Lost" && claim.Spec.VolumeName != "" && state.Volumes.Gone(p.View, "", claim.Spec.VolumeName) {
				p.Report(check.Finding{
					Subject: claim.Key(), Objects: []state.Ref{state.Claims.Ref(claim), state.Volumes.Named("", claim.Spec.VolumeName)},
					Summary:  "The PVC is bound to PV " + claim.Spec.VolumeName + ", which no longer exists.",
					Evidence: []string{"The PVC is Lost, and its PV was not found."},
				})
			}
		}
	},
}
