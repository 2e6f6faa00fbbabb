package identity

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var staleKubelet = &check.Rule{
	ID: "identity.stale-kubelet", Severity: check.Warning, Title: "A kubelet that still lists a deleted pod",
	Explanation: "The kubelet's view of the API is stale. Nothing of the pod runs at this moment, but the kubelet may start it, and it starts no new pods. " +
		"A kubelet is asked for its own list where there are suspects, and everywhere under `--kubelets=require`.",
	Silent: "Static pods, and deletions that the kubelet hears of between the two checks.",
	Advice: "Restart the stale API server first, and only then restart the kubelet.",

	TwoLooks: true, Inputs: kubeletInputs,
	Check: func(p *check.Pass) {
		answers := askKubelets(p)
		if answers == nil {
			return
		}
		suspects := map[string]bool{}
		for _, g := range p.Ghosts() {
			suspects[g.Node] = true
		}
		for _, pod := range missingFromRuntime(p, answers) {
			suspects[pod.Spec.NodeName] = true
		}
		for _, node := range answers.Blind {
			suspects[node.Name] = true
		}
		for _, node := range state.Nodes.All(p.View) {
			if _, answered := answers.Running[node.Name]; suspects[node.Name] || answered && p.Strict() {
				reportBeliefs(p, node.Name)
			}
		}
	},
}

func reportBeliefs(p *check.Pass, node string) {
	desired, ok := p.Desired(node)
	if ok && desired.Outcome != state.Complete && p.Strict() {
		p.Gap("kubelet of %s: %s", node, desired.Reason)
	}
	for _, pod := range desired.Pods {
		if listed := state.Pods.Find(p.View, pod.Namespace, pod.Name); pod.Static() || listed != nil && listed.RuntimeUID() == pod.UID {
			continue
		}
		current, presence := state.Pods.Get(p.View, pod.Namespace, pod.Name)
		if presence == state.Unknown || presence == state.Present && current.UID == pod.UID {
			continue
		}
		p.Report(check.Finding{
			Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{node}, Advice: restartRunbook(p, node),
			Summary:  fmt.Sprintf("The kubelet of %s still lists this deleted pod, and may start it.", node),
			Fold:     check.Fold{Subject: "node " + node, Summary: "deleted pods are still wanted by its kubelet."},
			Evidence: []string{fmt.Sprintf("The kubelet of %s lists uid %s as its own. The API, asked afterwards, has no such uid.", node, pod.UID)},
		})
	}
}
