// Package gke knows the nodes of Google Kubernetes Engine.
package gke

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const preemptionTaint = "cloud.google.com/impending-node-termination"

// Plugin has no rules of its own. The node model, the forecast and the runbooks ask it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "gke", Title: "GKE nodes",
		Words: []string{"gke", preemptionTaint, autopilotNodes, autopilotAuthorizer, nodePoolLabel, provisionedPools},
		Provides: []state.Provision{
			node.Managers.Provide(preemption),
			nodesOnDemand,
			platform.Services.Provide(service),
			platform.Platforms.Provide(autopilotMachine),
		},
	}
}

func preemption(_ *state.View, trace node.Trace) node.Sign {
	if trace.Tainted(preemptionTaint) {
		return trace.Announced(node.Reclaimed)
	}
	return node.Sign{}
}
