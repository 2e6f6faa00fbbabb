package metrics

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

// capacitySeries returns the value of each series, by its name and the values of its labels.
func capacitySeries(t *testing.T, r *api.Report) map[string]float64 {
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector(func() []Cluster { return []Cluster{{Report: r}} }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			words := []string{strings.TrimPrefix(family.GetName(), Prefix)}
			for _, label := range metric.GetLabel() {
				words = append(words, label.GetValue())
			}
			series[strings.Join(words, " ")] = metric.GetGauge().GetValue()
		}
	}
	return series
}

func TestAnUnknownSizeHasNoSeries(t *testing.T) {
	got := capacitySeries(t, &api.Report{Pools: []check.Usage{{Pool: "unknown", Used: 3}, {Pool: "full", Used: 6, Capacity: &check.Capacity{Size: 6}}}})
	if _, has := got["pool_addresses unknown free"]; has || got["pool_addresses unknown used"] != 3 {
		t.Errorf("want only what is known: %v", got)
	}
	if free, has := got["pool_addresses full free"]; !has || free != 0 || got["pool_size_addresses full"] != 6 {
		t.Errorf("want 0 of 6 free: %v", got)
	}
}

func TestOnlyTheFullestNodesHaveSeries(t *testing.T) {
	r := &api.Report{}
	for i := range 5000 {
		r.NodeRanges = append(r.NodeRanges, check.NodeUsage{Node: fmt.Sprint("node-", i), Family: check.IPv4, Capacity: check.Capacity{Size: 253, Free: 200}})
	}
	r.NodeRanges[4999].Free = 1
	got := capacitySeries(t, r)
	if len(got) > 3*mostRanges+20 || got["node_addresses IPv4 node-4999 free"] != 1 || got["capacity_omitted_ranges node"] != 5000-mostRanges {
		t.Errorf("got %d series: %v", len(got), got)
	}
}
