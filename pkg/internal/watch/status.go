package watch

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report/metrics"
)

// Status is what /metrics and /healthz serve.
type Status struct {
	cluster string
	opens   *prometheus.CounterVec

	mutex sync.Mutex
	// report has the open findings. It is nil until the first scan has ended.
	report    *api.Report
	connected bool
}

// NewStatus takes the value of the label "cluster", which may be empty.
func NewStatus(cluster string, rules []*check.Rule) *Status {
	s := &Status{cluster: cluster, opens: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: metrics.Prefix + "findings_opened_total", Help: "The number of findings that have opened, including those that ended between two scrapes.",
		ConstLabels: metrics.ClusterLabel(cluster),
	}, []string{"rule", "severity"})}
	// A counter that first appears at 1 shows no increase.
	for _, rule := range rules {
		for _, severity := range []check.Severity{check.Critical, check.Warning, check.Info} {
			s.opens.WithLabelValues(rule.ID, string(severity))
		}
	}
	return s
}

func (s *Status) opened(f *check.Finding) { s.opens.WithLabelValues(f.Rule, string(f.Severity)).Inc() }

func (s *Status) update(nominated *api.Report, open []check.Finding, connected bool) {
	report := *nominated
	report.Findings, report.Complete = open, report.Complete && connected
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// Rules that ran on a copy which is not kept current have not read the cluster.
	if !connected && s.report != nil {
		report.Time = s.report.Time
	}
	s.report, s.connected = &report, connected
}

// disconnected keeps the findings, and withdraws every claim that a rule finds nothing.
func (s *Status) disconnected() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.connected = false
	if s.report != nil {
		s.report = unchecked(s.report)
	}
}

// unchecked is a copy of a report in which no rule could be checked.
func unchecked(r *api.Report) *api.Report {
	report := *r
	report.Complete, report.Coverage = false, slices.Clone(report.Coverage)
	for i := range report.Coverage {
		report.Coverage[i].Status = check.Incomplete
	}
	return &report
}

func (s *Status) current() (*api.Report, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.report, s.connected
}

// clientLimit is how long a client may take to ask, to read the answer, or to ask again.
const clientLimit = 30 * time.Second

// Server serves /metrics and /healthz. It hangs up on slow and silent clients, which would otherwise use up our file descriptors.
func (s *Status) Server() *http.Server {
	return &http.Server{
		Handler:           s.handler(),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: clientLimit, WriteTimeout: clientLimit, IdleTimeout: clientLimit,
	}
}

// connectedGauge is there from the start, and only `watch` has it. So alerts can tell a blind watch from the pause between scheduled scans.
func (s *Status) connectedGauge() prometheus.GaugeFunc {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: metrics.Prefix + "watch_connected", Help: "1 while the cluster is being watched, which is when /healthz answers 200.",
		ConstLabels: metrics.ClusterLabel(s.cluster),
	}, func() float64 {
		if _, connected := s.current(); connected {
			return 1
		}
		return 0
	})
}

func (s *Status) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.connectedGauge())
	registry.MustRegister(s.opens, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), metrics.Collector(func() []metrics.Cluster {
		report, _ := s.current()
		return []metrics.Cluster{{Label: s.cluster, Report: report}}
	}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if _, connected := s.current(); connected {
			fmt.Fprintln(w, "ok")
		} else {
			http.Error(w, "the cluster is not being watched; the log says why", http.StatusServiceUnavailable)
		}
	})
	return mux
}
