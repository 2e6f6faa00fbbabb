package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

func (c Cluster) collectPools(out chan<- prometheus.Metric) {
	addresses := c.gauge("pool_addresses", "Allocations of a pool. Used includes leaked and held.", "pool", "state")
	for _, pool := range c.Report.Pools {
		for state, count := range map[string]int{"used": pool.Used, "leaked": pool.Leaked, "held": pool.Held} {
			addresses.WithLabelValues(text.Safe(pool.Pool), state).Add(float64(count))
		}
	}
	addresses.Collect(out)
}
