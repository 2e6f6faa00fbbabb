package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

const (
	// maxListed is how many findings of one cluster get series of their own.
	maxListed = 500
	// fairShare is how many findings of each group are listed before any group gets more.
	fairShare = 5
	// otherHarm stands for none. A Pushgateway keeps a metric's old series until a push has new ones, so every finding has a harm series.
	otherHarm = "other"
)

// group is the findings that one alert stands for, if they are left out.
type group struct {
	rule     string
	severity check.Severity
	harm     check.Harm
}

func groupOf(f *check.Finding) group { return group{rule: f.Rule, severity: f.Severity, harm: f.Harm} }

func harmLabel(harm check.Harm) string { return cmp.Or(string(harm), otherHarm) }

func (c Cluster) collectFindings(out chan<- prometheus.Metric) {
	info := c.gauge("finding_info", "1 for each open finding, up to a limit.", "id", "rule", "severity", "namespace", "object", "node")
	harm := c.gauge("finding_harm", "1 for each finding in finding_info, with a label that says what harm it does.", "id", "harm")
	omitted := c.gauge("findings_omitted", "Open findings that finding_info leaves out.", "rule", "severity", "harm")
	for i, f := range byPriority(c.Report.Findings) {
		leftOut := omitted.WithLabelValues(f.Rule, string(f.Severity), harmLabel(f.Harm))
		if i >= maxListed {
			leftOut.Inc()
			continue
		}
		object := mainObject(f)
		info.WithLabelValues(f.ID, f.Rule, string(f.Severity), labelValue(object.Namespace), objectLabel(object), nodeLabel(f.Nodes)).Set(1)
		harm.WithLabelValues(f.ID, harmLabel(f.Harm)).Set(1)
	}
	info.Collect(out)
	harm.Collect(out)
	omitted.Collect(out)
}

// queued is a finding, and how many of its group come before it.
type queued struct {
	*check.Finding
	place int
}

// byPriority orders findings for listing. After each group's fair share, the most harmful come first, and equal groups take turns.
// The order of the input does not matter, so that each scrape and each replica lists the same findings.
func byPriority(findings []check.Finding) []*check.Finding {
	queue := make([]queued, len(findings))
	for i := range findings {
		queue[i].Finding = &findings[i]
	}
	slices.SortFunc(queue, func(a, b queued) int { return cmp.Compare(a.ID, b.ID) })
	sizes := map[group]int{}
	for i, f := range queue {
		queue[i].place = sizes[groupOf(f.Finding)]
		sizes[groupOf(f.Finding)]++
	}
	slices.SortStableFunc(queue, func(a, b queued) int {
		return cmp.Or(
			trueFirst(a.place < fairShare, b.place < fairShare),
			trueFirst(a.Harm != "", b.Harm != ""),
			b.Severity.Compare(a.Severity),
			cmp.Compare(a.place, b.place),
		)
	})
	ordered := make([]*check.Finding, len(queue))
	for i, f := range queue {
		ordered[i] = f.Finding
	}
	return ordered
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}
