package identity

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var phantom = &check.Rule{
	ID: "identity.phantom", Severity: check.Critical, Title: "A pod that is Running in the API, and unknown to its kubelet",
	Explanation: "A kubelet that restarts against a stale API server kills the pods that this server has not heard of, and reports nothing on them. " +
		"The API goes on showing them Running and Ready, so Services send them traffic and nothing replaces them.",
	Silent: "Pods that are starting, restarting, finishing or being deleted, all of which their kubelet knows; and mirror pods.",
	Advice: "Restart the stale API server first, and only then restart the kubelet. It will start the pod again.",

	TwoLooks: true, Supersedes: []string{staleKubelet.ID}, Inputs: kubeletInputs,
	Check: func(p *check.Pass) {
		answers := askKubelets(p)
		if answers == nil {
			return
		}
		for _, pod := range missingFromRuntime(p, answers) {
			reportPhantom(p, pod, check.Confirmed)
		}
		for _, node := range answers.Blind {
			for _, pod := range p.PodsOn(node.Name) {
				if shownRunning(pod) {
					reportPhantom(p, pod, check.Suspected)
				}
			}
		}
	},
}

func shownRunning(pod *state.Pod) bool { return pod.Running() && !pod.Terminating() && !pod.Mirror() }

// missingFromRuntime returns the pods shown Running of which their kubelet has not even a sandbox.
func missingFromRuntime(p *check.Pass, answers *node.Answers) []*state.Pod {
	var missing []*state.Pod
	for node, running := range answers.Running {
		present := make(map[state.UID]bool, len(running))
		for _, pod := range running {
			present[pod.UID] = true
		}
		for _, pod := range p.PodsOn(node) {
			if !present[pod.UID] && shownRunning(pod) {
				missing = append(missing, pod)
			}
		}
	}
	return missing
}

func reportPhantom(p *check.Pass, pod *state.Pod, confidence check.Confidence) {
	node := pod.Spec.NodeName
	desired, ok := p.Desired(node)
	if ok && desired.Outcome != state.Complete {
		p.Gap("kubelet of %s: %s", node, desired.Reason)
	}
	if desired.Outcome != state.Complete || slices.ContainsFunc(desired.Pods, func(wanted *state.Pod) bool { return wanted.UID == pod.UID }) ||
		!state.Pods.Confirm(p.View, pod) {
		return
	}
	f := check.Finding{
		Subject: pod.Key(), Confidence: confidence, Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{node}, Advice: restartRunbook(p, node),
		Summary: fmt.Sprintf("The API shows the pod Running on %s, whose kubelet does not know it.", node),
		Fold:    check.Fold{Subject: "node " + node, Summary: "pods are shown Running there, and its kubelet does not know them."},
		Evidence: []string{
			fmt.Sprintf("The API, asked after the kubelet, has uid %s running on %s since %s.", pod.UID, node, pod.Started()),
			"That kubelet does not list it as its own.",
		},
	}
	if confidence == check.Confirmed {
		f.Evidence = append(f.Evidence, "The node has no container or sandbox of it.")
	}
	p.Report(f)
}
