// Package drain finds what keeps a drain from finishing, and what it leaves behind.
package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Plugin returns the drain rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "drain", Title: "Blocked drains, and evicted pods that would not come back",
		Rules: []*check.Rule{blocked, notRecreated, cannotMove, localData},
		Words: []string{corev1.DefaultSchedulerName},
	}
}

var onDrain = []check.Origin{check.FromDrain}

var notRecreated = &check.Rule{
	ID: "drain.not-recreated", Severity: check.Warning, Title: "A pod that would not be re-created, or would be re-created differently",
	Explanation: "Nothing re-creates a bare pod, a Job's pod on its last retry, or a StatefulSet pod while an earlier pod is not Ready. " +
		"A Job that fails also deletes its pods on other nodes. A pod of an OnDelete StatefulSet is re-created from the newest template. " +
		"If the result depends on an operator or a rollout, the severity is info.",
	Silent: "The rule does not report finished, Terminating, static or DaemonSet pods, or a replica that its controller is about to remove anyway.",
	Advice: "Before you drain, save the manifest of a bare pod, let the Job finish, or fix the earlier pod of the StatefulSet.",

	Origins: onDrain, Inputs: forecast.Inputs(),
	Check: func(p *check.Pass) {
		reportEach(p, []api.ConsequenceKind{api.NotRecreated, api.ComesBackChanged, api.UnknownConsequence}, func(c api.Consequence, f *check.Finding) bool {
			if c.Kind == api.UnknownConsequence {
				f.Severity, f.Confidence = check.Info, check.Suspected
			}
			return !c.Expected
		})
	},
}

var cannotMove = &check.Rule{
	ID: "drain.cannot-move", Severity: check.Warning, Title: "A pod that could not be scheduled to any other node",
	Explanation: "The pod's volume, nodeName, node selector or affinity restricts it to a drained node. " +
		"Or every other node is cordoned, tainted or down, or has a pod that this pod must avoid. The replacement pod stays Pending. " +
		"Several drains are evaluated together, and each replacement is checked against the replacements before it. " +
		"CPU, memory, host ports and topology spread are not checked. If nodes are provisioned on demand, or the pod uses another scheduler, the severity is info. " +
		"It stays a warning if the pod or its volume is restricted to one node, if the pod excludes the nodes that would be provisioned, or if the provisioner " +
		"would have no running pod.",
	Silent: "The rule does not report a pod that can be scheduled to a node which is not being drained.",
	Advice: "Add or uncordon a suitable node, or move the pod's data. If the pod may be down until the node is back, ignore the finding.",

	Origins: onDrain, Inputs: forecast.Inputs(),
	Check: func(p *check.Pass) {
		reportEach(p, []api.ConsequenceKind{api.CannotStart}, func(c api.Consequence, f *check.Finding) bool {
			if c.Item == forecast.NewNode {
				f.Severity, f.Confidence = check.Info, check.Suspected
				f.Advice = []check.Advice{check.Say("Expect the pod to be Pending until a node is available. " +
					"Check that the limits of your node pools allow a node that is suitable for the pod.")}
			}
			return true
		})
	},
}

var localData = &check.Rule{
	ID: "drain.local-data", Severity: check.Info, Title: "A pod that leaves its data on the node",
	Explanation: "An emptyDir volume is deleted with its pod, which is reported as info. A hostPath volume stays on the drained node while the pod starts on another node. " +
		"That is a warning, even if the pod only reads the volume. The finding is also a warning if the drain stops the last healthy replica of a Longhorn " +
		"volume that a pod needs.",
	Silent: "The rule does not report an emptyDir volume that no container can write to, or the scratch space of injected sidecars. " +
		"It also skips host paths that are known to contain no application data, such as /etc/localtime and sockets.",
	Advice: "Copy any data that is not just a cache off the node. `kubectl drain` needs --delete-emptydir-data to evict a pod with an emptyDir volume.",

	Origins: onDrain, Inputs: forecast.Inputs(),
	Check: func(p *check.Pass) {
		reportEach(p, []api.ConsequenceKind{api.LocalDataLost}, func(c api.Consequence, f *check.Finding) bool {
			if !c.Expected {
				f.Severity = check.Warning
			}
			return true
		})
		for _, pod := range forecast.OfPreflight(p, check.FromDrain).Removed {
			// Few pods need their budgets here. An operator that relies on there being none checks that itself.
			reportOutages(forecast.Eviction{Pass: p, Pod: pod, Budgets: forecast.BudgetsAgainst(p.Quietly(), pod)})
		}
	},
}

func reportOutages(e forecast.Eviction) {
	for _, operator := range forecast.Operators.All(e.View) {
		if operator.Outage == nil {
			continue
		}
		if outage := operator.Outage(e); outage != nil {
			f := podFinding(e.Pod, outage.Summary)
			f.Severity, f.Advice = check.Warning, outage.Advice
			f.Objects = append(f.Objects, outage.Objects...)
			f.Evidence = append(f.Evidence, outage.Evidence...)
			e.Report(f)
		}
	}
}

// reportEach reports the drain's consequences of some kinds, if adjust accepts them.
func reportEach(p *check.Pass, kinds []api.ConsequenceKind, adjust func(api.Consequence, *check.Finding) bool) {
	for _, c := range forecast.OfPreflight(p, check.FromDrain).Consequences {
		pod := state.Pods.Find(p.View, c.Objects[0].Namespace, c.Objects[0].Name)
		if pod == nil || !slices.Contains(kinds, c.Kind) {
			continue
		}
		f := podFinding(pod, text.Sentence(c.Summary))
		f.Objects, f.Details = c.Objects, map[string]string{"consequence": string(c.Kind)}
		if adjust(c, &f) {
			p.Report(f)
		}
	}
}

func podFinding(pod *state.Pod, summary string) check.Finding {
	return check.Finding{
		Subject: pod.Key(), Origin: check.FromDrain, Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName}, Summary: summary,
		Evidence: []string{fmt.Sprintf("Draining %s evicts the pod.", pod.Spec.NodeName)},
	}
}
