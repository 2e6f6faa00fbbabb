package volume

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// judgeRemovals reports the PVCs that a deploy deletes, itself or with something that they depend on.
func judgeRemovals(p *check.Pass, plan *deploy.Plan) {
	report := func(f check.Finding, found bool) {
		if found {
			p.Report(f)
		}
	}
	if p.Offline() {
		for _, manifest := range p.Change.Named() {
			report(removalInFiles(p, plan, manifest))
		}
		plan.NoteUnseenRemovals()
		return
	}
	for _, claim := range plan.Claims() {
		report(removalOf(p, plan, claim))
	}
	for _, manifest := range p.Change.Proposed.All {
		if _, isClaim := manifest.Record.(*state.Claim); isClaim && !isScratch(p, manifest) {
			if removal := plan.RecreatedAtEveryDeploy(manifest); removal != nil && !exists(p, manifest) {
				report(removalInFiles(p, plan, manifest))
			}
		}
	}
}

func exists(p *check.Pass, claim *check.Manifest) bool {
	_, presence := state.Claims.Within(p.View, claim.Namespace, claim.Name)
	return presence != state.Absent
}

// removalOf judges a PVC of the cluster.
func removalOf(p *check.Pass, plan *deploy.Plan, claim *state.Claim) (check.Finding, bool) {
	if claim.Spec.VolumeName == "" || isEphemeralClaim(p, claim) {
		return check.Finding{}, false
	}
	removal := plan.FateOfClaim(claim)
	if removal == nil {
		return check.Finding{}, false
	}
	f := removalFinding(state.Claims.Ref(claim), removal)
	live, presence := state.Volumes.Get(p.View, "", claim.Spec.VolumeName)
	pv := forecast.Applied(p, state.Volumes, "", claim.Spec.VolumeName)
	switch {
	case presence == state.Absent:
		return f, false
	case presence == state.Unknown:
		pv = nil
	case removal.Recreated && live.Destructive():
		pv = live // It may be deleted before the PV's manifest is applied.
	}
	concludeRemoval(p, &f, removal, claim.Spec.VolumeName, pv)
	return f, true
}

// isEphemeralClaim reports a PVC that was made for one pod alone.
func isEphemeralClaim(p *check.Pass, claim *state.Claim) bool {
	if !claim.ControlledBy(state.Pods.Name) {
		return false
	}
	pod, _ := state.Pods.Within(p.Quietly(), claim.Namespace, claim.Controller().Name)
	return pod != nil && forecast.IsEphemeral(pod, claim)
}

// removalInFiles judges a PVC, or those of a StatefulSet, of which only the manifest is known.
func removalInFiles(p *check.Pass, plan *deploy.Plan, manifest *check.Manifest) (check.Finding, bool) {
	var removal *deploy.Removal
	var pv *state.Volume
	claim := manifest.Ref()
	switch record := manifest.Record.(type) {
	case *state.Claim:
		if removal = plan.Fate(deploy.InFile(manifest)); removal == nil || removal.Recreated && isScratch(p, manifest) {
			return check.Finding{}, false
		}
		pv = volumeInFiles(p, record)
	case *state.Workload:
		if len(record.Spec.ClaimTemplates) == 0 {
			return check.Finding{}, false
		}
		claim = state.Claims.Named(record.Namespace, record.ClaimOf(record.Spec.ClaimTemplates[0].Meta.Name, record.Spec.Ordinals.First()))
		removal = plan.FateOfMembersClaim(manifest, claim)
	}
	if removal == nil {
		return check.Finding{}, false
	}
	f := removalFinding(claim, removal)
	concludeRemoval(p, &f, removal, "", pv)
	return f, true
}

// isScratch reports a PVC that only Jobs mount, as a hook's do.
func isScratch(p *check.Pass, claim *check.Manifest) bool {
	byJobs := false
	for ref, workload := range check.ProposedWorkloads(p) {
		if ref.Namespace == claim.Namespace && workload.Uses(claim.Name) {
			if !state.Jobs.Is(ref) {
				return false
			}
			byJobs = true
		}
	}
	return byJobs
}

