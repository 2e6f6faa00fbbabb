package cilium

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The IPAM modes in which a node's ranges are fixed. All others fetch more IPs on demand.
const (
	clusterPoolMode = "cluster-pool"
	kubernetesMode  = "kubernetes"
)

// The keys of cilium-config that say what the operator cuts the nodes' ranges from.
const (
	ipv4PoolKey, ipv4MaskKey = "cluster-pool-ipv4-cidr", "cluster-pool-ipv4-mask-size"
	ipv6PoolKey, ipv6MaskKey = "cluster-pool-ipv6-cidr", "cluster-pool-ipv6-mask-size"
)

func nodeSupplies(v *state.View) []address.NodeSupply {
	nodes := allocatingNodes(v)
	if len(nodes) == 0 {
		return nil
	}
	if c, _ := configBeside(v, agent.AnyPod(v)); c.ipam() != clusterPoolMode && c.ipam() != kubernetesMode {
		return nil
	}
	var all []address.NodeSupply
	for _, node := range nodes {
		// The agent allocates only from the first range of each family.
		seen := map[bool]bool{}
		for _, prefix := range address.ParsePrefixes(node.Spec.IPAM.PodCIDRs) {
			if isIPv4 := prefix.Addr().Is4(); !seen[isIPv4] {
				seen[isIPv4] = true
				all = append(all, address.NodeSupply{Node: node.Name, Ranges: []netip.Prefix{prefix}, Usable: address.Bitmap(prefix).Without(node.ownIPs())})
			}
		}
	}
	return all
}

// ownIPs are those that the agent takes for its router, its health endpoint and Ingress.
func (n *ciliumNode) ownIPs() address.Set {
	texts := []string{n.Spec.Health.IPv4, n.Spec.Health.IPv6, n.Spec.Ingress.IPv4, n.Spec.Ingress.IPv6}
	for _, entry := range n.Spec.Addresses {
		texts = append(texts, entry.IP)
	}
	var ips []netip.Addr
	for _, text := range texts {
		if ip, ok := address.Parse(text); ok {
			ips = append(ips, ip)
		}
	}
	return address.Only(ips...)
}

func clusterPools(v *state.View) []address.RangeSupply {
	nodes := allocatingNodes(v)
	if len(nodes) == 0 {
		return nil
	}
	c, _ := configBeside(v, agent.AnyPod(v))
	if c.ipam() != clusterPoolMode {
		return nil
	}
	for _, node := range nodes {
		if node.Status.IPAM.Operator.Error != "" {
			return nil // cilium.operator-error tells of a pool that has run out.
		}
	}
	return []address.RangeSupply{c.clusterPool(ipv4PoolKey, ipv4MaskKey, nodes), c.clusterPool(ipv6PoolKey, ipv6MaskKey, nodes)}
}

// clusterPool has the size 0 for a family that is not configured.
func (c config) clusterPool(poolKey, maskKey string, nodes []*ciliumNode) address.RangeSupply {
	supply := address.RangeSupply{
		Name: poolKey, Object: state.ConfigMaps.Ref(c.ConfigMap),
		Advice: "Add a range to " + poolKey + " in Cilium's configuration, and restart cilium-operator. Never change or remove an existing range.",
	}
	length, _ := strconv.Atoi(c.Data.Get(maskKey))
	ranges := address.ParsePrefixes(strings.Fields(strings.ReplaceAll(c.Data.Get(poolKey), ",", " ")))
	for _, whole := range ranges {
		supply.Size = min(supply.Size+address.Parts(whole, length), address.Vast)
	}
	supply.Free = supply.Size
	pool := address.Within(ranges...)
	for _, node := range nodes {
		for _, prefix := range address.ParsePrefixes(node.Spec.IPAM.PodCIDRs) {
			if pool.Contains(prefix.Addr()) {
				supply.Free = max(supply.Free-max(address.Parts(prefix, length), 1), 0)
			}
		}
	}
	return supply
}
