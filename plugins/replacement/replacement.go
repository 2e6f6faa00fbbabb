// Package replacement finds the pod that a killed `repair` has left outside its ReplicaSet, and puts it back.
package replacement

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// Plugin returns the replacement rule.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "replacement", Title: "Pod replacements that a repair did not finish", Rules: []*check.Rule{unfinished},
		Annotations: []string{corev1.PodDeletionCost},
		Words:       []string{"kubectl-safety.github.io", "detached", "kubectl-safety-repair-"},
	}
}

var unfinished = &check.Rule{
	ID: "replacement.unfinished", Severity: check.Warning, Title: "A pod that a repair has taken out of its ReplicaSet",
	Explanation: "To start a replacement first, `repair` removes the label pod-template-hash from the old pod. " +
		"If the repair is killed, the old pod keeps serving, but rollouts and scaling no longer affect it. " +
		"The severity is info while the repair still renews its Lease for the Deployment.",
	Silent: "The rule does not report a pod that is being deleted, or pods that someone else has taken out of a ReplicaSet.",
	Advice: "Run `kubectl safety repair`.",
	Repair: "The repair restores the label, so that the ReplicaSet adopts the pod and removes the extra pod. That needs approval if the pod to be removed has data. " +
		"If the ReplicaSet no longer exists, the repair evicts the pod when its Deployment is Available.",

	TwoLooks: true, CleansUp: true, Writes: steps.EvictRights(),
	Inputs: check.Inputs{
		Lists:    []*state.Kind{state.Pods.Kind},
		OnDemand: []*state.Kind{state.NodeLeases.Kind, state.ReplicaSets.Kind, state.Deployments.Kind},
	},
	Check: func(p *check.Pass) {
		for pod := range state.Pods.Each(p.View) {
			if detachment, detached := steps.DetachmentOf(pod); detached && !pod.Terminating() {
				p.Report(finding(p, pod, detachment))
			}
		}
	},
}

func finding(p *check.Pass, pod *state.Pod, detachment steps.Detachment) check.Finding {
	f := check.Finding{
		Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName},
		Summary:  "A repair that began to replace this pod was interrupted, so the pod runs outside its ReplicaSet.",
		Evidence: []string{fmt.Sprintf("The pod has had the label %s since %s.", steps.DetachedLabel, detachment.Since)},
		Plan: func(p *check.Pass) *check.Repair {
			repair := steps.EndDetachment(p.View, pod, nil)
			if repair != nil {
				repair.Order = beforeAllOthers
			}
			return repair
		},
	}
	if isUnderWay(p.Quietly(), pod) {
		f.Severity, f.Summary = check.Info, "A repair is replacing this pod."
	}
	return f
}

// beforeAllOthers is the order of the repair, because the others count on whole workloads.
const beforeAllOthers = -100

func isUnderWay(v *state.View, pod *state.Pod) bool {
	deployment, owned := steps.DeploymentOfDetached(pod)
	if !owned {
		return false
	}
	name := steps.WorkloadLease(deployment)
	lease, presence := state.NodeLeases.Get(v, name.Namespace, name.Name)
	return presence == state.Present && v.Now().Sub(lease.Spec.RenewTime).Abs() < 2*steps.WorkloadLeaseDuration
}