// volumeInFiles returns the manifest of a PVC's PV, the newest first, or nil.
func volumeInFiles(p *check.Pass, claim *state.Claim) *state.Volume {
	for _, manifest := range slices.Backward(p.Change.Named()) {
		pv, isVolume := manifest.Record.(*state.Volume)
		if !isVolume {
			continue
		}
		ref := pv.Spec.ClaimRef
		if pv.Name == claim.Spec.VolumeName || ref != nil && state.Key(ref.Namespace, ref.Name) == claim.Key() {
			return pv
		}
	}
	return onlyVolumeOfItsClass(p, claim)
}

// onlyVolumeOfItsClass returns the local PV of a storage class that the base has for that PV and this PVC alone, or nil.
func onlyVolumeOfItsClass(p *check.Pass, claim *state.Claim) *state.Volume {
	class := ptr.Deref(claim.Spec.StorageClass, "")
	if class == "" || claim.Spec.VolumeName != "" || p.Change.Base == nil {
		return nil
	}
	base := p.Change.Base.View()
	volumes := state.Volumes.Where(base, func(pv *state.Volume) bool { return pv.Spec.StorageClass == class })
	isShared := state.Claims.Any(base, func(other *state.Claim) bool {
		return other.Key() != claim.Key() && ptr.Equal(other.Spec.StorageClass, &class)
	})
	if len(volumes) != 1 || isShared || volumes[0].Spec.InTree().Local == nil {
		return nil
	}
	return cmp.Or(forecast.Applied(p, state.Volumes, "", volumes[0].Name), volumes[0])
}

// removalFinding has the chain, from the line that changed to the PVC.
func removalFinding(claim state.Ref, removal *deploy.Removal) check.Finding {
	f := check.Finding{Subject: claim.Key(), Origin: check.FromManifest, Objects: []state.Ref{claim}}
	for _, link := range removal.Chain() {
		evidence := link.Why
		if link.At != nil {
			evidence = fmt.Sprintf("%s: %s", link.At, link.Why)
		}
		f.Evidence = append(f.Evidence, evidence)
		f.Location = cmp.Or(f.Location, link.At, link.InferredFrom)
		if ref := link.Object.Ref(); ref.Identity() != claim.Identity() {
			f.Objects = append(f.Objects, ref)
		}
	}
	f.Summary = removal.Chain()[0].Why
	return f
}

// concludeRemoval says what becomes of the data. The PV is nil if its policy is not known, and its name is "" offline.
func concludeRemoval(p *check.Pass, f *check.Finding, removal *deploy.Removal, volume string, pv *state.Volume) {
	outcome := fmt.Sprintf("The data of PVC %s will be lost.", f.Subject)
	if pv != nil {
		f.Objects = append(f.Objects, state.Volumes.Ref(pv))
		f.Evidence = append(f.Evidence, fmt.Sprintf("PV %s has reclaim policy %s.", pv.Name, cmp.Or(pv.Spec.ReclaimPolicy, "Retain")))
	}
	switch {
	case pv != nil && !pv.Destructive():
		f.Severity = check.Info
		f.Summary += fmt.Sprintf(" PV %s keeps the data of PVC %s.", pv.Name, f.Subject)
		f.Advice = []check.Advice{check.Say("The PV becomes Released. Delete the PV when you no longer need the data.")}
		return
	case pv == nil:
		f.Severity, f.Confidence = check.Warning, check.Suspected
		outcome = fmt.Sprintf("Unless its PV has reclaim policy Retain, the data of PVC %s will be lost.", f.Subject)
	case p.Offline():
		f.Severity, f.Confidence = check.Warning, check.Suspected
	}
	if removal.Condition != "" {
		f.Severity, f.Confidence = check.Warning, check.Suspected
		outcome += " This happens if " + removal.Condition + "."
	}
	f.Summary += " " + outcome
	f.Advice = waysToKeep(p, f.Objects[0], volume, removal)
	if allowed := allowedBy(p, removal); allowed != "" {
		allow(f, allowed)
	} else if removal.OnRequest {
		f.Severity = check.Info
	}
}

