// Package metrics turns reports into Prometheus metrics. The number of series is bounded, however many findings there are.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Prefix starts the name of every metric.
const Prefix = "kubectl_safety_"

// Cluster is one cluster's result. Report is nil if it has not been scanned.
type Cluster struct {
	Label  string
	Report *api.Report
}

// ClusterLabel leaves the label out if its value is empty.
func ClusterLabel(value string) prometheus.Labels {
	if value == "" {
		return nil
	}
	return prometheus.Labels{"cluster": text.Safe(value)}
}

// Collector asks for the latest results at each collection.
type Collector func() []Cluster

// Describe describes nothing, because the labels depend on the results.
func (Collector) Describe(chan<- *prometheus.Desc) {}

// Collect is for a prometheus.Registry.
func (c Collector) Collect(out chan<- prometheus.Metric) {
	for _, cluster := range c() {
		cluster.collect(out)
	}
}

func (c Cluster) gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: Prefix + name, Help: help, ConstLabels: ClusterLabel(c.Label)}, labels)
}

func (c Cluster) collect(out chan<- prometheus.Metric) {
	single := func(name, help string, value int64) {
		metric := c.gauge(name, help)
		metric.WithLabelValues().Set(float64(value))
		metric.Collect(out)
	}
	r := c.Report
	var complete int64
	if r != nil && r.Complete {
		complete = 1
	}
	single("scan_complete", "1 if every rule could be checked.", complete)
	if r == nil {
		return
	}
	single("scan_timestamp_seconds", "When the cluster was read.", r.Time.Std().Unix())
	single("inspected_nodes", "Nodes whose kubelet listed its running pods.", int64(r.Examined["kubelets"]))
	single("uninspected_nodes", "Nodes whose kubelet did not answer.", int64(len(r.Uninspected)))
	single("ignored_findings", "Findings that the ignore file hides.", int64(len(r.Suppressed)))

	findings := c.gauge("findings", "Open findings. If a rule could not be checked, its series is absent rather than 0.", "rule", "severity")
	status := c.gauge("rule_status", "1 for the status that the rule had.", "rule", "status")
	for _, coverage := range r.Coverage {
		status.WithLabelValues(coverage.Rule, string(coverage.Status)).Set(1)
		if coverage.Status == check.Ran {
			for _, severity := range []check.Severity{check.Critical, check.Warning, check.Info} {
				findings.WithLabelValues(coverage.Rule, string(severity))
			}
		}
	}
	for _, f := range r.Findings {
		findings.WithLabelValues(f.Rule, string(f.Severity)).Inc()
	}
	findings.Collect(out)
	status.Collect(out)
	c.collectFindings(out)
	c.collectPools(out)
}
