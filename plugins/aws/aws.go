// Package aws knows the machines of EKS, and why the AWS VPC CNI gives a pod no network. Its advice follows the settings of aws-node.
package aws

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin has no rules of its own. Those of the network and pod plugins report its causes.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "aws", Title: "EKS nodes, and pod network failures with the AWS VPC CNI",
		Words: append([]string{"amazon-k8s-cni", "amazonaws.com"}, machineWords...),
		Provides: []state.Provision{
			stuck.Causes.Provide(causes...),
			node.Managers.Provide(spotReclaim, fargate),
			nodesOnDemand,
			platform.Services.Provide(eks),
			platform.Platforms.Provide(managedMachine),
		},
		Reads: cni.CauseReads().With(check.Inputs{Readings: []*check.Reading{podSettings.Reading}}),
	}
}
