// Package network finds IP problems that any CNI plugin can have, and knows the errors of those that have no package of their own.
package network

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the network rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "network", Title: "Duplicate IPs, IP exhaustion and failing pod networks",
		Words: append(attach.LinkWords(),
			"ovn.org", "ovnkube-node", "ovn-cluster", "kube-ovn", "kube-ovn-cni", "kube-router", "antrea",
			"antrea-agent", "aws-node", "aws-cni", "anetd", "netd", "kindnet", "weave-net",
			"spiderpool-agent", "azure-ip-masq-agent", "primary",
		),
		Rules:       []*check.Rule{duplicateIP, cidrOverlap, coversNodes, outsideRange, lowCapacity, exhausted, sandboxFailing},
		Annotations: append(attach.Annotations(), antreaPoolsKey, kubeOVNRouterKey, ovnSubnetsKey, ovnNetworksKey), Trace: trace,
		Provides: []state.Provision{
			address.Networks.Provide(networkOf),
			address.NodeRanges.Provide(podCIDRs, ovnSubnets), address.IgnoresPodCIDR.Provide(hasOwnRanges), check.Systems.Provide(networkSystems),
			address.NodeSupplies.Provide(ovnSupplies),
			stuck.Daemons.Provide(cni.DaemonOf),
			stuck.Causes.Provide(slices.Concat(referenceCauses, apiCauses, flannelCauses, weaveCauses, kubeOVNCauses, ovnCauses, daemonCauses, nodeCauses)...),
		},
		Reads: check.Inputs{OnDemand: []*state.Kind{state.Nodes.Kind, state.Pods.Kind, attach.Definitions.Kind}}.With(cni.CauseReads()),
	}
}
