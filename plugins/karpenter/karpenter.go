// Package karpenter knows the ordinary work of Karpenter, which EKS Auto Mode runs too.
package karpenter

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plugin has no rules of its own. The node model and the forecast ask it.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "karpenter", Title: "Which nodes Karpenter adds and removes",
		Words:    append([]string{terminationFinalizer, nodePoolLabel, provisionerLabel, capacityTypeLabel, appName}, nodeGroupLabels...),
		Provides: []state.Provision{node.Managers.Provide(termination), forecast.Provisioners.Provide(provisioner)},
		Reads:    check.Inputs{OnDemand: []*state.Kind{nodeClaims.Kind}},
	}
}