// allowedBy names the object in a chain whose annotation says that the data may go, or returns "".
func allowedBy(p *check.Pass, removal *deploy.Removal) string {
	for _, link := range removal.Chain() {
		if ref := link.Object.Ref(); link.Object.AllowsErase() || manifestAllowsErase(p, ref) {
			return deploy.Name(ref)
		}
	}
	return ""
}

// manifestAllowsErase asks every environment's manifest, so that staging's annotation does not speak for production.
func manifestAllowsErase(p *check.Pass, ref state.Ref) bool {
	manifests := p.Change.Proposed.Named(ref)
	noneHasLeft := len(manifests) > 0 && len(manifests) >= len(p.Change.Base.Named(ref))
	return noneHasLeft && !slices.ContainsFunc(manifests, func(manifest *check.Manifest) bool { return !manifest.AllowsErase() })
}

// allow lowers a finding to info, because an annotation shows that the deletion is intended.
func allow(f *check.Finding, annotated string) {
	f.Severity = check.Info
	f.Evidence = append(f.Evidence, fmt.Sprintf("%s has the annotation %s=true.", annotated, state.AllowErase))
	f.Advice = []check.Advice{check.Say("If the data is still needed, remove that annotation.")}
}

func waysToKeep(p *check.Pass, claim state.Ref, volume string, removal *deploy.Removal) []check.Advice {
	advice := []check.Advice{check.Say("If the deletion is a mistake, such as a renamed PVC, undo it in your change. Otherwise, choose one of the following.")}
	if volume != "" {
		advice = append(advice, check.Say("To let the PVC be deleted but keep its data in the PV, run this before you deploy:"), p.SetRetain(volume))
	} else {
		advice = append(advice, check.Say("To let the PVC be deleted but keep its data, set the PV's reclaim policy to Retain before you deploy."))
	}
	for _, link := range removal.Chain() {
		name := deploy.Name(link.Object.Ref())
		key, value, _ := strings.Cut(link.OptOut.Annotation, "=")
		switch {
		case key == "":
		case link.Object.Annotations.Has(key):
			advice = append(advice, check.Say(fmt.Sprintf("To keep %s, first deploy it with %s in its annotation %s.", name, value, key)))
		case link.OptOut.MustBeDeployed || p.Offline():
			advice = append(advice, check.Say(fmt.Sprintf("To keep %s, first deploy it with the annotation %s.", name, link.OptOut.Annotation)))
		default:
			advice = append(advice, check.Say(fmt.Sprintf("To keep %s and its data:", name)), annotate(p, link.Object.Ref(), link.OptOut.Annotation))
		}
	}
	advice = append(advice, meanIt(p, claim)...)
	if beside := removal.Chain()[0].InferredFrom; beside != nil {
		advice = append(advice, check.Say(fmt.Sprintf("The manifest at %s shows which release you are deploying. "+
			"If these manifests are only a part of that release, add --partial.", beside)))
	}
	return advice
}

// meanIt advises how to confirm that a PVC's data may be deleted.
func meanIt(p *check.Pass, claim state.Ref) []check.Advice {
	const annotation = state.AllowErase + "=true"
	if p.Offline() || claim.UID == "" {
		return []check.Advice{check.Say("If you no longer need the data, add the annotation " + annotation + " to the manifest. " +
			"If this change removes the manifest, add the annotation in an earlier change.")}
	}
	return []check.Advice{check.Say("If you no longer need the data, run this:"), annotate(p, claim, annotation)}
}

func annotate(p *check.Pass, ref state.Ref, annotation string) check.Advice {
	kind := strings.TrimSuffix(strings.ToLower(ref.Kind)+"."+ref.Identity().Group, ".")
	if state.Claims.Is(ref) {
		kind = "pvc"
	}
	words := []string{"annotate", kind, ref.Name, annotation}
	if ref.Namespace != "" {
		words = append(words, "-n", ref.Namespace)
	}
	return p.Kubectl(words...)
}
