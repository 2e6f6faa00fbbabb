package volume

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var deadOwner = &check.Rule{
	ID: "volume.dead-owner", Severity: check.Warning, Title: "A PVC whose owners are gone, and that the garbage collector could not delete",
	Explanation: "An admission policy denied the deletion of the PVC, which saved the data, but the PVC still has its ownerReferences. " +
		"The garbage collector keeps trying, so the data is lost as soon as the policy is removed. A StatefulSet does not start the pod of such a PVC. " +
		"An owner that is deleted with foreground cascading deletion stays Terminating.",
	Silent: "The rule does not report a PVC that is deleted between the two checks, or that has an owner which exists or cannot be read. " +
		"It also skips the PVCs that the policy does not protect: those that are unbound, Terminating or generic ephemeral, those whose PV has reclaim policy " +
		"Retain, and those with the annotation " + state.AllowErase + "=true on the PVC or on its namespace.",
	Advice: "To keep the data, run `kubectl safety repair`. To delete the data, annotate the PVC with " + state.AllowErase + "=true and delete the PVC.",
	Repair: "The repair removes the ownerReferences of the PVC. If a StatefulSet is waiting to start the pod of the PVC, the repair annotates the StatefulSet, so " +
		"that its controller tries again. `undo` does not restore the references, because the data would then be deleted.",

	// The garbage collector needs a moment for an ordinary deletion.
	TwoLooks: true,
	Inputs:   inputs.With(forecast.PreflightInputs()).With(check.Inputs{OnDemand: []*state.Kind{state.Namespaces.Kind}}),
	Writes:   disownRights,
	Check: func(p *check.Pass) {
		for claim := range state.Claims.Each(p.View) {
			if len(claim.Owners()) == 0 || meantToGo(claim) || ownerShowsInPods(p.View, claim) {
				continue
			}
			pv := state.Volumes.Find(p.View, "", claim.Spec.VolumeName)
			if erasedWith(pv, claim) && ownersAreGone(p.View, claim) && !namespaceLetsGo(p.View, claim.Namespace) {
				p.Report(deadOwnerFinding(p, claim, pv))
			}
		}
	},
	Resume: resumeDisowning,
}

// meantToGo reports a PVC that the admission policy does not save.
func meantToGo(claim *state.Claim) bool {
	// The PVC of a generic ephemeral volume is named POD-VOLUME. One that a scale-down hands to its pod is named TEMPLATE-POD.
	ephemeral := claim.ControlledBy(state.Pods.Name) && strings.HasPrefix(claim.Name, claim.Controller().Name+"-")
	return ephemeral || claim.Terminating() || claim.AllowsErase()
}

// namespaceLetsGo leaves no gap, because many dumps lack namespaces and the PVC is at risk either way.
func namespaceLetsGo(v *state.View, name string) bool {
	namespace, _ := state.Namespaces.Get(v.Quietly(), "", name)
	return namespace != nil && (namespace.Terminating() || namespace.AllowsErase())
}

func erasedWith(pv *state.Volume, claim *state.Claim) bool {
	return pv != nil && pv.Destructive() && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == claim.UID
}

// ownerShowsInPods spares a healthy scan the reads of owners. A pod that shares the PVC's only owner would have gone with that.
func ownerShowsInPods(v *state.View, claim *state.Claim) bool {
	for _, pod := range v.PodsUsing(claim.Namespace, claim.Name) {
		isOrOwnsPod := func(owner state.OwnerRef) bool {
			return owner.UID == pod.UID || len(pod.Owners()) == 1 && owner.UID == pod.Owners()[0].UID
		}
		if !pod.Terminating() && slices.ContainsFunc(claim.Owners(), isOrOwnsPod) {
			return true
		}
	}
	return false
}

// ownersAreGone is false if an owner could not be read.
func ownersAreGone(v *state.View, claim *state.Claim) bool {
	for _, owner := range claim.Owners() {
		if !ownerIsGone(v, claim.Namespace, owner) {
			return false
		}
	}
	return true
}

func ownerIsGone(v *state.View, namespace string, owner state.OwnerRef) bool {
	ref := owner.In(namespace)
	if state.Pods.Is(ref) {
		return isGoneOrWaits(v, state.Pods, ref)
	}
	for _, kind := range state.WorkloadKinds() {
		if kind.Is(ref) {
			return isGoneOrWaits(v, kind, ref)
		}
	}
	// The read-only role has no permission on other kinds, so an unread one leaves no gap.
	return forecast.AnyOwner(v, &state.Meta{Namespace: namespace, Common: &state.Common{Owners: state.ItemsOf(owner)}}) == state.Absent
}

// isGoneOrWaits includes an owner that is deleted in the foreground, which stays until its PVC has gone.
func isGoneOrWaits[T state.Object](v *state.View, kind state.Of[T], ref state.Ref) bool {
	record, presence := kind.Within(v, ref.Namespace, ref.Name)
	if presence != state.Present {
		return presence == state.Absent
	}
	owner := record.Metadata()
	return owner.UID.String() != ref.UID || owner.Terminating() && slices.Contains(owner.Finalizers(), metav1.FinalizerDeleteDependents)
}

func deadOwnerFinding(p *check.Pass, claim *state.Claim, pv *state.Volume) check.Finding {
	f := check.Finding{
		Subject: claim.Key(), Objects: []state.Ref{state.Claims.Ref(claim), state.Volumes.Ref(pv)},
		Summary: "The PVC's owner was deleted. The data will be lost as soon as the garbage collector is allowed to delete the PVC.",
		Advice: []check.Advice{
			check.Say("To keep the PVC and its data, remove its ownerReferences:"),
			p.Safety("repair", "--only", p.ID(claim.Key())),
			check.Say("To delete the data instead, annotate the PVC and then delete it:"),
			p.Kubectl("annotate", "pvc", claim.Name, "--namespace", claim.Namespace, state.AllowErase+"=true"),
			p.Kubectl("delete", "pvc", claim.Name, "--namespace", claim.Namespace, "--ignore-not-found"),
		},
		Plan: func(p *check.Pass) *check.Repair { return planDisowning(p.View, claim) },
	}
	if pod := owningPod(claim); pod != (state.Ref{}) {
		f.Objects = append(f.Objects, pod)
	}
	for _, owner := range claim.Owners() {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The PVC's owner, %s %s with UID %s, has been deleted.", owner.Kind, owner.Name, owner.UID))
	}
	f.Evidence = append(f.Evidence, fmt.Sprintf("PV %s has reclaim policy %s.", pv.Name, policy(pv)))
	return f
}
