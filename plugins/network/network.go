// Package network finds address faults that any CNI can have.
package network

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

// Plugin returns the network rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "network", Title: "An address has one holder, whatever the CNI",
		Words: []string{
			"ovn.org", "ovnkube-node", "ovn-cluster", "kube-ovn", "kube-ovn-cni", "kube-router", "antrea",
			"antrea-agent", "aws-node", "aws-cni", "anetd", "netd", "kindnet", "weave-net",
			"spiderpool-agent", "azure-ip-masq-agent", "primary",
		},
		Rules:       []*check.Rule{duplicateIP, cidrOverlap, outsideRange, exhausted, sandboxFailing},
		Annotations: append(attach.Annotations(), antreaPoolsKey, kubeOVNRouterKey, ovnSubnetsKey, ovnNetworksKey), Trace: trace,
		Provides: []state.Provision{
			address.Networks.Provide(networkOf),
			address.NodeRanges.Provide(podCIDRs, ovnSubnets), address.IgnoresPodCIDR.Provide(hasOwnRanges), check.Systems.Provide(networkSystems),
		},
		Reads: check.Inputs{OnDemand: []*state.Kind{state.Nodes.Kind, state.Pods.Kind, attach.Definitions.Kind}},
	}
}
