package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// verdict is the report in one sentence.
func verdict(r *api.Report) string { return withVerdict(r, tally(r)) }

// withVerdict puts a gate's word first.
func withVerdict(r *api.Report, words string) string {
	if r.Verdict == "" || strings.HasPrefix(words, string(r.Verdict)) {
		return words
	}
	return string(r.Verdict) + ": " + words
}

// tally never calls a cluster clean that was not seen whole. Without findings, it starts with what was not checked.
func tally(r *api.Report) string {
	var sentence string
	switch {
	case r.Complete:
		sentence = counted(r) + caveat(r) + "."
	case len(r.Findings) == 0:
		sentence = incomplete(r)
		if len(r.Resolved) > 0 {
			sentence += fmt.Sprintf(" %d resolved.", len(r.Resolved))
		}
	default:
		sentence = counted(r) + ". " + incomplete(r)
	}
	switch {
	case len(r.Stuck) == 0:
	case r.Complete && len(r.Findings) == 0:
		sentence = stuckPods(r.Stuck) + " " + sentence
	default:
		sentence += " " + stuckPods(r.Stuck)
	}
	if left := notCounted(r); left != "" {
		sentence += " Not counted: " + left + "."
	}
	return sentence
}

func stuckPods(pods []state.Ref) string {
	if len(pods) == 1 {
		return fmt.Sprintf("Pod %s has waited for over 5 minutes; `inspect` says why.", pods[0].Key())
	}
	return fmt.Sprintf("%d pods, such as %s, have waited for over 5 minutes; `inspect` says why.", len(pods), pods[0].Key())
}

// incomplete names the weightiest thing that was not checked.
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

func counted(r *api.Report) string {
	counts := map[check.Severity]int{}
	known := 0
	for _, f := range r.Findings {
		counts[f.Severity]++
		if f.Baseline == api.Existing {
			known++
		}
	}
	var parts clauses
	parts.add(counts[check.Critical], fmt.Sprintf("%d critical", counts[check.Critical]))
	parts.add(counts[check.Warning], text.Count(counts[check.Warning], "warning"))
	parts.add(counts[check.Info], fmt.Sprintf("%d info", counts[check.Info]))
	if len(r.Findings) == 0 {
		parts = clauses{"No hazards found"}
	}
	if len(r.Findings) == 0 && len(r.Stuck) > 0 {
		parts = clauses{"Nothing else was found"}
	}
	parts.add(known, fmt.Sprintf("%d of them in the baseline", known))
	parts.add(len(r.Resolved), fmt.Sprintf("%d resolved", len(r.Resolved)))
	return strings.Join(parts, ", ")
}

func notCounted(r *api.Report) string {
	var parts clauses
	parts.add(r.Unrelated, text.Count(r.Unrelated, "existing finding")+" unrelated to the change")
	parts.add(r.Elsewhere, fmt.Sprintf("%d outside this namespace", r.Elsewhere))
	parts.add(len(r.Suppressed), fmt.Sprintf("%d ignored", len(r.Suppressed)))
	parts.add(len(r.Unchecked), fmt.Sprintf("%d of the baseline not checked", len(r.Unchecked)))
	return strings.Join(parts, ", ")
}

func caveat(r *api.Report) string {
	switch {
	case r.Manifests != nil && r.Manifests.Unfollowed > 0:
		return ", but " + text.Count(r.Manifests.Unfollowed, "unrendered object") + " could not be judged"
	case len(r.Notices) > 0:
		return ", but " + r.Notices[0]
	case len(r.Uninspected) > 0:
		return ", but " + text.Some(r.Uninspected, 2) + " could not be inspected"
	}
	return ""
}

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

// examined says what was looked at.
func examined(r *api.Report) string {
	var parts []string
	for _, kind := range [][2]string{
		{"pods", "pod"}, {"nodes", "node"}, {"kubelets", "kubelet"}, {"persistentvolumes", "volume"},
		{"ippools", "IP pool"}, {"nodenetworkconfigs", "NodeNetworkConfig"},
	} {
		if n := r.Examined[kind[0]]; n > 0 || kind[0] == "pods" && r.Manifests == nil && len(r.Examined) > 0 {
			parts = append(parts, text.Count(n, kind[1]))
		}
	}
	if n := len(r.NodeEvidence); n > 0 {
		parts = append(parts, "the evidence of "+text.Count(n, "node"))
	}
	statuses := map[check.Status]int{}
	for _, coverage := range r.Coverage {
		statuses[coverage.Status]++
	}
	sentence := text.Count(statuses[check.Ran], "rule") + " ran"
	if n := statuses[check.Incomplete]; n > 0 {
		sentence += fmt.Sprintf("; %d ran on what could be read", n)
	}
	if n := statuses[check.NotApplicable]; n > 0 {
		sentence += fmt.Sprintf("; %d did not apply", n)
	}
	if len(parts) > 0 {
		sentence = "Examined " + strings.Join(parts, ", ") + ". " + sentence
	}
	if n := len(r.PassedOver); n > 0 {
		sentence = fmt.Sprintf("Passed over %s. %s", text.Count(n, "file"), sentence)
	}
	if m := r.Manifests; m != nil {
		if m.PassedOver > 0 {
			sentence = fmt.Sprintf("Passed over %s with nothing to apply. %s", text.Count(m.PassedOver, "file"), sentence)
		}
		sentence = fmt.Sprintf("Read %s and judged %d. %s", text.Count(m.Read, "object"), m.Judged, sentence)
	}
	return strings.TrimSpace(sentence + ". " + systems(r))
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
		{"Ignored", ignored}, {"Pools", pools}, {nodeRangesTitle, nodeRangeLines(r)},
		{"Passed over", passedOver}, {notChecked, append(unchecked(r), howToAccept(r)...)},
	}, func(s section) bool { return len(s.Lines) == 0 })
}

const (
	notChecked    = "Not checked"
	resolvedTitle = "Resolved since the baseline"
)
