package volume

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

var terminatingInUse = &check.Rule{
	ID: "volume.terminating-in-use", Severity: check.Critical, Title: "A PVC or PV that was deleted while in use",
	Explanation: "A deletion cannot be undone. A finalizer only delays it. As soon as the last pod is removed, the PVC is removed too, and with reclaim policy Delete " +
		"the data is lost. With Retain, the finding is a warning.",
	Silent: "The rule does not report the PVCs of generic ephemeral volumes, or PVCs whose pods or namespace are also being deleted. " +
		"A pod that was evicted after its PVC was deleted still counts as using the PVC.",
	Advice: "Set the reclaim policy to Retain before anything stops the pod, and save the PV's manifest. " +
		"Then scale the workload to 0, create the PVC again with volumeName set, and bind the PV to it. If you only restart a StatefulSet pod, it starts with an empty volume.",
	Repair: "The repair sets the reclaim policy to Retain. It never evicts the pod.",

	TwoLooks: true, Inputs: inputs.With(check.Inputs{OnDemand: []*state.Kind{state.Namespaces.Kind}}), Writes: retainRights,
	Check: func(p *check.Pass) {
		for _, claim := range state.Claims.All(p.View) {
			pv := state.Volumes.Find(p.View, "", claim.Spec.VolumeName)
			switch {
			case claim.Terminating() && claim.Spec.VolumeName != "" && !claim.ControlledBy("Pod"):
				if users := liveUsers(p.View, claim); len(users) > 0 && !namespaceGoing(p.Quietly(), claim.Namespace) {
					f := doomedFinding(claim.Key(), claim, pv, users, fmt.Sprintf("The PVC was deleted at %s.", claim.Deleted()))
					f.Since = claim.Deleted() // No pod starts on a PVC that is Terminating, so these have used it ever since.
					if pv != nil {
						f.Advice = replaceClaim(p, claim, pv)
					}
					p.Report(f)
				}
			case !claim.Terminating() && pv != nil && pv.Terminating() && pv.Status.Phase == "Bound":
				f := doomedFinding(pv.Name, claim, pv, liveUsers(p.View, claim), fmt.Sprintf("The PV was deleted at %s, and is still Bound.", pv.Deleted()))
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
		steps = []check.Advice{check.Say("To keep the data, run this before anything stops the pods or their nodes:"), p.SetRetain(pv.Name)}
	}
	file := claim.Namespace + "." + claim.Name + ".yaml"
	export := p.Kubectl("get", "pv/"+pv.Name, "pvc/"+claim.Name, "--namespace", claim.Namespace, "--output", "yaml")
	wait := []string{"wait", "--for", "delete", "--namespace", claim.Namespace, "--timeout", "10m", "pvc/" + claim.Name}
	if pv.Terminating() {
		wait = append(wait, "pv/"+pv.Name)
	}
	return append(steps,
		check.Say("A deletion cannot be undone, so the PVC must be replaced. Save the PVC while it still exists:"),
		check.Advice{Command: (export.Command + " | kubectl safety sanitize -f -").Into(file)},
		check.Say("Scale the workload to 0. If you only restart a StatefulSet pod, it starts with an empty volume. Then create the PVC again, and bind the PV to it:"),
		p.Kubectl(wait...),
		p.Kubectl("apply", "--filename", file),
		p.Live().Safety("repair", "--rules", "volume.claim-uid-mismatch"),
		check.Say("When the PVC is Bound, scale the workload up."),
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

// doomedFinding describes a pending deletion. pv is nil if it could not be read; the finding then assumes the policy Delete.
func doomedFinding(subject string, claim *state.Claim, pv *state.Volume, users []*state.Pod, evidence string) check.Finding {
	f := check.Finding{
		Subject: subject, Objects: []state.Ref{state.Claims.Ref(claim)}, Evidence: []string{evidence},
		Summary: "The PVC or its PV is being deleted. The data will be lost as soon as the last pod stops using the volume.",
	}
	if pv != nil {
		f.Objects, f.Evidence = append(f.Objects, state.Volumes.Ref(pv)), append(f.Evidence, fmt.Sprintf("PV %s has reclaim policy %s.", pv.Name, policy(pv)))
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
			return &check.Repair{Title: "Keep the data of PVC " + claim.Key(), Steps: []check.Step{steps.Retain(pv, "The data would be deleted as soon as the PVC is removed.")}}
		}
	default:
		f.Severity, f.Summary = check.Warning, "The PVC or its PV is being deleted while pods use it. The data is retained, but a new pod will not be able to use it."
	}
	return f
}

var unprotectedClaim = &check.Rule{
	ID: "volume.unprotected-claim", Severity: check.Warning, Title: "A PVC in use that no longer exists, or that has no protection finalizer",
	Explanation: "The pvc-protection finalizer keeps a deleted PVC for as long as pods use it. " +
		"If someone has removed the finalizer, deleting the PVC removes the disk while the pod is still running.",
	Silent: "The rule does not report pods that are not running, or that are being deleted.",
	Advice: "If the PVC no longer exists but its PV does, set the reclaim policy of the PV to Retain. Copy the data out of the running pod. " +
		"If the PVC still exists, add the finalizer kubernetes.io/pvc-protection back instead.",

	TwoLooks: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		for pod := range state.Pods.Each(p.View) {
			for name := range pod.ClaimNames() {
				if !pod.Running() || pod.Terminating() {
					continue
				}
				claim := state.Claims.Find(p.View, pod.Namespace, name)
				if claim != nil && slices.Contains(claim.Finalizers(), "kubernetes.io/pvc-protection") || claim == nil && !state.Claims.Gone(p.View, pod.Namespace, name) {
					continue
				}
				f := check.Finding{
					Subject: state.Key(pod.Namespace, name), Objects: []state.Ref{state.Claims.Named(pod.Namespace, name), state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName},
					Summary: "The PVC no longer exists, but pod " + pod.Name + " is still using it.", Evidence: []string{"The pod refers to the PVC, and the PVC was not found."},
				}
				if claim != nil {
					f.Objects[0], f.Summary = state.Claims.Ref(claim), "Deleting the PVC would remove the disk from running pod "+pod.Name+"."
					f.Evidence = []string{"The PVC does not have the finalizer kubernetes.io/pvc-protection."}
				}
				p.Report(f)
			}
		}
	},
}
