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

// judgeScaleDowns covers what the cluster's pods do not show about a StatefulSet under whenScaled: Delete.
func judgeScaleDowns(p *check.Pass, plan *deploy.Plan) {
	for _, w := range forecast.Workloads(p) {
		set := w.StatefulSet(p)
		if set == nil || len(set.Spec.ClaimTemplates) == 0 || !set.Spec.ClaimRetention.DeletesWhenScaled() {
			continue
		}
		if autoscaler := w.Autoscaler(p); autoscaler != nil {
			judgeMinimum(p, w, set, autoscaler)
		}
		for _, manifest := range p.Change.Proposed.Named(w.Ref) {
			if *manifest.Source() != *w.Pod.Source() || p.Change.Unchanged(manifest) || manifest.AllowsErase() {
				continue
			}
			if p.Offline() {
				judgeAgainstTheBase(p, manifest, set)
			} else if _, known := plan.WithResets(manifest); !known && omitsReplicas(manifest) && ptr.Deref(set.Spec.Replicas, 1) > 1 {
				p.Gap("%s omits replicas; if its previous manifest set replicas, it is scaled to 1 and loses PVCs; pass that manifest to --base", w.Ref)
			}
		}
	}
}

func omitsReplicas(manifest *check.Manifest) bool {
	workload, _ := manifest.Record.(*state.Workload)
	return workload.Template() != nil && workload.Spec.Replicas == nil
}

// judgeAgainstTheBase is for offline, where only the base says which members there are.
func judgeAgainstTheBase(p *check.Pass, manifest *check.Manifest, set *state.Workload) {
	earlier := p.Change.Earlier(manifest)
	first, count := set.Spec.Ordinals.First(), int(ptr.Deref(set.Spec.Replicas, 1))
	switch {
	case earlier == nil && p.Change.Base != nil:
	case count == 0:
		p.Report(memberFinding(p, set, first, set.Source(), "is scaled to 0"))
	case earlier == nil:
		p.Gap("%s has whenScaled: Delete, and a scale-down cannot be ruled out without the cluster or --base", manifest.Ref())
	default:
		old, _ := earlier.Record.(*state.Workload)
		oldFirst := old.Spec.Ordinals.First()
		if old.Spec.Replicas == nil && set.Spec.Replicas != nil {
			p.Gap("%s has whenScaled: Delete and now sets replicas, and a scale-down cannot be ruled out without the cluster", manifest.Ref())
		}
		for _, ordinal := range []int{oldFirst + int(ptr.Deref(old.Spec.Replicas, 1)) - 1, oldFirst} {
			if ptr.Deref(old.Spec.Replicas, 1) > 0 && !set.HasMember(ordinal) {
				p.Report(memberFinding(p, set, ordinal, set.Source(), fmt.Sprintf("no longer has the pod with ordinal %d", ordinal)))
				return
			}
		}
	}
}

// memberFinding is for a member's PVC that has not been seen.
func memberFinding(p *check.Pass, set *state.Workload, ordinal int, at *state.Location, what string) check.Finding {
	ref := state.StatefulSets.Named(set.Namespace, set.Name)
	claim := state.Claims.Named(set.Namespace, set.ClaimOf(set.Spec.ClaimTemplates[0].Meta.Name, ordinal))
	return check.Finding{
		Subject: claim.Key(), Origin: check.FromManifest, Severity: check.Warning, Confidence: check.Suspected,
		Objects: []state.Ref{claim, ref}, Location: at,
		Summary:  fmt.Sprintf("%s %s. Unless the PV has reclaim policy Retain, the data of PVC %s will be lost.", ref, what, claim.Key()),
		Evidence: []string{fmt.Sprintf("%s has whenScaled: Delete.", ref)},
		Advice:   append([]check.Advice{check.Say(keepWhenScaled)}, meanIt(p, claim)...),
	}
}

const keepWhenScaled = "To keep the data, set persistentVolumeClaimRetentionPolicy.whenScaled: Retain on the StatefulSet."

// judgeMinimum reports an autoscaler that, when the load is low, removes members which have data today, or all members.
func judgeMinimum(p *check.Pass, w forecast.Workload, set *state.Workload, autoscaler *state.Autoscaler) {
	minimum := int(autoscaler.Minimum())
	firstToGo := set.Spec.Ordinals.First() + minimum
	isAsBefore := p.Change.Base != nil && !p.Change.Alters(w.Ref) && !altersAutoscaler(p, autoscaler)
	if isAsBefore || set.AllowsErase() {
		return
	}
	what := fmt.Sprintf("is scaled to %d by autoscaler %s when its load is low", minimum, autoscaler.Name)
	at := w.Pod.Source()
	if slices.Contains(check.Proposed(p, state.Autoscalers), autoscaler) {
		at = autoscaler.Source()
	}
	var claims []*state.Claim
	if !p.Offline() {
		claims, _ = state.Claims.Select(p.View, state.Scope{Namespace: set.Namespace})
		claims = slices.DeleteFunc(claims, func(claim *state.Claim) bool {
			_, isMembers := set.MemberWith(claim.Name)
			return !isMembers || claim.Spec.VolumeName == ""
		})
	}
	if len(claims) == 0 && (minimum == 0 || minimum < int(ptr.Deref(set.Spec.Replicas, 1))) {
		p.Report(memberFinding(p, set, firstToGo, at, what))
	}
	for _, claim := range claims {
		// The controller leaves a PVC alone whose member was gone before the policy was set.
		ordinal, _ := set.MemberWith(claim.Name)
		if ordinal < firstToGo || !set.HasMember(ordinal) {
			continue
		}
		if pv := forecast.Applied(p, state.Volumes, "", claim.Spec.VolumeName); pv != nil && pv.Destructive() {
			f := erasedFinding(p, claim, pv, fmt.Sprintf("%s %s. With whenScaled: Delete, the data of PVC %s will be lost.", w.Ref, what, claim.Key()))
			f.Severity, f.Location = check.Warning, at
			f.Advice = append(f.Advice, check.Say(keepWhenScaled))
			allowIfMeant(p, &f, claim, w.Ref)
			p.Report(f)
		}
	}
}

// altersAutoscaler reports an autoscaler whose manifest is new or changed. It may be of any kind, such as KEDA's.
func altersAutoscaler(p *check.Pass, autoscaler *state.Autoscaler) bool {
	return slices.ContainsFunc(p.Change.Proposed.All, func(manifest *check.Manifest) bool {
		return manifest.Key() == autoscaler.Key() && !p.Change.Unchanged(manifest)
	})
}
