package identity

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/disk"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/evict"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/fence"
)

var terminatingInputs = fence.Inputs().With(check.Inputs{Lists: []*state.Kind{state.Pods.Kind, state.Nodes.Kind}})

var stranded = &check.Rule{
	ID: "identity.stranded", Severity: check.Warning, Title: "A stateful pod that is stuck Terminating on a dead node",
	Explanation: "Only a kubelet can confirm that a pod has stopped. Until it does, a StatefulSet makes no successor and an exclusive disk does not move. " +
		"The API cannot tell a node that is off from one that is cut off and still writing.",
	Silent: "Pods within their grace period, DaemonSet and mirror pods, stateless pods, and nodes whose Lease still moves.",
	Advice: "Bring the node back, or power it off and fence it. Never force-delete the pod.",
	Repair: fence.Description,

	TwoLooks: true, Inputs: terminatingInputs, Writes: fence.Rights(),
	Check: func(p *check.Pass) {
		for _, pod := range state.Pods.All(p.View) {
			if !pod.Terminating() || pod.Deleted > p.Now() || pod.Mirror() || pod.ControlledBy("DaemonSet") || heldByFinalizers(pod) {
				continue
			}
			if node := state.Nodes.Find(p.View, "", pod.Spec.NodeName); fence.Dead(p.View, node) && stateful(p.View, pod) {
				p.Report(strandedFinding(p, pod, node))
			}
		}
	},
}

func heldByFinalizers(pod *state.Pod) bool { return len(pod.Finalizers) > 0 && !pod.Running() }

func stateful(v *state.View, pod *state.Pod) bool {
	if pod.ControlledBy("StatefulSet") {
		return true
	}
	return len(pod.Spec.Volumes) > 0 && slices.ContainsFunc(disk.All(v).UsesOf(v, pod), func(use disk.Use) bool { return use.Source.Exclusive() })
}

func strandedFinding(p *check.Pass, pod *state.Pod, node *state.Node) check.Finding {
	return check.Finding{
		Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod), state.Nodes.Ref(node)}, Nodes: []string{node.Name}, Advice: fence.Advice(p, node.Name),
		Summary: fmt.Sprintf("It is stuck Terminating on %s, which is silent, so it cannot start elsewhere.", node.Name),
		Fold:    check.Fold{Subject: "node " + node.Name, Summary: "stateful pods are stuck Terminating there, and cannot start elsewhere."},
		Evidence: []string{
			fmt.Sprintf("It should have been gone by %s.", pod.Deleted),
			fmt.Sprintf("%s has not been Ready since %s, and its Lease is not being renewed.", node.Name, node.ReadyCondition().Since),
		},
		Plan: func(p *check.Pass) *check.Repair {
			return fence.Repair(p, node, check.Step{
				Action: check.Wait, Target: state.Nodes.Ref(node), Why: "until its stranded pods are gone",
				Done: func(v *state.View) error { return evict.Gone(v, pod) },
			})
		},
	}
}

const stuckAfter = 5 * time.Minute

var stuckTerminating = &check.Rule{
	ID: "identity.stuck-terminating", Severity: check.Warning, Title: "A pod that a live kubelet does not manage to stop",
	Explanation: "Five minutes past its deadline, the kubelet has still not confirmed that the pod's containers have stopped and its volumes are unmounted. " +
		"A force delete would hide that, and make a ghost.",
	Silent: "Pods whose containers have stopped and that only a finalizer holds, and pods on silent nodes (see identity.stranded).",
	Advice: "Do not force-delete it. Read the kubelet's and the runtime's logs on the node: the usual cause is a hung mount or a process in uninterruptible sleep.",

	TwoLooks: true, Inputs: terminatingInputs,
	Check: func(p *check.Pass) {
		for _, pod := range state.Pods.All(p.View) {
			node := pod.Spec.NodeName
			if !pod.Terminating() || p.Now().Sub(pod.Deleted) < stuckAfter || node == "" || heldByFinalizers(pod) || p.Pulse(node) != state.Beating {
				continue
			}
			p.Report(check.Finding{
				Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{node},
				Summary:  fmt.Sprintf("It is stuck Terminating on %s, whose kubelet is alive.", node),
				Fold:     check.Fold{Subject: "node " + node, Summary: "pods are stuck Terminating there, though its kubelet is alive."},
				Evidence: []string{fmt.Sprintf("It should have been gone by %s, and the Lease of %s is being renewed.", pod.Deleted, node)},
			})
		}
	},
}
