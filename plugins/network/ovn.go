package network

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// OVN-Kubernetes keeps its records in annotations, and rebuilds its allocators from them.
const (
	ovnSubnetsKey  = "k8s.ovn.org/node-subnets"
	ovnNetworksKey = "k8s.ovn.org/pod-networks"
	ovnDefault     = "default"
)

func ovnSubnets(v *state.View) []address.Range {
	var ranges []address.Range
	for _, node := range state.Nodes.All(v) {
		var byNetwork map[string]json.RawMessage
		if json.Unmarshal([]byte(node.Annotations.Get(ovnSubnetsKey)), &byNetwork) != nil {
			continue
		}
		for network, value := range byNetwork {
			// A network has one subnet, or a list of them.
			subnets := make([]netip.Prefix, 1)
			if json.Unmarshal(value, &subnets[0]) != nil && json.Unmarshal(value, &subnets) != nil {
				continue
			}
			if network == ovnDefault {
				network = ""
			}
			for _, subnet := range subnets {
				ranges = append(ranges, address.Range{Prefix: subnet.Masked(), Node: node.Name, Network: network})
			}
		}
	}
	return slices.DeleteFunc(ranges, func(r address.Range) bool { return !r.Prefix.IsValid() })
}

// ovnSupplies leaves out a subnet's first two hosts, which are the gateway and the management port.
func ovnSupplies(v *state.View) []address.NodeSupply {
	var supplies []address.NodeSupply
	for _, r := range ovnSubnets(v) {
		if r.Network == "" {
			gateway := r.Prefix.Addr().Next()
			usable := address.Bitmap(r.Prefix).Without(address.Only(gateway, gateway.Next()))
			supplies = append(supplies, address.NodeSupply{Node: r.Node, Ranges: []netip.Prefix{r.Prefix}, Usable: usable})
		}
	}
	return supplies
}

// ovnUses returns a pod's addresses on OVN's other networks, where neither its status nor Multus shows them.
func ovnUses(pod *state.Pod) []address.Use {
	if !pod.Annotations.Has(ovnNetworksKey) || pod.Finished() {
		return nil
	}
	var byNetwork map[string]struct {
		Addresses []string `json:"ip_addresses"`
	}
	if json.Unmarshal([]byte(pod.Annotations.Get(ovnNetworksKey)), &byNetwork) != nil {
		return nil
	}
	var uses []address.Use
	for _, network := range slices.Sorted(maps.Keys(byNetwork)) {
		for _, text := range byNetwork[network].Addresses {
			ip, ok := address.Parse(text)
			if ok && network != ovnDefault && !address.Shows(pod, ip) {
				uses = append(uses, address.Use{IP: ip, Pod: pod, Interface: &address.Interface{Network: network}})
			}
		}
	}
	return uses
}

// isOVNs reports an attachment that OVN-Kubernetes has given its address.
func isOVNs(use address.Use) bool {
	return strings.Contains(use.Pod.Annotations.Get(ovnNetworksKey), strconv.Quote(use.Attachment()))
}

// allUses is address.Live, with what only OVN's annotation shows.
func allUses(v *state.View) address.Uses {
	var more []address.Use
	for pod := range state.Pods.Each(v) {
		more = append(more, ovnUses(pod)...)
	}
	return address.Live(v).With(more)
}
