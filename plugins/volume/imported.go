package volume

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const bindCompleted = "pv.kubernetes.io/bind-completed"

var unsafeImport = &check.Rule{
	ID: "volume.unsafe-import", Severity: check.Critical, Title: "An exported PV or PVC that is unsafe to apply",
	Explanation: "An exported PV refers to its PVC by a UID that does not exist in this cluster. Kubernetes treats the PV as Released. " +
		"With reclaim policy Delete, the disk is deleted within a second, even if a running pod uses it. An exported PVC is marked as already bound, and becomes Lost. " +
		"With reclaim policy Retain, both findings are warnings.",
	Silent: "The rule does not report a PV that is reserved only by namespace and name, a PV that has the UID of the PVC in the cluster, or a PVC that already exists.",
	Advice: "Pass both manifests through `kubectl safety sanitize -f FILE`, and apply the output. Also set the reclaim policy to Retain in the old cluster.",

	Origins: []check.Origin{check.FromManifest}, Inputs: check.Inputs{OnDemand: []*state.Kind{state.Volumes.Kind, state.Claims.Kind}},
	Check: func(p *check.Pass) {
		for _, pv := range check.Proposed(p, state.Volumes) {
			judgeImportedVolume(p, pv)
		}
		for _, claim := range check.Proposed(p, state.Claims) {
			if claim.Annotations.Has(bindCompleted) {
				judgeImportedClaim(p, claim)
			}
		}
	},
}

// liveObject reads what a manifest would be applied over. Offline, nothing is there.
func liveObject[T state.Object](p *check.Pass, kind state.Of[T], namespace, name string) (T, state.Presence) {
	if p.Offline() {
		var none T
		return none, state.Absent
	}
	return kind.Get(p.View, namespace, name)
}

func judgeImportedVolume(p *check.Pass, proposed *state.Volume) {
	live, _ := liveObject(p, state.Volumes, "", proposed.Name)
	pv := forecast.Merged(proposed, live)
	ref := pv.Spec.ClaimRef
	if ref == nil || ref.UID.IsZero() {
		return
	}
	unchanged := live != nil && live.Spec.ClaimRef != nil && *live.Spec.ClaimRef == *ref
	if unchanged && (live.Destructive() || !pv.Destructive()) {
		return // Whatever is wrong with it is for the cluster's rules to say.
	}
	f := check.Finding{
		Subject: pv.Name, Origin: check.FromManifest, Location: pv.Source(), Details: map[string]string{"policy": policy(pv)},
		Objects: []state.Ref{state.Volumes.Ref(pv), state.Claims.Named(ref.Namespace, ref.Name)},
		Summary: fmt.Sprintf("Applying this manifest releases the PV immediately, and reclaim policy %s deletes the data.", policy(pv)),
	}
	key := state.Key(ref.Namespace, ref.Name)
	switch claim, presence := liveObject(p, state.Claims, ref.Namespace, ref.Name); {
	case presence == state.Unknown, claim != nil && claim.UID == ref.UID && (claim.Spec.VolumeName == pv.Name || claim.Spec.VolumeName == ""):
		return
	case p.Offline():
		f.Confidence = check.Suspected
		f.Evidence = []string{fmt.Sprintf("The claimRef of the PV has UID %s, which can exist only in the cluster that the PV was exported from.", ref.UID)}
	case claim == nil:
		f.Evidence = []string{fmt.Sprintf("The claimRef of the PV has UID %s. PVC %s does not exist, and will get a different UID when it is created.", ref.UID, key)}
	case claim.UID != ref.UID:
		f.Evidence = []string{fmt.Sprintf("The claimRef of the PV has UID %s, but PVC %s has UID %s.", ref.UID, key, claim.UID)}
	default:
		f.Evidence = []string{fmt.Sprintf("PVC %s is bound to a different PV, %s.", key, claim.Spec.VolumeName)}
	}
	if live != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The manifest would be applied to the existing PV, which is %s and has reclaim policy %s.", live.Status.Phase, policy(live)))
	}
	if !pv.Destructive() {
		f.Severity, f.Summary = check.Warning, "Applying this manifest releases the PV immediately. The data is retained, but PVC "+key+" will not be bound to the PV."
	}
	p.Report(f)
}

func judgeImportedClaim(p *check.Pass, claim *state.Claim) {
	if _, presence := liveObject(p, state.Claims, claim.Namespace, claim.Name); presence != state.Absent {
		return
	}
	f := check.Finding{
		Subject: claim.Key(), Origin: check.FromManifest, Location: claim.Source(), Objects: []state.Ref{state.Claims.Ref(claim)},
		Summary:  "This new PVC is marked as already bound, so it will become Lost instead of Bound.",
		Evidence: []string{"The PVC has the annotation " + bindCompleted + ", which only the PV controller may set."},
	}
	if name := claim.Spec.VolumeName; name != "" {
		if pv := forecast.Applied(p, state.Volumes, "", name); pv != nil && !pv.Destructive() {
			f.Severity = check.Warning
		}
	}
	if p.Offline() {
		f.Confidence = check.Suspected
	}
	p.Report(f)
}
