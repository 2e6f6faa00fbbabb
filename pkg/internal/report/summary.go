package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

func title(r *api.Report) string {
	where := r.Cluster.Context
	if r.Namespace != "" {
		where += ", namespace " + r.Namespace
	}
	if r.Time != 0 {
		where += ", " + r.Time.String()
	}
	return where
}

func holderText(h check.Holder) string {
	return strings.Join(slices.DeleteFunc([]string{h.Node, h.Pod, h.UID, "(" + h.State + ")"}, func(s string) bool { return s == "" }), " ")
}

// marks are the few words that qualify a finding.
func marks(f *check.Finding) string {
	var words []string
	if f.Confidence == check.Suspected {
		words = append(words, "suspected")
	}
	if f.Baseline != "" {
		words = append(words, f.Baseline)
	}
	if len(words) == 0 {
		return ""
	}
	return " (" + strings.Join(words, ", ") + ")"
}

func safeLines(lines []string) string {
	safe := make([]string, len(lines))
	for i, line := range lines {
		safe[i] = text.Safe(line)
	}
	return strings.Join(safe, "\n")
}

// section is a titled list that follows the findings.
type section struct {
	Title string
	Lines []string
}

// appendices returns those that are not empty.
func appendices(r *api.Report) []section {
	names := func(findings []check.Finding) (lines []string) {
		for _, f := range findings {
			lines = append(lines, f.Rule+" "+f.Subject)
		}
		return lines
	}
	var ignored, pools, passedOver []string
	for _, file := range r.PassedOver {
		passedOver = append(passedOver, file.File+": "+file.Reason)
	}
	for _, hidden := range r.Suppressed {
		ignored = append(ignored, fmt.Sprintf("%s %s: %s", hidden.Rule, hidden.Subject, hidden.Reason))
	}
	for _, pool := range r.Pools {
		pools = append(pools, poolText(pool))
	}
	return slices.DeleteFunc([]section{
		{resolvedTitle, names(r.Resolved)}, {"In the baseline, and not checked now", names(r.Unchecked)},
		{"Ignored", ignored}, {poolsTitle, pools}, {nodeRangesTitle, nodeRangeLines(r, shownNodeRanges)},
		{"Skipped files", passedOver}, {notChecked, slices.Concat(unchecked(r), limits(r), howToAccept(r))},
	}, func(s section) bool { return len(s.Lines) == 0 })
}

const (
	notChecked    = "Not checked"
	resolvedTitle = "Resolved since the baseline"
)
