package report

import (
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// verdict is the report in a few sentences.
func verdict(r *api.Report) string { return withVerdict(r, tally(r)) }

// withVerdict puts a gate's word first.
func withVerdict(r *api.Report, words string) string {
	if r.Verdict == "" || strings.HasPrefix(words, string(r.Verdict)) {
		return words
	}
	return string(r.Verdict) + ": " + words
}

// tally never calls a cluster clean that was not checked completely. Without findings, it starts with what was not checked.
func tally(r *api.Report) string {
	var sentences []string
	switch {
	case r.Complete && len(r.Findings) == 0:
		sentences = []string{stuckPods(r.Stuck), found(r) + caveat(r) + "."}
	case r.Complete:
		sentences = []string{found(r) + caveat(r) + ".", stuckPods(r.Stuck)}
	case len(r.Findings) == 0:
		sentences = []string{incomplete(r), stuckPods(r.Stuck)}
	default:
		sentences = []string{found(r) + ".", incomplete(r), stuckPods(r.Stuck)}
	}
	sentences = append(sentences, againstBaseline(r)...)
	return text.OneLine(strings.Join(append(sentences, notCounted(r)), " "))
}

// stuckPods is empty if there are none.
func stuckPods(pods []state.Ref) string {
	switch len(pods) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("Pod %s has been stuck for over 5 minutes; `inspect` says why.", pods[0].Key())
	}
	return fmt.Sprintf("%d pods, such as %s, have been stuck for over 5 minutes; `inspect` says why.", len(pods), pods[0].Key())
}

// incomplete names the most important thing that was not checked.
func incomplete(r *api.Report) string {
	gaps := foldNodes(ruleGaps(r))
	if len(gaps) == 0 {
		return string(api.Incomplete) + ": not everything could be read."
	}
	if len(gaps) > 1 {
		return fmt.Sprintf("%s: %s (1 of %d causes).", api.Incomplete, gaps[0].Text, len(gaps))
	}
	return fmt.Sprintf("%s: %s.", api.Incomplete, gaps[0].Text)
}

// clauses is a list that leaves out what there is none of.
type clauses []string

func (c *clauses) add(n int, words string) {
	if n > 0 {
		*c = append(*c, words)
	}
}

// count adds "2 pods", unless n is 0.
func (c *clauses) count(n int, noun string) { c.add(n, text.Count(n, noun)) }

// found is a sentence without its full stop.
func found(r *api.Report) string {
	counts := map[check.Severity]int{}
	for _, f := range r.Findings {
		counts[f.Severity]++
	}
	var parts clauses
	parts.count(counts[check.Critical], "critical problem")
	parts.count(counts[check.Warning], "warning")
	parts.count(counts[check.Info], "informational finding")
	switch {
	case len(parts) > 0:
		return "Found " + text.List(parts)
	case len(r.Stuck) > 0:
		return "Nothing else was found"
	}
	return "No problems found"
}

func againstBaseline(r *api.Report) []string {
	known := 0
	for _, f := range r.Findings {
		if f.Baseline == api.Existing {
			known++
		}
	}
	var sentences clauses
	sentences.add(known, text.CountWith(known, "finding", "is", "are")+" in the baseline.")
	sentences.add(len(r.Resolved), text.CountWith(len(r.Resolved), "earlier finding", "is", "are")+" resolved.")
	sentences.add(len(r.Unchecked), text.Count(len(r.Unchecked), "earlier finding")+" could not be checked.")
	return sentences
}

// notCounted is empty if the report has every finding.
func notCounted(r *api.Report) string {
	var parts clauses
	parts.add(r.Unrelated, text.Count(r.Unrelated, "existing finding")+" unrelated to the change")
	parts.add(r.Elsewhere, text.Count(r.Elsewhere, "finding")+" outside this namespace")
	parts.count(len(r.Suppressed), "ignored finding")
	if len(parts) == 0 {
		return ""
	}
	return "This report leaves out " + text.List(parts) + "."
}

// afterCaveat returns the report without what its verdict has quoted, so that it is shown once.
func afterCaveat(r *api.Report) *api.Report {
	rest := *r
	switch {
	case !r.Complete:
	case len(r.Notices) > 0 && caveat(r) == but+r.Notices[0]:
		rest.Notices = r.Notices[1:]
	case caveat(r) == but+unansweredKubelets(r):
		rest.Uninspected = nil
	}
	return &rest
}

const but = ", but "

// caveat is the clause that qualifies a complete report, or "".
func caveat(r *api.Report) string {
	switch {
	case r.Manifests != nil && r.Manifests.Unfollowed > 0:
		return but + text.Count(r.Manifests.Unfollowed, "unrendered object") + " could not be checked"
	case len(r.Notices) > 0:
		return but + r.Notices[0]
	case len(r.Uninspected) > 0:
		return but + unansweredKubelets(r)
	}
	return ""
}
