package karpenter

import (
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// terminationFinalizer keeps a Node until its machine is terminated, whoever deleted the Node.
const terminationFinalizer = "karpenter.sh/termination"

func termination(v *state.View, trace node.Trace) node.Sign {
	hadNodeClaim := trace.Event("DisruptionTerminating", "TerminatingOnInterruption") != nil
	terminating := hadNodeClaim || trace.Event("FailedDraining", "AwaitingVolumeDetachment") != nil
	owned := trace.Node != nil && slices.Contains(trace.Node.Finalizers(), terminationFinalizer)
	switch {
	case trace.Deleted != 0 && hadNodeClaim && nodeClaimIsGone(v, trace.Name):
		return node.Sign{Kind: node.MachineGone, Proof: "Karpenter has terminated the machine, and its NodeClaim is gone"}
	case trace.Deleted != 0 && (terminating || owned):
		return node.Sign{Kind: node.MachineOff, Proof: "Karpenter has terminated the machine", Caveat: "A Node whose finalizer was removed manually looks the same."}
	case owned && trace.Node.Terminating():
		return node.Sign{Kind: node.Retiring, Proof: "Karpenter is terminating the machine"}
	case trace.Deleted != 0 && finalizedAt(v, trace):
		return node.Sign{Kind: node.Retiring, Proof: "Karpenter removed its finalizer from a Node at the time when this Node was deleted"}
	}
	return node.Sign{}
}

// finalizedAt goes by the time, because Karpenter's event Finalized has no name. Its repeats are counted in one event.
func finalizedAt(v *state.View, trace node.Trace) bool {
	const slack = 15 * time.Second
	events := slices.Concat(node.Events(v.Quietly(), ""), node.Events(v.Quietly(), trace.Name))
	return slices.ContainsFunc(events, func(event *state.Event) bool {
		return event.Reason == "Finalized" && trace.Deleted >= event.First().Add(-slack) && trace.Deleted <= event.Last().Add(slack)
	})
}
