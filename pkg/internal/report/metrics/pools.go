package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// mostRanges is how many pools, and how many nodes' ranges, get series for their capacity. Either may be as many as the nodes.
const mostRanges = 250

func (c Cluster) collectPools(out chan<- prometheus.Metric) {
	addresses := c.gauge("pool_addresses", "The number of IPs of a pool, by state. The state used includes leaked, and held (still allocated to a pod that has ended). The state free is absent if the pool's size is not known.", "pool", "state")
	for _, pool := range c.Report.Pools {
		for state, count := range map[string]int{"used": pool.Used, "leaked": pool.Leaked, "held": pool.Held} {
			addresses.WithLabelValues(text.Safe(pool.Pool), state).Add(float64(count))
		}
	}
	sizes := c.gauge("pool_size_addresses", "The number of IPs that a pool can allocate, free or not.", "pool")
	sized := slices.DeleteFunc(slices.Clone(c.Report.Pools), func(pool check.Usage) bool { return pool.Capacity == nil })
	for _, pool := range check.Fullest(sized, mostRanges) {
		addresses.WithLabelValues(text.Safe(pool.Pool), "free").Add(float64(pool.Free))
		sizes.WithLabelValues(text.Safe(pool.Pool)).Add(float64(pool.Size))
	}
	addresses.Collect(out)
	sizes.Collect(out)
	c.collectNodeRanges(out)

	omitted := c.gauge("capacity_omitted_ranges", "The number of pools and node IP ranges that have no capacity series, because only the fullest have one.", "kind")
	for kind, count := range map[string]int{"pool": len(sized), "node": len(c.Report.NodeRanges)} {
		if count > mostRanges {
			omitted.WithLabelValues(kind).Set(float64(count - mostRanges))
		}
	}
	omitted.Collect(out)
}

func (c Cluster) collectNodeRanges(out chan<- prometheus.Metric) {
	addresses := c.gauge("node_addresses", "The number of IPs in a node's pod IP range, by state.", "node", "family", "state")
	sizes := c.gauge("node_size_addresses", "The number of IPs that a node can allocate to its pods, free or not.", "node", "family")
	for _, r := range check.Fullest(c.Report.NodeRanges, mostRanges) {
		node, family := text.Safe(r.Node), string(r.Family)
		addresses.WithLabelValues(node, family, "used").Set(float64(r.Used))
		addresses.WithLabelValues(node, family, "free").Set(float64(r.Free))
		sizes.WithLabelValues(node, family).Set(float64(r.Size))
	}
	addresses.Collect(out)
	sizes.Collect(out)
}
