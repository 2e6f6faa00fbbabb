package volume

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var changeLosesData = &check.Rule{
	ID: "volume.change-loses-data", Severity: check.Critical, Title: "A change that would delete the data of a PV",
	Explanation: "Helm, Argo CD, Flux and kubectl delete a PVC that was removed from the manifests, or that they re-create. " +
		"A PVC is also deleted with its namespace, its owner, its owner's CRD, and the Application, Kustomization or HelmRelease that deployed it. " +
		"A StatefulSet with whenScaled: Delete deletes the PVCs of the replicas that a scale-down removes, even if an autoscaler scales it down. " +
		"A rollout completes the deletion of a PVC that is Terminating, or that a pod owns. With reclaim policy Delete, the data is lost in each of these cases. " +
		"If the policy is not known, the finding is a warning.",
	Silent: "The rule does not report an object that opts out of deletion by its tool, a tool that does not prune, whenScaled: Retain, a replica count that no " +
		"manifest ever set, or generic ephemeral volumes. The severity is only info for a PV with reclaim policy Retain, a prune that a person must start, " +
		"or an object with the annotation " + state.AllowErase + "=true.",
	Advice: "If the deletion is a mistake, such as a renamed PVC, undo it in your change. To keep the data anyway, set the reclaim policy of the PV to Retain. For a scale-down, you can also set whenScaled: Retain, and delete the PVCs yourself when you are sure that the data is not needed.",

	Origins: []check.Origin{check.FromManifest}, Compares: true, Supersedes: []string{terminatingInUse.ID},
	Inputs: forecast.Inputs().With(forecast.WorkloadInputs()),
	Check: func(p *check.Pass) {
		plan := deploy.Of(p)
		judgeRemovals(p, plan)
		judgeRetiredPods(p)
		judgeScaleDowns(p, plan)
		for _, claim := range check.Proposed(p, state.Claims) {
			judgeOwners(p, claim)
		}
		plan.NoteUnrendered()
		plan.NoteWrongNamespace()
		plan.NoteUnnamedRelease()
	},
}

// judgeRetiredPods reports the PVCs that go with the pods which a rollout or a scale-down removes.
func judgeRetiredPods(p *check.Pass) {
	outcome := forecast.OfPreflight(p, check.FromManifest)
	noteDoubts(p, outcome)
	for _, deleted := range outcome.Deleted {
		if deleted.Erases == nil || deleted.Ephemeral || deleted.Decided() {
			continue
		}
		f := erasedFinding(p, deleted.Claim, deleted.Erases, fmt.Sprintf("The change removes pod %s, and the PVC and its data are deleted with the pod.", deleted.With.Name))
		f.Evidence = append(whyRetired(p, deleted), f.Evidence...)
		f.Objects = append(f.Objects, state.Pods.Ref(deleted.With))
		f.Location = deleted.Manifest
		if condition := conditionOf(deleted); condition != "" {
			f.Severity, f.Confidence, f.Summary = check.Warning, check.Suspected, condition
		}
		if owner := deleted.With.Controller(); owner != nil {
			allowIfMeant(p, &f, deleted.Claim, owner.In(deleted.With.Namespace))
		}
		p.Report(f)
	}
}

// whyRetired is the chain from a StatefulSet's manifest to a member's PVC. It is empty for any other PVC.
func whyRetired(p *check.Pass, deleted forecast.Deletion) []string {
	for _, w := range forecast.Workloads(p) {
		owner := deleted.With.Controller()
		if owner == nil || w.Ref.Identity() != owner.In(deleted.With.Namespace).Identity() || !ptr.Equal(w.Pod.Source(), deleted.Manifest) {
			continue
		}
		set := w.StatefulSet(p)
		if set == nil || !set.Spec.ClaimRetention.DeletesWhenScaled() || deleted.Claim.Terminating() {
			continue
		}
		scaled := fmt.Sprintf("%s: %s no longer has pod %s.", deleted.Manifest, w.Ref, deleted.With.Name)
		if slices.ContainsFunc(p.Change.Proposed.Named(w.Ref), omitsReplicas) && ptr.Deref(set.Spec.Replicas, 1) == 1 {
			scaled += " Its manifest omits replicas, so the replica count is reset to 1."
		}
		return []string{scaled, fmt.Sprintf("With whenScaled: Delete, PVC %s is deleted with that pod.", deleted.Claim.Key())}
	}
	return nil
}

