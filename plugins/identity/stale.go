package identity

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var staleKubelet = &check.Rule{
	ID: "identity.stale-kubelet", Severity: check.Warning, Title: "A kubelet that still lists a deleted pod",
	Explanation: "The kubelet's view of the API is stale. No container of the pod is running at the moment, but the kubelet may start the pod, and it starts no new pods. " +
		"The rule queries a kubelet for its list of pods if there are signs of a problem on its node. With `--kubelets=require`, it queries every kubelet.",
	Silent: "The rule does not report static pods, or deletions that reach the kubelet between the two checks.",
	Advice: "Restart the stale API server first, and only then restart the kubelet.",

	TwoLooks: true, Inputs: kubeletInputs,
	Check: func(p *check.Pass) {
		answers := askKubelets(p)
		if answers == nil {
			return
		}
		suspects := map[string]bool{}
		for _, g := range node.Ghosts(p.View) {
			suspects[g.Node] = suspects[g.Node] || g.Evidence == nil
		}
		for _, pod := range missingFromRuntime(p, answers) {
			suspects[pod.Spec.NodeName] = true
		}
		for _, record := range answers.Blind {
			suspects[record.Name] = true
		}
		for _, record := range state.Nodes.All(p.View) {
			if _, answered := answers.Running[record.Name]; suspects[record.Name] || answered && p.Strict() {
				reportBeliefs(p, record.Name)
			}
		}
	},
}

func reportBeliefs(p *check.Pass, name string) {
	desired, ok := p.Desired(name)
	if ok && desired.Outcome != state.Complete && p.Strict() {
		p.Gap("the kubelet of %s could not be checked: %s", name, desired.Reason)
	}
	for _, pod := range desired.Pods {
		if pod.Static() {
			continue
		}
		if _, gone := node.NotInAPI(p.View, pod); !gone {
			continue
		}
		p.Report(check.Finding{
			Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{name}, Advice: restartRunbook(p, name),
			Summary:  fmt.Sprintf("The kubelet of %s still lists this deleted pod, and may start it.", name),
			Fold:     check.Fold{Subject: "node " + name, Summary: "deleted pods are still listed by the kubelet of this node."},
			Evidence: []string{fmt.Sprintf("The kubelet of %s lists UID %s as a pod that it should run. The API was queried afterwards and has no pod with that UID.", name, pod.UID)},
		})
	}
}
