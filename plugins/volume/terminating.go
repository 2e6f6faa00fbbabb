package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

var terminatingInUse = &check.Rule{
	ID: "volume.terminating-in-use", Severity: check.Critical, Title: "A claim or volume that was deleted while in use",
	Explanation: "A deletion cannot be taken back; only a finalizer delays it. The moment the last pod goes, so does the claim, and under Delete the data. " +
		"It is a warning under Retain.",
	Silent: "Generic ephemeral claims, and claims whose pods or namespace are being deleted too. A pod that was evicted after its claim's deletion still counts.",
	Advice: "Set Retain before anything touches the pod, and save the PV's manifest. Then scale the workload to 0, create the claim again with volumeName set, " +
		"and rebind it. A StatefulSet pod that is merely restarted comes back on a blank volume.",
	Repair: "Sets Retain. It never evicts the pod.",

	TwoLooks: true, Inputs: inputs.With(check.Inputs{OnDemand: []*state.Kind{state.Namespaces.Kind}}), Writes: retainRights,
	Check: func(p *check.Pass) {
		for _, claim := range state.Claims.All(p.View) {
			pv := state.Volumes.Find(p.View, "", claim.Spec.VolumeName)
			switch {
			case claim.Terminating() && claim.Spec.VolumeName != "" && !claim.ControlledBy("Pod"):
				if users := liveUsers(p.View, claim); len(users) > 0 && !namespaceGoing(p.Quietly(), claim.Namespace) {
					f := doomedFinding(claim.Key(), claim, pv, users, fmt.Sprintf("The claim was deleted at %s.", claim.Deleted()))
					f.Since = claim.Deleted() // No pod starts on a PVC that is Terminating, so these have used it ever since.
					if pv != nil {
						f.Advice = replaceClaim(p, claim, pv)
					}
					p.Report(f)
				}
			case !claim.Terminating() && pv != nil && pv.Terminating() && pv.Status.Phase == "Bound":
				f := doomedFinding(pv.Name, claim, pv, liveUsers(p.View, claim), fmt.Sprintf("The volume was deleted at %s, and is still Bound.", pv.Deleted()))
				f.Since = max(pv.Deleted(), claim.Created)
				p.Report(f)
			}
		}
	},
}

// replaceClaim exports the volume too, because it goes with the claim if it has been deleted as well.
func replaceClaim(p *check.Pass, claim *state.Claim, pv *state.Volume) []check.Advice {
	var steps []check.Advice
	if pv.Destructive() {
		steps = []check.Advice{check.Say("Before anything touches its pods or their nodes, keep the data:"), p.SetRetain(pv.Name)}
	}
	file := claim.Namespace + "." + claim.Name + ".yaml"
	export := p.Kubectl("get", "pv/"+pv.Name, "pvc/"+claim.Name, "--namespace", claim.Namespace, "--output", "yaml")
	wait := []string{"wait", "--for", "delete", "--namespace", claim.Namespace, "--timeout", "10m", "pvc/" + claim.Name}
	if pv.Terminating() {
		wait = append(wait, "pv/"+pv.Name)
	}
	return append(steps,
		check.Say("A deletion cannot be taken back, so the claim must be replaced. Save it while it is there:"),
		check.Advice{Command: (export.Command + " | kubectl safety sanitize -f -").Into(file)},
		check.Say("Scale its workload to 0: a StatefulSet pod that is merely restarted comes back on a blank volume. Then create the claim again, and give it the volume:"),
		p.Kubectl(wait...),
		p.Kubectl("apply", "--filename", file),
		p.Live().Safety("repair", "--rules", "volume.claim-uid-mismatch"),
		check.Say("Once the claim is Bound, scale the workload up."),
	)
}

func liveUsers(v *state.View, claim *state.Claim) []*state.Pod {
	return slices.DeleteFunc(slices.Clone(v.PodsUsing(claim.Namespace, claim.Name)), func(pod *state.Pod) bool {
		return pod.Spec.NodeName == "" || pod.Finished() || pod.Terminating() && !evictedAfter(pod, claim)
	})
}

