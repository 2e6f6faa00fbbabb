package scan

import (
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// compare marks each finding as new or existing, and accounts for the baseline's others.
func (r *Result) compare(baseline *Result) {
	earlier := slices.Concat(baseline.Findings, baseline.Unchecked)
	accepted := map[string]check.Severity{}
	for _, f := range earlier {
		accepted[f.ID] = f.Severity
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		f.Baseline = api.New
		// To have accepted a warning is not to have accepted what it has grown into.
		if accepted[f.ID].AtLeast(f.Severity) {
			f.Baseline = api.Existing
		}
	}
	for _, f := range earlier {
		f.Baseline = ""
		switch {
		case r.Saw(&f):
		case r.Namespace != "" && !r.involves(&f, r.Namespace):
		case r.Resolves(&f, baseline):
			r.Resolved = append(r.Resolved, f)
		default:
			r.Unchecked = append(r.Unchecked, f)
		}
	}
}

// Saw reports whether a rule made this finding, even if it is ignored, or another stands for it.
func (r *Result) Saw(f *check.Finding) bool { return r.seen[f.ID] }

// Resolves reports whether a finding of an earlier result is known to be gone: this
// scan lacks it, and could see all that the earlier one saw it by.
func (r *Result) Resolves(f *check.Finding, earlier *Result) bool {
	if r.Saw(f) || !r.ranRuleOf(f) || r.lacksEvidenceFor(f) {
		return false
	}
	if earlier.onlyCarried(f) {
		// The earlier scan did not see the finding either, so its blind spots excuse none of ours.
		return !r.seesLessOf(f, &api.Report{})
	}
	return !r.lostNodeOf(f, earlier) && !r.seesLessOf(f, earlier.Report)
}

func (r *Result) ranRuleOf(f *check.Finding) bool {
	coverage, selected := coverageOf(r.Report, f.Rule)
	return selected && coverage.Status != check.Skipped && r.judged[f.Origin]
}

// lacksEvidenceFor reports a finding that rests on the evidence of a node, which this scan was not given.
func (r *Result) lacksEvidenceFor(f *check.Finding) bool {
	node := f.Details[check.EvidenceOf]
	return node != "" && !slices.Contains(r.NodeEvidence, node)
}

// onlyCarried reports a finding that this result took over from its own baseline, and could not check.
func (r *Result) onlyCarried(f *check.Finding) bool {
	return slices.ContainsFunc(r.Unchecked, func(carried check.Finding) bool { return carried.ID == f.ID })
}

// seesLessOf reports a gap, an unreachable node or a notice that may hide the finding, and that the earlier scan did not have.
func (r *Result) seesLessOf(f *check.Finding, earlier *api.Report) bool {
	now, _ := coverageOf(r.Report, f.Rule)
	then, _ := coverageOf(earlier, f.Rule)
	for _, gap := range now.Causes {
		if mayHide(gap, f, then.Causes) {
			return true
		}
	}
	for _, node := range f.Nodes {
		if slices.Contains(r.Uninspected, node) && !slices.Contains(earlier.Uninspected, node) {
			return true
		}
	}
	for _, notice := range r.noticesOf[f.Rule] {
		if !slices.Contains(earlier.Notices, notice) {
			return true
		}
	}
	return false
}

func mayHide(gap state.Gap, f *check.Finding, earlierGaps []state.Gap) bool {
	switch {
	case gap.Node != "":
		return len(f.Nodes) == 0 || slices.Contains(f.Nodes, gap.Node)
	case gap.Cause == state.CauseForbidden, gap.Cause == state.CauseUnknownVersion:
		// These hide the same each time, so what was found in spite of one would be found again.
		return !slices.Contains(earlierGaps, gap)
	}
	return true
}

// unseenFor is how long a finding outlasts the Node of one of its holders.
const unseenFor = time.Hour

// lostNodeOf reports a holder whose Node has been deleted since the earlier result. That stops nothing on the machine.
func (r *Result) lostNodeOf(f *check.Finding, earlier *Result) bool {
	if r.Time.Sub(earlier.Time) >= unseenFor {
		return false
	}
	for _, holder := range f.Holders {
		if !r.nodeDeletedSince(earlier, holder.Node) {
			continue
		}
		// Deleting an unreachable node does end the lesser findings, which are about what it holds up.
		if f.Severity == check.Critical || earlier.kubeletAnswered[holder.Node] {
			return true
		}
	}
	return false
}

func (r *Result) nodeDeletedSince(earlier *Result, node string) bool {
	if _, exists := r.kubeletAnswered[node]; exists {
		return false
	}
	if earlier.kubeletAnswered == nil {
		// A saved report does not list its Nodes, so a holder's is taken to have existed.
		return node != "" && r.kubeletAnswered != nil
	}
	_, existed := earlier.kubeletAnswered[node]
	return existed
}

func coverageOf(report *api.Report, rule string) (api.Coverage, bool) {
	for _, coverage := range report.Coverage {
		if coverage.Rule == rule {
			return coverage, true
		}
	}
	return api.Coverage{}, false
}
