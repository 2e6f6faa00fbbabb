package check

import (
	"fmt"
	"io"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/input"
)

// LoadBaseline reads an earlier report, in JSON or YAML.
func LoadBaseline(path string, stdin io.Reader) (*Report, error) {
	document, err := input.Document(path, stdin)
	switch {
	case err != nil:
		return nil, err
	case document.Kind != reportKind:
		return nil, fmt.Errorf("%s is not a report; make one with `kubectl safety scan -o json`", path)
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
		case r.couldSee(&f):
			r.Resolved = append(r.Resolved, f)
		default:
			r.Unchecked = append(r.Unchecked, f)
		}
	}
}

func (r *Report) couldSee(f *Finding) bool {
	if node := f.Details[EvidenceOf]; node != "" && !slices.Contains(r.NodeEvidence, node) {
		return false
	}
	return r.thorough[f.Rule] && r.judged[f.Origin] &&
		!slices.ContainsFunc(f.Nodes, func(node string) bool { return slices.Contains(r.Uninspected, node) })
}