// allowIfMeant heeds the annotation on a PVC or on its workload's manifest, and otherwise says how to set it.
func allowIfMeant(p *check.Pass, f *check.Finding, claim *state.Claim, workload state.Ref) {
	switch ref := state.Claims.Ref(claim); {
	case claim.AllowsErase() || manifestAllowsErase(p, ref):
		allow(f, deploy.Name(ref))
	case manifestAllowsErase(p, workload):
		allow(f, deploy.Name(workload))
	default:
		f.Advice = append(f.Advice, meanIt(p, ref)...)
	}
}

// conditionOf says what a deletion depends on, or returns "" for one that is certain.
func conditionOf(deleted forecast.Deletion) string {
	pod := deleted.With.Name
	switch deleted.Certainty {
	case forecast.IfChosen:
		return fmt.Sprintf("If the scale-down picks pod %s, the PVC and its data are deleted with the pod.", pod)
	case forecast.IfRenumbered:
		return fmt.Sprintf("The manifest omits ordinals.start. If applying the manifest resets that field, pod %s is deleted, together with the PVC and its data.", pod)
	case forecast.IfTemplateChanged:
		return fmt.Sprintf("If the pod template has changed at all, pod %s is replaced, and the PVC and its data are deleted with the pod.", pod)
	}
	return ""
}

func erasedFinding(p *check.Pass, claim *state.Claim, pv *state.Volume, summary string) check.Finding {
	f := check.Finding{
		Subject: claim.Key(), Origin: check.FromManifest, Objects: []state.Ref{state.Claims.Ref(claim), state.Volumes.Ref(pv)}, Summary: summary,
	}
	explainPolicy(p, &f, pv, "apply this change")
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
	f.Evidence = []string{fmt.Sprintf("PV %s has reclaim policy %s.", pv.Name, policy(pv))}
	f.Advice = []check.Advice{check.Say("To keep the data, run this before you " + action + ":"), p.SetRetain(pv.Name)}
}

// judgeOwners reports an exported claim that still names owners of the cluster that it came from.
func judgeOwners(p *check.Pass, claim *state.Claim) {
	if len(claim.Owners()) == 0 || p.Offline() && p.Change.Keeps(state.Claims.Ref(claim)) {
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
	owner := claim.Owners()[0]
	if owners == state.Unknown {
		if live == nil || !shareAnOwner(claim, live) {
			p.Gap("the owner of PVC %s, %s %s, could not be read; if the owner does not exist in this cluster, "+
				"PV %s and its data will be deleted", claim.Key(), owner.Kind, owner.Name, pv.Name)
		}
		return
	}
	f := erasedFinding(p, claim, pv, fmt.Sprintf("The PVC's owner, %s %s, has a UID from another cluster, "+
		"so the PVC and its data would be deleted immediately.", owner.Kind, owner.Name))
	f.Location, f.Advice = claim.Source(), []check.Advice{check.Say(unsafeImport.Advice)}
	if p.Offline() {
		f.Confidence = check.Suspected
	}
	p.Report(f)
}

// shareAnOwner shows that a manifest's owner is of this cluster, without reading it.
func shareAnOwner(proposed, live *state.Claim) bool {
	return slices.ContainsFunc(proposed.Owners(), func(owner state.OwnerRef) bool {
		return slices.ContainsFunc(live.Owners(), func(other state.OwnerRef) bool { return other.UID == owner.UID })
	})
}

// noteDoubts leaves a gap for each PV whose fate depends on an owner that could not be read.
func noteDoubts(p *check.Pass, outcome forecast.Outcome) {
	for _, doubt := range outcome.Doubts {
		p.Gap("%s", doubt)
	}
}
