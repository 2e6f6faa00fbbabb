package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var changeLosesData = &check.Rule{
	ID: "volume.change-loses-data", Severity: check.Critical, Title: "Manifests that would erase a volume",
	Explanation: "A StatefulSet with whenScaled: Delete deletes the claims of the members that a scale-down removes, " +
		"also one by an autoscaler's maxReplicas. A rollout or a scale-down completes the deletion " +
		"of a claim that is Terminating, or that belongs to a pod. A claim whose owners do not exist is deleted at once. Under Delete, each erases the data.",
	Silent: "Volumes under Retain, also if these manifests set it, whenScaled: Retain, replicas that the manifest omits, and generic ephemeral volumes.",
	Advice: "Set Retain on the volume first, or set whenScaled: Retain and delete the claims once you are sure.",

	Origins: []check.Origin{check.FromManifest}, Supersedes: []string{terminatingInUse.ID}, Inputs: forecast.Inputs(),
	Check: func(p *check.Pass) {
		outcome := forecast.OfPreflight(p, check.FromManifest)
		noteDoubts(p, outcome)
		for _, deleted := range outcome.Deleted {
			if pv := deleted.Erases; pv != nil && !deleted.Ephemeral && !deleted.Decided() {
				f := erasedFinding(p, deleted.Claim, pv, fmt.Sprintf("The change removes pod %s, and the claim and its data go with it.", deleted.With.Name))
				f.Objects = append(f.Objects, state.Pods.Ref(deleted.With))
				f.Location = deleted.Manifest
				if condition := conditionOf(deleted); condition != "" {
					f.Severity, f.Confidence, f.Summary = check.Warning, check.Suspected, condition
				}
				p.Report(f)
			}
		}
		for _, claim := range check.Proposed(p, state.Claims) {
			judgeOwners(p, claim)
		}
	},
}

// conditionOf says what a deletion depends on, or returns "" for one that is certain.
func conditionOf(deleted forecast.Deletion) string {
	pod := deleted.With.Name
	switch deleted.Certainty {
	case forecast.IfChosen:
		return fmt.Sprintf("If the scale-down picks pod %s, the claim and its data go with it.", pod)
	case forecast.IfRenumbered:
		return fmt.Sprintf("The manifest omits ordinals.start. If applying it resets that, pod %s goes, and the claim and its data with it.", pod)
	case forecast.IfTemplateChanged:
		return fmt.Sprintf("If the pod template has changed at all, pod %s is replaced, and the claim and its data go with it.", pod)
	}
	return ""
}

func erasedFinding(p *check.Pass, claim *state.Claim, pv *state.Volume, summary string) check.Finding {
	f := check.Finding{
		Subject: claim.Key(), Origin: check.FromManifest, Objects: []state.Ref{state.Claims.Ref(claim), state.Volumes.Ref(pv)}, Summary: summary,
	}
	explainPolicy(p, &f, pv, "apply this")
	return f
}

// explainPolicy says why a PV is erased, and how to keep it. Setting Retain beforehand is no help if a manifest undoes that.
func explainPolicy(p *check.Pass, f *check.Finding, pv *state.Volume, action string) {
	manifest, _ := p.Change.Proposed.Find(state.Volumes.Kind, "", pv.Name).(*state.Volume)
	if manifest != nil && manifest.Destructive() {
		f.Evidence = []string{fmt.Sprintf("The manifest of PV %s sets reclaim policy %s.", pv.Name, policy(pv))}
		f.Advice = []check.Advice{check.Say("To keep the data, set persistentVolumeReclaimPolicy: Retain in that manifest.")}
		return
	}
	f.Evidence = []string{fmt.Sprintf("Volume %s has reclaim policy %s.", pv.Name, policy(pv))}
	f.Advice = []check.Advice{check.Say("Keep the data before you " + action + ":"), p.SetRetain(pv.Name)}
}

// judgeOwners reports an exported claim that still names owners of the cluster that it came from.
func judgeOwners(p *check.Pass, claim *state.Claim) {
	if len(claim.Owners) == 0 {
		return
	}
	name := claim.Spec.VolumeName
	live, _ := liveObject(p, state.Claims, claim.Namespace, claim.Name)
	if live != nil {
		name = live.Spec.VolumeName
	}
	owners := state.Absent
	if !p.Offline() {
		owners = forecast.AnyOwner(p.View, &claim.Meta)
	}
	if name == "" || owners == state.Present {
		return
	}
	pv := forecast.Applied(p, state.Volumes, "", name)
	if pv == nil || !pv.Destructive() {
		return
	}
	owner := claim.Owners[0]
	if owners == state.Unknown {
		if live == nil || !shareAnOwner(claim, live) {
			p.Gap("the owner of PVC %s, %s %s, could not be read; if it does not exist here, PV %s is erased", claim.Key(), owner.Kind, owner.Name, pv.Name)
		}
		return
	}
	f := erasedFinding(p, claim, pv, fmt.Sprintf("Its owner %s %s has a UID of another cluster, so the claim and its data are deleted at once.", owner.Kind, owner.Name))
	f.Location, f.Advice = claim.Source, []check.Advice{check.Say(unsafeImport.Advice)}
	if p.Offline() {
		f.Confidence = check.Suspected
	}
	p.Report(f)
}

// shareAnOwner shows that a manifest's owner is of this cluster, without reading it.
func shareAnOwner(proposed, live *state.Claim) bool {
	return slices.ContainsFunc(proposed.Owners, func(owner state.OwnerRef) bool {
		return slices.ContainsFunc(live.Owners, func(other state.OwnerRef) bool { return other.UID == owner.UID })
	})
}

// noteDoubts leaves a gap for each PV whose fate depends on an owner that could not be read.
func noteDoubts(p *check.Pass, outcome forecast.Outcome) {
	for _, doubt := range outcome.Doubts {
		p.Gap("%s", doubt)
	}
}
