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
	Explanation: "A kubelet that restarts and connects to a stale API server kills the pods that this server does not know, and reports no status for them. " +
		"The API still shows these phantom pods as Running and Ready, so Services send them traffic and nothing replaces them.",
	Silent: "The rule does not report mirror pods. It also skips pods that are starting, restarting, finishing or being deleted, because their kubelet knows them.",
	Advice: "Restart the stale API server first, and only then restart the kubelet. The kubelet will start the pod again.",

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
		p.Gap("the kubelet of %s could not be checked: %s", node, desired.Reason)
	}
	if desired.Outcome != state.Complete || slices.ContainsFunc(desired.Pods, func(wanted *state.Pod) bool { return wanted.UID == pod.UID }) ||
		!state.Pods.Confirm(p.View, pod) {
		return
	}
	f := check.Finding{
		Subject: pod.Key(), Confidence: confidence, Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{node}, Advice: restartRunbook(p, node),
		Summary: fmt.Sprintf("The API shows the pod as Running on %s, but the kubelet of that node does not know the pod.", node),
		Fold:    check.Fold{Subject: "node " + node, Summary: "pods are shown as Running on this node, but its kubelet does not know them."},
		Evidence: []string{
			fmt.Sprintf("The API was queried after the kubelet, and shows UID %s running on %s since %s.", pod.UID, node, pod.Started()),
			"The kubelet does not list the pod as one that it should run.",
		},
	}
	if confidence == check.Confirmed {
		f.Evidence = append(f.Evidence, "The node has no container or pod sandbox for this pod.")
	}
	p.Report(f)
}
