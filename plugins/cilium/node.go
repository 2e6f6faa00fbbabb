package cilium

import (
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var ciliumNodes = state.Define[ciliumNode](state.Kind{Group: "cilium.io", Version: "v2", Name: "CiliumNode", Resource: "ciliumnodes", Signs: signs})

// ciliumNode has the ranges from which its node's agent allocates.
type ciliumNode struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Addresses []struct {
			IP string `json:"ip,omitempty"`
		} `json:"addresses,omitempty"`
		Health  addressPair `json:"health,omitzero"`
		Ingress addressPair `json:"ingress,omitzero"`
		IPAM    struct {
			PodCIDRs []string `json:"podCIDRs,omitempty"`
			// Pool holds single addresses, in the modes that get them from a cloud.
			Pool  map[string]struct{} `json:"pool,omitempty"`
			Pools struct {
				Allocated []struct {
					CIDRs []string `json:"cidrs,omitempty"`
				} `json:"allocated,omitempty"`
			} `json:"pools,omitzero"`
		} `json:"ipam,omitzero"`
	} `json:"spec"`
	Status struct {
		IPAM struct {
			Operator struct {
				Error string `json:"error,omitempty"`
			} `json:"operator-status,omitzero"`
		} `json:"ipam,omitzero"`
	} `json:"status,omitzero"`
}

type addressPair struct {
	IPv4 string `json:"ipv4,omitempty"`
	IPv6 string `json:"ipv6,omitempty"`
}

// listNodes reads CiliumNodes only where Cilium runs, so that other clusters' files and roles need not have them.
func listNodes(v *state.View) []*ciliumNode {
	if !agent.Recognised(v) {
		return nil
	}
	return ciliumNodes.All(v)
}

// allocatingNodes is empty where Cilium is chained to another CNI plugin, which then gives pods their addresses.
func allocatingNodes(v *state.View) []*ciliumNode {
	nodes := listNodes(v)
	if len(nodes) == 0 {
		return nil
	}
	if c, _ := configBeside(v, agent.AnyPod(v)); c.chained() {
		return nil
	}
	return nodes
}

func nodeRanges(v *state.View) []address.Range {
	var ranges []address.Range
	for _, node := range allocatingNodes(v) {
		ipam := node.Spec.IPAM
		if node.Terminating() || len(ipam.Pool) > 0 {
			continue
		}
		cidrs := slices.Clone(ipam.PodCIDRs)
		for _, pool := range ipam.Pools.Allocated {
			cidrs = append(cidrs, pool.CIDRs...)
		}
		for _, prefix := range address.ParsePrefixes(cidrs) {
			ranges = append(ranges, address.Range{Prefix: prefix, Node: node.Name})
		}
	}
	return ranges
}

var operatorError = &check.Rule{
	ID: "cilium.operator-error", Severity: check.Warning, Title: "A node to which Cilium's operator cannot assign a pod range",
	Explanation: "The cluster's pool is full, or another node has the same range. The operator only records the error in the CiliumNode, and pods on the node get no IP, or a duplicate IP.",
	Silent:      "The rule does not report a CiliumNode that is less than 5 minutes old.",
	Advice:      "If the pool is full, add a range to it. Never change an existing range. Do not delete the CiliumNode of a node that has pods, because its range can be assigned to another node immediately.",

	TwoLooks: true, Inputs: check.Inputs{Lists: []*state.Kind{state.Pods.Kind}, OnDemand: []*state.Kind{ciliumNodes.Kind}},
	Check: func(p *check.Pass) {
		nodes := listNodes(p.View)
		// Only all pods can show that no agent runs.
		if len(nodes) == 0 && state.Pods.Whole(p.View) {
			p.NotApplicable("no CiliumNode was found")
		}
		for _, node := range nodes {
			if message := node.Status.IPAM.Operator.Error; message != "" && p.Now().Sub(node.Created) > 5*time.Minute {
				p.Report(check.Finding{
					Subject: node.Name, Objects: []state.Ref{ciliumNodes.Ref(node)}, Nodes: []string{node.Name},
					Summary:  "Cilium's operator cannot assign a pod range to node " + node.Name + ": " + message,
					Fold:     check.Fold{Subject: "cilium-operator", Summary: "nodes cannot be assigned a pod range."},
					Evidence: []string{"The node's CiliumNode has this error in status.ipam.operator-status.error."},
				})
			}
		}
	},
}
