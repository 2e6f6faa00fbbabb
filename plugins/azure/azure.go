// Package azure finds NodeNetworkConfigs that outlived their node, and the
// Azure CNS daemons that they leave unable to hand out addresses.
package azure

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

// Plugin returns the azure rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "azure", Title: "Stale NodeNetworkConfigs, and a corrupt Azure CNS",
		Words: []string{"azure-cns", "cns-container", "azure.com", "static"},
		Rules: []*check.Rule{staleOwner, orphan, cnsCorrupt, cnsPredatesNode, configStuck, missing, ncMismatch, cnsUnfixed}, Trace: trace,
		Provides: []state.Provision{
			check.Systems.Provide(system), stuck.Causes.Provide(causes...), address.NodeSupplies.Provide(nodeSupplies),
			node.Records.Provide(hasConfig), node.Managers.Provide(spotEviction), platform.Services.Provide(aks),
		},
		Reads: check.Inputs{OnDemand: []*state.Kind{configs.Kind, state.Nodes.Kind}},
	}
}

var inputs = check.Inputs{Requires: configs.Kind, Lists: []*state.Kind{state.Nodes.Kind, state.Pods.Kind}}

// support is the advice for a node that no repair can fix. supportRemedy says the same as the remedy of a refusal.
const (
	supportRemedy = "cordon and drain the node, and then reimage or replace it, or contact Azure support; " +
		"never remove the finalizer of the NodeNetworkConfig, and never delete the state files of CNS while pods are running"
	support = "Cordon and drain the node, and then reimage or replace it, or contact Azure support. " +
		"Never remove the finalizer of the NodeNetworkConfig, and never delete the state files of CNS while pods are running."
)

func system(v *state.View) []check.System {
	if len(configs.All(v)) == 0 {
		return nil
	}
	return []check.System{{Area: check.Network, Name: "Azure CNI"}}
}

func hasConfig(v *state.View, node string) bool { return configs.Find(v, namespace, node) != nil }
