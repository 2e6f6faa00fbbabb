// Package clusterapi knows how Cluster API removes a node.
package clusterapi

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const machineAnnotation = "cluster.x-k8s.io/machine"

// Plugin has no rules of its own. The node model asks it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "clusterapi", Title: "Which nodes Cluster API removes",
		Annotations: []string{machineAnnotation},
		Provides:    []state.Provision{node.Managers.Provide(removal)},
	}
}

// removal knows that Cluster API cordons a Node, removes its machine, and deletes the Node last. It leaves no event in the
// workload cluster, so only `watch` can tell; a scan sees the drain. A person can leave the same marks on a machine that runs.
func removal(_ *state.View, trace node.Trace) node.Sign {
	if trace.Deleted == 0 || trace.Node == nil {
		return node.Sign{}
	}
	if trace.Node.Annotations.Has(machineAnnotation) && trace.Node.Spec.Unschedulable {
		return node.Sign{Kind: node.Retiring, Proof: "the Node was cordoned and deleted, which Cluster API does when it removes a machine"}
	}
	return node.Sign{}
}
