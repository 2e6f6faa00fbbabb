package azure

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// spotEviction goes by the event that AKS makes of a scheduled event of the machine.
func spotEviction(_ *state.View, trace node.Trace) node.Sign {
	if trace.Event("PreemptScheduled") != nil {
		return trace.Announced(node.Reclaimed)
	}
	return node.Sign{}
}

func aks(record *state.Node, _ string) platform.Service {
	if record.Labels().Has("kubernetes.azure.com/cluster") {
		return platform.Service{Name: "AKS"}
	}
	return platform.Service{}
}
