package identity

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var zeroGrace = &check.Rule{
	ID: "identity.zero-grace", Severity: check.Warning, Title: "A StatefulSet whose pods have no grace period",
	Explanation: "With `terminationGracePeriodSeconds: 0`, every deletion and eviction is a force delete. The replacement pod is created while the old containers may still be running.",
	Silent:      "The rule does not report other controllers, or an unset grace period, which means 30 seconds.",
	Advice:      "Set terminationGracePeriodSeconds above 0. That starts a rollout of the StatefulSet, so delete each old pod with an explicit --grace-period.",

	Origins: []check.Origin{check.FromCluster, check.FromManifest, check.FromDrain},
	Inputs:  check.Inputs{Lists: []*state.Kind{state.Pods.Kind, state.StatefulSets.Kind}},
	Check: func(p *check.Pass) {
		proposed := map[string]bool{}
		for _, set := range check.Proposed(p, state.StatefulSets) {
			proposed[set.Key()] = true
			reportTemplate(p, set, check.FromManifest)
		}
		if p.Offline() {
			return
		}
		for _, node := range p.Draining() {
			for _, pod := range p.PodsOn(node) {
				reportPod(p, pod, check.FromDrain)
			}
		}
		for _, set := range state.StatefulSets.All(p.View) {
			if !proposed[set.Key()] {
				reportTemplate(p, set, check.FromCluster)
			}
		}
		for pod := range state.Pods.Each(p.View) {
			// A manifest that mends the set must not be stopped by the pods that it replaces.
			if pod.Spec.Grace() == 0 && pod.Controller() != nil && !proposed[state.Key(pod.Namespace, pod.Controller().Name)] {
				reportPod(p, pod, check.FromCluster)
			}
		}
	},
}

const forceDeletes = "The StatefulSet's pods have no grace period, so each deletion is a force delete."

func reportTemplate(p *check.Pass, set *state.Workload, origin check.Origin) {
	if template := set.Template(); template != nil && template.Spec.Grace() == 0 {
		p.Report(check.Finding{
			Subject: set.Key(), Origin: origin, Summary: forceDeletes, Objects: []state.Ref{state.StatefulSets.Ref(set)}, Location: set.Source(),
			Evidence: []string{"The StatefulSet's pod template has terminationGracePeriodSeconds: 0."},
		})
	}
}

func reportPod(p *check.Pass, pod *state.Pod, origin check.Origin) {
	if pod.Spec.Grace() == 0 && pod.ControlledBy("StatefulSet") && !pod.Finished() {
		p.Report(check.Finding{
			Subject: state.Key(pod.Namespace, pod.Controller().Name), Origin: origin, Summary: forceDeletes,
			Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName},
			Evidence: []string{"Pod " + pod.Name + " has terminationGracePeriodSeconds: 0."},
		})
	}
}
