// Package identity finds pods whose name, or whose very existence, the API and
// the nodes disagree about.
package identity

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plugin returns the identity rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "identity", Title: "Duplicate pods, ghost pods and dead nodes",
		Words:    []string{"loft.sh", "virtual-kubelet", "virtual-kubelet.io", "kubectl-safety-collect"},
		Provides: []state.Provision{node.Managers.Provide(managers...)},
		Rules: []*check.Rule{
			duplicate, ghost, staleKubelet, phantom, staleAPIServer, stranded,
			suspectedGhost, zeroGrace, stuckTerminating, noNode, uninspectedNode, clonedNode, pastDuplicate, forceDeleted,
		},
	}
}

// kubeletInputs is what the rules that compare nodes with the API read.
var kubeletInputs = node.Inputs().With(check.Inputs{Lists: []*state.Kind{state.Pods.Kind, state.Nodes.Kind}})

// canSeeNodes skips the rule if neither kubelets nor node evidence can show what runs.
func canSeeNodes(p *check.Pass) bool { return len(evidence.All(p.View)) > 0 || askKubelets(p) != nil }

// askKubelets returns their answers, or nil if we may not ask.
func askKubelets(p *check.Pass) *node.Answers {
	answers := node.Kubelets(p.View)
	if answers.Denied != "" {
		p.Skip(answers.Denied)
		return nil
	}
	return answers
}
