package pod

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

const adviceByCause = "Follow the advice in the finding, which depends on the cause."

var notStarting = &check.Rule{
	ID: "pod.not-starting", Severity: check.Warning, Title: "A pod that its kubelet or runtime has not started for 5 minutes",
	Explanation: "The container runtime fails to create a container, the creation of the pod sandbox hangs without an error, or the kubelet of a Ready node has not reported any status for the pod.",
	Silent:      "A pod is not reported in the first 5 minutes, while it pulls its image, if it is on a virtual node, or if the cause is a mistake in its own manifest.",
	Advice:      adviceByCause,

	NotInGate: true, TwoLooks: true, Inputs: stuck.Inputs(),
	Check: func(p *check.Pass) {
		for _, w := range stuck.PodsAt(p.View, stuck.Sandbox, stuck.Containers, stuck.Node) {
			// With an error, a sandbox is for network.sandbox-failing, and a node for pod.node-not-ready.
			isForAnotherRule := w.Stage != stuck.Containers && len(w.Errors) > 0
			if isForAnotherRule || !node.Healthy(p.View, w.Node) || state.Nodes.Find(p.View, "", w.Node).Virtual() {
				continue
			}
			if diagnosis := stuck.Diagnose(p.View, w); !diagnosis.OnlyCounted() {
				p.Report(diagnosis.Finding(p.Settings))
			}
		}
	},
}

var heldByFinalizer = &check.Rule{
	ID: "pod.held-by-finalizer", Severity: check.Warning, Title: "A deleted pod that a finalizer has blocked for 5 minutes",
	Explanation: "The pod's containers have stopped, but the controller that owns the finalizer does not remove the finalizer. " +
		"Force-deleting the pod has no effect. A StatefulSet cannot create a replacement while the old pod exists.",
	Silent: "A pod is not reported in the first 5 minutes after its grace period ends, or while its containers are still running.",
	Advice: adviceByCause,

	NotInGate: true, TwoLooks: true, Inputs: stuck.Inputs(),
	Check: func(p *check.Pass) {
		for _, w := range stuck.PodsAt(p.View, stuck.Finalizers) {
			p.Report(stuck.Diagnose(p.View, w).Finding(p.Settings))
		}
	},
}

var staleReady = &check.Rule{
	ID: "pod.stale-ready", Severity: check.Warning, Title: "A pod that is not Ready, although its containers and its node are",
	Explanation: "The node controller marks a node's pods as not Ready when it misses the node's heartbeats. The kubelet may never mark the pods as Ready again, so they receive no traffic.",
	Silent:      "A pod is not reported in the first 5 minutes, while its node is not Ready, or if it is waiting for a readiness gate.",
	Advice:      "Restart the kubelet on the pod's node, or re-create the pod. Restarting the kubelet does not stop any container.",

	NotInGate: true, TwoLooks: true, Inputs: stuck.Inputs(),
	Check: func(p *check.Pass) {
		for _, w := range stuck.PodsAt(p.View, stuck.Readiness) {
			if hasStaleCondition(p.View, w) {
				p.Report(stuck.Diagnose(p.View, w).Finding(p.Settings))
			}
		}
	},
}
