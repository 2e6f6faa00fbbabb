// Package network finds address faults that any CNI can have.
package network

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// Plugin returns the network rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "network", Title: "An address has one holder, whatever the CNI",
		Rules: []*check.Rule{duplicateIP, cidrOverlap, exhausted}, Annotations: append(attach.Annotations(), kubeOVNRouterKey), Trace: trace,
		Provides: []state.Provision{address.Networks.Provide(networkOf), address.NodeRanges.Provide(podCIDRs), check.Systems.Provide(networkSystems)},
		Reads:    check.Inputs{OnDemand: []*state.Kind{state.Nodes.Kind, attach.Definitions.Kind}},
	}
}

var cidrOverlap = address.Overlap(check.Rule{
	ID: "network.cidr-overlap", Severity: check.Critical, Title: "Two nodes with overlapping pod CIDRs",
	Explanation: "Each node hands out addresses from its range without asking the other, and routes to that range can lead to either.",
	Silent:      "Adjacent ranges, a node's own two address families, and virtual nodes.",
	Advice:      "A pod CIDR cannot be changed. Drain the newer node, delete its Node, and let it register again.",

	Inputs: check.Inputs{Lists: []*state.Kind{state.Nodes.Kind}},
})

func podCIDRs(v *state.View) []address.Range {
	var ranges []address.Range
	for _, node := range state.Nodes.All(v) {
		for _, cidr := range append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...) {
			if prefix, err := netip.ParsePrefix(cidr); err == nil && !node.Virtual() {
				ranges = append(ranges, address.Range{Prefix: prefix.Masked(), Node: node.Name})
			}
		}
	}
	return slices.Compact(ranges)
}

var (
	// The words of host-local, Whereabouts and Calico, whose ranges are fixed.
	fixedRangeFull = regexp.MustCompile(`(?i)no IP addresses available in range set|Could not allocate IP in range|no more free (affine )?(IPs|blocks)|No IPs available in pools|range is full`)
	// Those of AWS, Azure and Cilium, which say the same while they fetch more.
	warmPoolEmpty = regexp.MustCompile(`(?i)failed to assign an IP address to container|not enough IPs available (for|of type)|no (more IPs|IPs currently) available|all pod CIDR ranges are exhausted`)
)

const refill = 2 * time.Minute

var exhausted = &check.Rule{
	ID: "network.exhausted", Severity: check.Warning, Title: "A pod that waits because there is no free address",
	Explanation: "The CNI plugin says that its range is used up. The range may be too small, or full of addresses that were never given back.",
	Silent:      "Events of pods that have since started or gone, other sandbox errors, and the first 2 minutes with a plugin that fetches addresses on demand.",
	Advice:      "Compare the range's size with the pods that use it. If they are far fewer, addresses have leaked; with host-local, look in /var/lib/cni/networks on the node.",

	TwoLooks: true, Inputs: check.Inputs{Lists: []*state.Kind{state.Pods.Kind}, OnDemand: []*state.Kind{state.Events.Kind}},
	Check: func(p *check.Pass) {
		for _, failure := range sandbox.Failures(p.View) {
			pod, message := failure.Pod, failure.Event.Message
			if fixedRangeFull.MatchString(message) || warmPoolEmpty.MatchString(message) && p.Now().Sub(pod.Created) > refill {
				p.Report(check.Finding{
					Subject: pod.Key(), Objects: []state.Ref{state.Pods.Ref(pod)}, Nodes: []string{pod.Spec.NodeName},
					Summary:  "It cannot start on " + pod.Spec.NodeName + ", because there is no free address.",
					Fold:     check.Fold{Subject: "node " + pod.Spec.NodeName, Summary: "pods cannot start there, because there is no free address."},
					Evidence: []string{fmt.Sprintf("At %s its kubelet said: %s", failure.Event.Last(), message)},
				})
			}
		}
	},
}
