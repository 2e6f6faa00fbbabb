package report

import (
	"bytes"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report/metrics"
)

func writePrometheus(out *bytes.Buffer, r *api.Report, options Options) error {
	return writeMetrics(out, []metrics.Cluster{{Label: options.ClusterLabel, Report: r}})
}

func writeFleetPrometheus(out *bytes.Buffer, fleet *api.FleetReport, _ Options) error {
	var clusters []metrics.Cluster
	for _, r := range fleet.Reports {
		clusters = append(clusters, metrics.Cluster{Label: r.Cluster.Context, Report: r})
	}
	for _, failure := range fleet.Failures {
		clusters = append(clusters, metrics.Cluster{Label: failure.Context})
	}
	return writeMetrics(out, clusters)
}

func writeMetrics(out *bytes.Buffer, clusters []metrics.Cluster) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.Collector(func() []metrics.Cluster { return clusters }))
	families, err := registry.Gather()
	for _, family := range families {
		_, failure := expfmt.MetricFamilyToText(out, family)
		err = errors.Join(err, failure)
	}
	return err
}
