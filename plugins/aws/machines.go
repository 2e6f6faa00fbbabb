package aws

import (
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	computeTypeLabel = "eks.amazonaws.com/compute-type"
	fargatePrefix    = "fargate-"
)

// reclaimTaints are those of the AWS Node Termination Handler.
var reclaimTaints = []string{"aws-node-termination-handler/spot-itn", "aws-node-termination-handler/asg-lifecycle-termination"}

// machineWords are what `snapshot --redact` must keep of the marks on nodes.
var machineWords = append([]string{"eks", "eks.amazonaws.com", "auto", "EKS Auto", "fargate", fargatePrefix}, reclaimTaints...)

func spotReclaim(_ *state.View, trace node.Trace) node.Sign {
	if trace.Tainted(reclaimTaints...) || trace.Event("SpotInterruption") != nil {
		return trace.Announced(node.Reclaimed)
	}
	return node.Sign{}
}

// fargate makes a machine and a Node for each pod, and ends both with it.
func fargate(_ *state.View, trace node.Trace) node.Sign {
	labelled := trace.Node != nil && isFargate(trace.Node)
	switch {
	case !labelled && !strings.HasPrefix(trace.Name, fargatePrefix):
		return node.Sign{}
	case trace.Deleted != 0:
		return node.Sign{Kind: node.MachineGone, Proof: "Fargate has terminated the node's machine together with its pod"}
	}
	return node.Sign{Kind: node.Retiring, Proof: "it is a Fargate node, whose machine is terminated with its only pod"}
}
