package check

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// LoadBaseline reads an earlier report, in JSON or YAML.
func LoadBaseline(path string, stdin io.Reader) (*Report, error) {
	document, err := input.Document(path, stdin)
	switch {
	case err != nil:
		return nil, err
	case document.Kind != reportKind:
		return nil, fmt.Errorf("%s is not a report or a snapshot; make one with `kubectl safety scan -o json`", path)
	case document.APIVersion != APIVersion:
		return nil, input.VersionError(path, document.APIVersion, APIVersion)
	}
	var baseline Report
	if err := document.Decode(&baseline); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &baseline, nil
}

// Compare marks each finding as new or existing, and accounts for the baseline's others.
func (r *Report) Compare(baseline *Report) {
	earlier := slices.Concat(baseline.Findings, baseline.Unchecked)
	known := map[string]Severity{}
	for _, f := range earlier {
		known[f.ID] = f.Severity
	}
	for i := range r.Findings {
		f := &r.Findings[i]
		// To have accepted a warning is not to have accepted what it has grown into.
		if f.Baseline = New; known[f.ID].AtLeast(f.Severity) {
			f.Baseline = Existing
		}
	}
	for _, f := range earlier {
		f.Baseline = ""
		switch {
		case r.seen[f.ID], r.Namespace != "" && !f.involves(r.Namespace):
		case r.Clears(&f, baseline):
			r.Resolved = append(r.Resolved, f)
		default:
			r.Unchecked = append(r.Unchecked, f)
		}
	}
}

// Saw reports whether a rule made this finding, even if it is ignored, or another stands for it.
func (r *Report) Saw(f *Finding) bool { return r.seen[f.ID] }

// Clears reports whether a finding of an earlier report is known to be gone: this
// scan lacks it, and could see all that the earlier one saw it by.
func (r *Report) Clears(f *Finding, earlier *Report) bool {
	if node := f.Details[EvidenceOf]; node != "" && !slices.Contains(r.NodeEvidence, node) {
		return false
	}
	now, ran := r.coverageOf(f.Rule)
	if !ran || now.Status == Skipped || r.seen[f.ID] || !r.judged[f.Origin] {
		return false
	}
	// What the earlier scan could not check itself, it only carried along.
	if slices.ContainsFunc(earlier.Unchecked, func(carried Finding) bool { return carried.ID == f.ID }) {
		earlier = &Report{}
	} else if r.lostSightOf(f, earlier) {
		return false
	}
	then, _ := earlier.coverageOf(f.Rule)
	hides := func(gap state.Gap) bool {
		if gap.Node != "" {
			return slices.Contains(f.Nodes, gap.Node) || len(f.Nodes) == 0
		}
		lasting := gap.Cause == state.CauseForbidden || gap.Cause == state.CauseUnknownVersion
		return !lasting || !slices.Contains(then.Causes, gap)
	}
	newlySilent := func(node string) bool {
		return slices.Contains(r.Uninspected, node) && !slices.Contains(earlier.Uninspected, node)
	}
	newNotice := func(notice string) bool { return !slices.Contains(earlier.Notices, notice) }
	return !slices.ContainsFunc(now.Causes, hides) && !slices.ContainsFunc(f.Nodes, newlySilent) && !slices.ContainsFunc(r.noticesOf[f.Rule], newNotice)
}

// unseenFor is how long a finding outlasts the Node of one of its holders.
const unseenFor = time.Hour

// lostSightOf reports a holder whose Node has been deleted since the earlier report. That stops nothing on the machine.
func (r *Report) lostSightOf(f *Finding, earlier *Report) bool {
	deleted := func(holder Holder) bool {
		answered, existed := earlier.answered[holder.Node]
		if earlier.answered == nil {
			existed = holder.Node != "" && r.answered != nil // A saved report does not list its Nodes.
		}
		_, exists := r.answered[holder.Node]
		// Deleting a silent node does end the lesser findings, which are about what it holds up.
		return existed && !exists && (answered || f.Severity == Critical)
	}
	return r.Time.Sub(earlier.Time) < unseenFor && slices.ContainsFunc(f.Holders, deleted)
}

func (r *Report) coverageOf(rule string) (Coverage, bool) {
	i := slices.IndexFunc(r.Coverage, func(coverage Coverage) bool { return coverage.Rule == rule })
	if i < 0 {
		return Coverage{}, false
	}
	return r.Coverage[i], true
}
