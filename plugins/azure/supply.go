package azure

import (
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// nodeSupplies returns the ranges of overlay mode. In the other modes a node's IPs come from a subnet whose use the cluster does not show.
func nodeSupplies(v *state.View) []address.NodeSupply {
	var all []address.NodeSupply
	for c := range configs.Each(v) {
		node := state.Nodes.Find(v, "", c.Name)
		if !c.serves(node) || !c.isOverlay() {
			continue
		}
		for _, prefix := range c.ranges() {
			usable := address.Within(prefix)
			if node.Windows() {
				usable = usable.Without(address.Only(prefix.Addr(), prefix.Addr().Next(), address.Last(prefix)))
			}
			all = append(all, address.NodeSupply{Node: node.Name, Ranges: []netip.Prefix{prefix}, Usable: usable})
		}
	}
	return all
}

func (c *config) isOverlay() bool {
	for _, nc := range c.Status.Containers {
		if !nc.static() || nc.Type != "overlay" {
			return false
		}
	}
	return true
}
