package identity

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var terminatingInputs = steps.FenceInputs().With(check.Inputs{Lists: []*state.Kind{state.Pods.Kind, state.Nodes.Kind}})

func heldByFinalizers(pod *state.Pod) bool { return len(pod.Finalizers()) > 0 && !pod.Running() }

var stuckTerminating = &check.Rule{
	ID: "identity.stuck-terminating", Severity: check.Warning, Title: "A pod that a running kubelet fails to stop",
	Explanation: "Five minutes after the pod's grace period ended, the kubelet has still not confirmed that the containers have stopped and the volumes are unmounted. " +
		"A force delete would hide the problem, and create a ghost pod (deleted from the API, but still running).",
	Silent: "The rule does not report pods that are blocked only by a finalizer (see pod.held-by-finalizer), or pods on unreachable nodes (see identity.stranded).",
	Advice: "Do not force-delete the pod. Follow the advice in the finding, which depends on the cause.",

	TwoLooks: true, Inputs: terminatingInputs.With(stuck.Inputs()),
	Check: func(p *check.Pass) {
		for _, w := range stuck.PodsAt(p.View, stuck.Stop, stuck.Unmount, stuck.Node) {
			if !w.Pod.Terminating() || w.Node == "" || !node.RenewsLease(p.View, w.Node) {
				continue
			}
			diagnosis := stuck.Diagnose(p.View, w)
			f := diagnosis.Finding(p.Settings)
			f.Evidence = append(f.Evidence, fmt.Sprintf("The kubelet is running: the Lease of %s is being renewed.", w.Node))
			if w.Stage == stuck.Node {
				f.Summary = fmt.Sprintf("The pod is stuck Terminating on %s, which is not Ready%s", w.Node, diagnosis.Because())
				f.Advice = append(f.Advice, check.Say("Do not force-delete the pod: its containers may still be running."))
				f.Explains(ruleid.NodeNotReady, w.Node)
			}
			p.Report(f)
		}
	},
}
