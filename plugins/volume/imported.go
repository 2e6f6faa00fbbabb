package volume

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const bindCompleted = "pv.kubernetes.io/bind-completed"

var unsafeImport = &check.Rule{
	ID: "volume.unsafe-import", Severity: check.Critical, Title: "An exported volume or claim that is unsafe to apply",
	Explanation: "An exported PV names its claim by a UID that this cluster does not have. Kubernetes takes it for released, and under Delete erases the disk " +
		"within a second, even from under a running pod. An exported claim says that it is bound, and becomes Lost. Both are warnings under Retain.",
	Silent: "A volume that is only reserved by namespace and name, one whose UID is the live claim's, and a claim that already exists.",
	Advice: "Pass both manifests through `kubectl safety sanitize -f FILE`, and apply what it prints. Set Retain in the old cluster too.",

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
		Summary: fmt.Sprintf("Applying it releases the volume at once, and its policy %s erases the data.", policy(pv)),
	}
	key := state.Key(ref.Namespace, ref.Name)
	switch claim, presence := liveObject(p, state.Claims, ref.Namespace, ref.Name); {
	case presence == state.Unknown, claim != nil && claim.UID == ref.UID && (claim.Spec.VolumeName == pv.Name || claim.Spec.VolumeName == ""):
		return
	case p.Offline():
		f.Confidence = check.Suspected
		f.Evidence = []string{fmt.Sprintf("Its claimRef has uid %s, which only the cluster that it was exported from can have.", ref.UID)}
	case claim == nil:
		f.Evidence = []string{fmt.Sprintf("Its claimRef has uid %s. Claim %s does not exist, and will get another UID when it is created.", ref.UID, key)}
	case claim.UID != ref.UID:
		f.Evidence = []string{fmt.Sprintf("Its claimRef has uid %s, and claim %s has uid %s.", ref.UID, key, claim.UID)}
	default:
		f.Evidence = []string{fmt.Sprintf("Its claim %s is bound to another volume, %s.", key, claim.Spec.VolumeName)}
	}
	if live != nil {
		f.Evidence = append(f.Evidence, fmt.Sprintf("It would be applied over the live volume, which is %s under %s.", live.Status.Phase, policy(live)))
	}
	if !pv.Destructive() {
		f.Severity, f.Summary = check.Warning, "Applying it releases the volume at once. The data is retained, but claim "+key+" will not get it."
	}
	p.Report(f)
}

func judgeImportedClaim(p *check.Pass, claim *state.Claim) {
	if _, presence := liveObject(p, state.Claims, claim.Namespace, claim.Name); presence != state.Absent {
		return
	}
	f := check.Finding{
		Subject: claim.Key(), Origin: check.FromManifest, Location: claim.Source(), Objects: []state.Ref{state.Claims.Ref(claim)},
		Summary:  "This new claim says that it is already bound, so it becomes Lost instead of binding.",
		Evidence: []string{"It has the annotation " + bindCompleted + ", which only the controller may set."},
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
