package identity

import (
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// collectedWithin is twice what the pod garbage collector needs after a Node has gone.
const collectedWithin = 2 * time.Minute

var noNode = &check.Rule{
	ID: "identity.no-node", Severity: check.Warning, Title: "A pod bound to a Node that does not exist",
	Explanation: "Deleting a Node stops nothing on the machine, and makes its kubelet unreachable. Kubernetes force-deletes the pods of that Node within a minute. " +
		"A pod that remains may still be running on the machine.",
	Silent: "The rule does not report unscheduled, finished, DaemonSet or mirror pods, or pods that are less than 2 minutes old. " +
		"It also skips a Node that was deleted less than 2 minutes ago.",
	Advice: "Check that the machine is powered off. Then find out why kube-controller-manager has not removed the pod.",

	TwoLooks: true, Inputs: check.Inputs{Lists: []*state.Kind{state.Pods.Kind, state.Nodes.Kind}, OnDemand: []*state.Kind{state.Events.Kind}},
	Check: func(p *check.Pass) {
		if !state.Nodes.Whole(p.View) {
			return
		}
		for pod := range state.Pods.Each(p.View) {
			name := pod.Spec.NodeName
			if name == "" || pod.Finished() || pod.Mirror() || pod.ControlledBy("DaemonSet") || p.Now().Sub(pod.Created) < collectedWithin ||
				!state.Nodes.Gone(p.View, "", name) || node.DeletedWithin(p.View, name, collectedWithin) {
				continue
			}
			p.Report(check.Finding{
				Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod), state.Nodes.Named("", name)}, Nodes: []string{name},
				Summary:  fmt.Sprintf("The pod is bound to node %s, which does not exist. The pod may still be running on that machine.", name),
				Fold:     check.Fold{Subject: "node " + name, Summary: "pods are bound to this Node, which does not exist."},
				Evidence: []string{fmt.Sprintf("Node %s was not found. The Node was queried after the pod.", name)},
			})
		}
	},
}

var uninspectedNode = &check.Rule{
	ID: "identity.uninspected-node", Severity: check.Info, Title: "A node that is not Ready, and whose kubelet does not answer",
	Explanation: "Containers keep running when their kubelet stops. Such a node is the most likely place for a ghost pod (deleted from the API, but still running), and " +
		"its kubelet cannot be queried. If the machine refuses the connection, it is certainly running, and the finding is a warning. " +
		"Otherwise the scan is incomplete, unless the machine is known to be powered off or the node was drained first.",
	Silent: "The rule does not report virtual-kubelet nodes. An unreachable node that is still Ready makes the scan incomplete instead.",
	Advice: "Bring the node's kubelet back, or make sure that the machine is powered off. Until then, do not force-delete any pod of the node.",

	Inputs: kubeletInputs,
	Check: func(p *check.Pass) {
		answers := askKubelets(p)
		if answers == nil {
			return
		}
		for _, record := range answers.Silent {
			if record.Ready() {
				continue
			}
			read, _ := p.Runtime(record.Name)
			f := check.Finding{
				Subject: record.Name, Objects: []state.Ref{state.Nodes.Ref(record)}, Nodes: []string{record.Name},
				Summary: "The pods that run on the node could not be checked.",
				Evidence: []string{
					"The node's kubelet did not answer: " + read.Reason + ".",
					fmt.Sprintf("The node has not been Ready since %s. The API shows %s on the node.", record.ReadyCondition().Since, text.Count(len(p.PodsOn(record.Name)), "pod")),
				},
			}
			f.Evidence = append(f.Evidence, node.Known(p.View, record.Name)...)
			status, fencer := node.Of(p.View, record.Name), node.FencerOf(p.View, record)
			switch {
			case fencer != nil && status.Condition != node.MachineUp:
				f.Summary = fencer.Name + " is fencing the node, whose kubelet does not answer."
				f.Advice = fencer.Advice(p.Settings, record.Name)
			case !status.MayHidePods():
				f.Summary = "The node is out of service: " + status.Proof + "."
				f.Advice = []check.Advice{check.Say("No action is needed. If the machine will not come back, delete its Node.")}
			case status.Condition == node.MachineUp:
				f.Severity, f.Summary = check.Warning, "The machine is running but cannot be inspected, so deleted pods may still be running on it."
			}
			p.Report(f)
		}
	},
}
