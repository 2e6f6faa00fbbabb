// Package medik8s knows the operators that Node Health Check calls to fence a node.
package medik8s

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plugin has no rules of its own. The rules on dead nodes and the guards of a fence ask it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "medik8s", Title: "Which nodes medik8s is fencing",
		Annotations: []string{nodeNameAnnotation},
		Words:       []string{"medik8s.io", selfNode, fenceAgents, rebootAssumed, fencingCompleted},
		Provides: []state.Provision{
			node.Fencers.Provide(fencerOf),
			node.Managers.Provide(fenceAgentResult, selfRemediationPhase),
			node.FailoverAccounts.Provide(serviceAccounts...),
		},
		Reads: check.Inputs{OnDemand: []*state.Kind{agentRemediations.Kind, selfRemediations.Kind}},
	}
}

// The operators, as their taints name them.
const (
	selfNode    = "self-node-remediation"
	fenceAgents = "fence-agents-remediation"
)

var serviceAccounts = []string{
	"fence-agents-remediation-controller-manager", "self-node-remediation-controller-manager", "machine-deletion-remediation-controller-manager",
	"customized-user-remediation-controller-manager", "storage-based-remediation-controller-manager", "sbr-operator-controller-manager", "sbr-agent",
}

const (
	excludeNode = "label the node with remediation.medik8s.io/exclude-from-remediation=true"

	takeOverFromFenceAgents = "If the remediation is stuck and you want to take over, " + excludeNode + ", and delete the remediation."
	// Self Node Remediation ignores a node with that label, and a deletion before its last phase. It cleans up only after a time-out.
	takeOverFromSelfNode = "If the remediation is stuck and you want to take over, " + excludeNode + ". Then annotate the remediation with remediation.medik8s.io/nhc-timed-out=true, and delete it. Without the annotation, the operator never removes its taint."
)

func fencerOf(record *state.Node) *node.Fencer {
	if taint := taintOf(record, selfNode); taint != "" {
		return &node.Fencer{Name: "Self Node Remediation", Taint: taint, Resource: selfRemediations.String(), TakeOver: takeOverFromSelfNode}
	}
	if taint := taintOf(record, fenceAgents); taint != "" {
		return &node.Fencer{Name: "Fence Agents Remediation", Taint: taint, Resource: agentRemediations.String(), TakeOver: takeOverFromFenceAgents}
	}
	return nil
}

// taintOf returns the key of an operator's taint on a node, or "". Releases have spelt it in three ways.
func taintOf(record *state.Node, operator string) string {
	for _, taint := range record.Spec.Taints {
		namedInKey := slices.Contains([]string{"remediation.medik8s.io/" + operator, "medik8s.io/" + operator}, taint.Key)
		namedInValue := taint.Key == "medik8s.io/remediation" && taint.Value == operator
		if namedInKey || namedInValue {
			return taint.Key
		}
	}
	return ""
}
