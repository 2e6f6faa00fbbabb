package identity

import (
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

var terminatingInputs = steps.FenceInputs().With(check.Inputs{Lists: []*state.Kind{state.Pods.Kind, state.Nodes.Kind}})

func heldByFinalizers(pod *state.Pod) bool { return len(pod.Finalizers) > 0 && !pod.Running() }

const stuckAfter = 5 * time.Minute

var stuckTerminating = &check.Rule{
	ID: "identity.stuck-terminating", Severity: check.Warning, Title: "A pod that a live kubelet does not manage to stop",
	Explanation: "Five minutes past its deadline, the kubelet has still not confirmed that the pod's containers have stopped and its volumes are unmounted. " +
		"A force delete would hide that, and make a ghost.",
	Silent: "Pods whose containers have stopped and that only a finalizer holds, and pods on silent nodes (see identity.stranded).",
	Advice: "Do not force-delete it. Read the kubelet's and the runtime's logs on the node: the usual cause is a hung mount or a process in uninterruptible sleep.",

	TwoLooks: true, Inputs: terminatingInputs,
	Check: func(p *check.Pass) {
		for pod := range state.Pods.Each(p.View) {
			name := pod.Spec.NodeName
			if !pod.Terminating() || p.Now().Sub(pod.Deleted) < stuckAfter || name == "" || heldByFinalizers(pod) || !node.RenewsLease(p.View, name) {
				continue
			}
			p.Report(check.Finding{
				Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{name},
				Summary:  fmt.Sprintf("The pod is stuck Terminating on %s, whose kubelet is alive.", name),
				Fold:     check.Fold{Subject: "node " + name, Summary: "pods are stuck Terminating there, though its kubelet is alive."},
				Evidence: []string{fmt.Sprintf("It should have been gone by %s, and the Lease of %s is being renewed.", pod.Deleted, name)},
			})
		}
	},
}
