package identity

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var duplicate = &check.Rule{
	ID: "identity.duplicate", Severity: check.Critical, Title: "Two running pods with the same name",
	Explanation: "The API stores one pod for each name, so it shows one healthy pod while a node still runs an earlier pod of that name (a ghost pod). " +
		"Both pods have the same hostname and PVCs. For a database, that can mean two primaries.",
	Silent: "The rule does not report a static pod and its mirror pod, or an overlap that ends between the two checks. " +
		"If the replacement pod has not started, identity.ghost reports the old pod.",
	Advice: "Stop the ghost pod on its node. Never delete the pod by name: that deletes the healthy copy. `kubectl safety scan -o wide` prints the runbook.",

	TwoLooks: true, Supersedes: []string{ghost.ID, staleKubelet.ID, pastDuplicate.ID}, Inputs: kubeletInputs,
	Check: func(p *check.Pass) {
		if !canSeeNodes(p) {
			return
		}
		for name, ghosts := range runningGhosts(p) {
			f := ghostFinding(p, ghosts)
			if successor := ghosts[0].Successor; successor != nil {
				addSuccessor(p.View, &f, successor)
			}
			if len(f.Holders) < 2 {
				continue
			}
			nodes := slices.Compact(slices.Sorted(slices.Values(f.Nodes)))
			f.Subject, f.Harm = name, check.RunsTwice
			f.Summary = fmt.Sprintf("The pod runs on %s at the same time. The copy on %s is a ghost pod: it was deleted from the API, "+
				"but is still running.", strings.Join(nodes, " and "), ghosts[0].Node)
			if len(nodes) == 1 {
				f.Summary = "The pod runs twice on " + nodes[0] + "."
			}
			p.Report(f)
		}
	},
}

func addSuccessor(v *state.View, f *check.Finding, pod *state.Pod) {
	runs, known := node.Runs(v, pod)
	holder := check.Holder{Pod: pod.Key(), UID: pod.UID.String(), Node: pod.Spec.NodeName, State: "in API"}
	switch {
	case runs:
		f.Evidence = append(f.Evidence, fmt.Sprintf("The kubelet of %s runs UID %s, which is the pod in the API.", pod.Spec.NodeName, pod.UID))
	case !known && pod.Running() && runtimeHas(v, pod):
		f.Evidence = append(f.Evidence, fmt.Sprintf("The container runtime of %s ran UID %s, which is the pod in the API.", pod.Spec.NodeName, pod.UID))
	case !known && pod.Running():
		f.Evidence = append(f.Evidence, fmt.Sprintf("The last status in the API shows UID %s running on %s. The kubelet of that node did not confirm this.", pod.UID, pod.Spec.NodeName))
		f.Confidence, holder.State = check.Suspected, "last known"
	default:
		return
	}
	f.Objects, f.Nodes, f.Holders = append(f.Objects, state.Pods.Ref(pod)), append(f.Nodes, pod.Spec.NodeName), append(f.Holders, holder)
	f.Details["node"], f.Details["uid"] = pod.Spec.NodeName, pod.UID.String()
}

// runtimeHas reports that fresh node evidence shows a pod running.
func runtimeHas(v *state.View, pod *state.Pod) bool {
	proof := evidence.Of(v, pod.Spec.NodeName)
	if proof == nil || proof.Old {
		return false
	}
	sandbox, _ := proof.Sandbox(v, pod.RuntimeUID().String())
	return len(sandbox.Containers) > 0
}
