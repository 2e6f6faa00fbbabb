package scan

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Result is a report, with what it takes to narrow it, to compare it with another, and to plan from it.
// One that was read from a file has only the report.
type Result struct {
	*api.Report
	// First is the state of the first check. Latest is that of the second, or the first again.
	First, Latest *state.State

	schema *state.Schema
	rules  map[string]*check.Rule
	// replaced holds the findings for which another is shown.
	replaced []check.Finding
	// unraised holds, as their rules reported them, the shown findings that have taken a symptom's severity or harm.
	unraised map[string]check.Finding
	// seen holds the ID of every finding, also of those that are not shown.
	seen map[string]bool
	// noticesOf holds the notices of each rule.
	noticesOf map[string][]string
	// withoutGaps holds the coverage that each rule has if all its gaps are excused.
	withoutGaps map[string]api.Coverage
	// judged is what was looked at.
	judged map[check.Origin]bool
	nodes  nodeSurvey
}

func (r *Runner) result(first, latest *state.State, runs []*RuleRun) *Result {
	result := &Result{
		Report: &api.Report{
			APIVersion: api.Version, Kind: api.ReportKind, Cluster: r.Source.Cluster(), Time: latest.Now,
			Coverage: []api.Coverage{}, Examined: examined(first), Uninspected: uninspected(first),
			PassedOver: r.Files.PassedOver,
		},
		First: first, Latest: latest, schema: r.Schema,
		rules: map[string]*check.Rule{}, seen: map[string]bool{}, noticesOf: map[string][]string{},
		withoutGaps: map[string]api.Coverage{},
		judged: map[check.Origin]bool{
			check.FromCluster:  !r.Settings.Offline(),
			check.FromManifest: r.Settings.Change != nil,
			check.FromDrain:    len(r.Settings.Draining()) > 0,
		},
	}
	count := 0
	for _, run := range runs {
		count += len(run.Findings)
	}
	findings := make([]check.Finding, 0, count)
	for _, run := range runs {
		for _, f := range run.Findings {
			result.seen[f.ID] = true
			r.cite(&f, first)
			findings = append(findings, f)
		}
		run.Findings = nil // Findings are large, so only one copy is kept.
		result.account(run)
	}
	result.Stuck = withoutAFinding(result.Stuck, findings)
	result.merge(findings)

	result.Notices = append(result.Notices, r.Files.Notices...)
	for _, proof := range evidence.All(first.View()) {
		result.NodeEvidence = append(result.NodeEvidence, proof.Name)
	}
	return result
}

// account adds what a rule says besides its findings.
func (r *Result) account(run *RuleRun) {
	coverage := api.Coverage{Rule: run.Rule.ID, Status: run.Status, Reason: run.Reason, Gaps: []string{}}
	gaps, tooNew := SplitGaps(run.View)
	if len(tooNew) > 0 {
		coverage.Status, coverage.Reason = check.Skipped, tooNew[0]
	}
	r.withoutGaps[run.Rule.ID] = coverage
	coverage = withGaps(coverage, gaps)
	notices := append(run.View.Notices(), tooNew...)
	r.rules[run.Rule.ID] = run.Rule
	r.noticesOf[run.Rule.ID] = notices
	r.Coverage = append(r.Coverage, coverage)
	r.Notices = append(r.Notices, notices...)
	r.Pools = append(r.Pools, run.Usage...)
	r.NodeRanges = append(r.NodeRanges, run.NodeUsage...)
	r.Stuck = append(r.Stuck, run.Stuck...)
}

// withoutAFinding drops the pods that a warning already tells of.
func withoutAFinding(pods []state.Ref, findings []check.Finding) []state.Ref {
	if len(pods) == 0 {
		return nil
	}
	named := map[state.Ref]bool{}
	for i := range findings {
		for _, object := range findings[i].Objects {
			named[object] = named[object] || findings[i].Severity.AtLeast(check.Warning)
		}
	}
	return slices.DeleteFunc(pods, func(pod state.Ref) bool { return named[pod] })
}

// SplitGaps sets apart the reads that are newer than a snapshot. No one could have recorded those, so they are notices.
func SplitGaps(v *state.View) (gaps []state.Gap, tooNew []string) {
	for _, gap := range v.Incomplete() {
		if gap.Cause == state.CauseOlderSnapshot {
			tooNew = append(tooNew, gap.Text)
		} else {
			gaps = append(gaps, gap)
		}
	}
	return gaps, tooNew
}

// Detached returns a copy that keeps none of the cluster's records in memory. No repair can be planned from it.
func (r *Result) Detached() *Result {
	report := *r.Report
	report.Findings = slices.Clone(r.Findings)
	for i := range report.Findings {
		report.Findings[i].Plan = nil
	}
	report.Suppressed = slices.Clone(r.Suppressed)
	for i := range report.Suppressed {
		report.Suppressed[i].Plan = nil
	}
	return &Result{Report: &report, seen: r.seen, noticesOf: r.noticesOf, judged: r.judged, nodes: r.nodes}
}

// cite names the files that a finding's objects were read from.
func (r *Runner) cite(f *check.Finding, s *state.State) {
	for _, ref := range f.Objects {
		kind := r.Schema.Kind(ref.APIVersion, ref.Kind)
		object := s.Find(kind, ref.Namespace, ref.Name)
		if r.Uncited || object == nil || object.Metadata().Source() == nil || object.Metadata().UID.String() != ref.UID {
			continue
		}
		source := object.Metadata().Source()
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s was read from %s.", ref, source))
		if f.Location == nil {
			f.Location = source
		}
	}
}
