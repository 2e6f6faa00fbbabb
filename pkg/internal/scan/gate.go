package scan

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

// Gate turns a report into a verdict, which is also the exit code.
type Gate struct {
	// FailOn is the least severity that fails. An unknown one, such as "never", lets all findings pass.
	FailOn check.Severity
	// Excused are the rules that may be incomplete.
	Excused []*check.Rule
}

// Verdict fails on a finding before it complains of a gap.
func (g Gate) Verdict(r *api.Report) api.Verdict {
	if r.Fails(g.FailOn) {
		return api.Fail
	}
	for _, coverage := range r.Coverage {
		excused := slices.ContainsFunc(g.Excused, func(rule *check.Rule) bool { return rule.ID == coverage.Rule })
		if coverage.Status == check.Incomplete && !excused {
			return api.Incomplete
		}
	}
	return api.Pass
}

// InspectionVerdict also counts what the subject's tree lacks. That belongs to no rule, so any excuse covers it.
func (g Gate) InspectionVerdict(inspection *api.Inspection) api.Verdict {
	verdict := g.Verdict(&inspection.Report)
	if verdict == api.Pass && len(inspection.Gaps) > 0 && len(g.Excused) == 0 {
		return api.Incomplete
	}
	return verdict
}

// FleetVerdict lets no flag excuse a cluster that was not scanned at all.
func (g Gate) FleetVerdict(fleet *api.FleetReport) api.Verdict {
	worst := api.Pass
	if len(fleet.Failures) > 0 {
		worst = api.Incomplete
	}
	for _, report := range fleet.Reports {
		switch g.Verdict(report) {
		case api.Fail:
			return api.Fail
		case api.Incomplete:
			worst = api.Incomplete
		}
	}
	return worst
}