// evictedAfter tells a pod that was evicted with its claim already deleted from one that is
// part of a teardown. On a dead node it stays for hours, one force delete away from the loss.
func evictedAfter(pod *state.Pod, claim *state.Claim) bool {
	return claim.Terminating() && slices.ContainsFunc(pod.Status.Conditions(), func(c state.Condition) bool {
		return c.Type == "DisruptionTarget" && c.Status == "True" && c.Since > claim.Deleted()
	})
}

func namespaceGoing(v *state.View, name string) bool {
	namespace, _ := state.Namespaces.Get(v, "", name)
	return namespace != nil && namespace.Terminating()
}

// doomedFinding takes a volume that could not be read, which is nil, for one under Delete.
func doomedFinding(subject string, claim *state.Claim, pv *state.Volume, users []*state.Pod, evidence string) check.Finding {
	f := check.Finding{
		Subject: subject, Objects: []state.Ref{state.Claims.Ref(claim)}, Evidence: []string{evidence},
		Summary: "Deletion is pending. The data is erased as soon as the last pod stops using it.",
	}
	if pv != nil {
		f.Objects, f.Evidence = append(f.Objects, state.Volumes.Ref(pv)), append(f.Evidence, fmt.Sprintf("Volume %s has reclaim policy %s.", pv.Name, policy(pv)))
	}
	f.Fingerprint = fmt.Sprint(f.Objects)
	for _, pod := range users {
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(pod)), append(f.Nodes, pod.Spec.NodeName)
		f.Holders = append(f.Holders, check.Holder{Pod: pod.Key(), UID: pod.UID.String(), Node: pod.Spec.NodeName, State: "using"})
	}
	switch {
	case pv == nil:
	case pv.Destructive():
		f.Plan = func(*check.Pass) *check.Repair {
			return &check.Repair{Title: "Keep the data of claim " + claim.Key(), Steps: []check.Step{steps.Retain(pv, "it is erased as soon as its claim goes")}}
		}
	default:
		f.Severity, f.Summary = check.Warning, "Deletion is pending while pods use it. The data is retained, but a new pod will not get it."
	}
	return f
}

var unprotectedClaim = &check.Rule{
	ID: "volume.unprotected-claim", Severity: check.Warning, Title: "A claim in use that is gone, or that nothing protects",
	Explanation: "The pvc-protection finalizer is what keeps a deleted claim while pods use it. Once someone has stripped it, a deletion takes the disk from under the running pod.",
	Silent:      "Pods that are not running, or are being deleted.",
	Advice:      "If the claim is gone, set Retain on its volume if that is still there, and copy the data out of the running pod. Otherwise add the finalizer kubernetes.io/pvc-protection back.",

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		for pod := range state.Pods.Each(p.View) {
			for i := range pod.Spec.Volumes {
				name := pod.ClaimName(&pod.Spec.Volumes[i])
				if name == "" || !pod.Running() || pod.Terminating() {
					continue
				}
				claim := state.Claims.Find(p.View, pod.Namespace, name)
				if claim != nil && slices.Contains(claim.Finalizers(), "kubernetes.io/pvc-protection") || claim == nil && !state.Claims.Gone(p.View, pod.Namespace, name) {
					continue
				}
				f := check.Finding{
					Subject: state.Key(pod.Namespace, name), Objects: []state.Ref{state.Claims.Named(pod.Namespace, name), state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName},
					Summary: "The claim is gone, and pod " + pod.Name + " is still running on it.", Evidence: []string{"The pod names it, and it is not found."},
				}
				if claim != nil {
					f.Objects[0], f.Summary = state.Claims.Ref(claim), "Deleting it would take the disk from under pod "+pod.Name+"."
					f.Evidence = []string{"It lacks the finalizer kubernetes.io/pvc-protection."}
				}
				p.Report(f)
			}
		}
	},
}
