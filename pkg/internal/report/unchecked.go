package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// ruleGaps returns what makes a report incomplete, the most important first, once for each cause, and with the rules that it blocks.
func ruleGaps(r *api.Report) []state.Gap {
	rules, firstResource := map[state.Gap][]string{}, map[string]string{}
	for _, coverage := range r.Coverage {
		for _, gap := range coverage.Causes {
			// One broken file may hold up many kinds, and is one cause.
			if resource, seen := firstResource[gap.String()]; seen {
				gap.Resource = resource
			}
			if firstResource[gap.String()] = gap.Resource; !slices.Contains(rules[gap], coverage.Rule) {
				rules[gap] = append(rules[gap], coverage.Rule)
			}
		}
	}
	// Only the first few may be shown, and no gap hides as much as missing pods.
	weight := func(gap state.Gap) int {
		if gap.Resource == state.Pods.Resource {
			return len(rules[gap]) + len(r.Coverage)
		}
		return len(rules[gap])
	}
	gaps := slices.SortedFunc(maps.Keys(rules), func(a, b state.Gap) int { return cmp.Or(weight(b)-weight(a), cmp.Compare(a.String(), b.String())) })
	for i, gap := range gaps {
		holdsUpAll := len(rules[gap]) > 1 && len(rules[gap]) == len(r.Coverage)
		if !namesWhatItHides(gap) && !holdsUpAll {
			gaps[i].Text = someRules(rules[gap]) + " could not be checked: " + gap.Text
		}
	}
	return gaps
}

func someRules(ids []string) string {
	if len(ids) == 1 {
		return "rule " + ids[0]
	}
	return "rules " + text.Some(ids, 1)
}

func namesWhatItHides(gap state.Gap) bool {
	return gap.OfKubelets() || gap.HidesANode()
}

// foldNodes makes one gap of several nodes with one cause, so that an outage fits one screen.
func foldNodes(gaps []state.Gap) []state.Gap { return foldRefusingNodes(foldUnseenNodes(gaps)) }

func foldRefusingNodes(gaps []state.Gap) []state.Gap {
	counts := map[state.Cause]int{}
	folded := slices.DeleteFunc(slices.Clone(gaps), func(gap state.Gap) bool {
		if gap.Cause.AtTheNode() {
			counts[gap.Cause]++
		}
		return counts[gap.Cause] > 1
	})
	for i, gap := range folded {
		if others := counts[gap.Cause] - 1; others > 0 {
			folded[i].Text += " (" + text.Count(others, "other node") + " had the same problem; see -o wide)"
		}
	}
	return folded
}

func foldUnseenNodes(gaps []state.Gap) []state.Gap {
	var names []string
	for _, gap := range gaps {
		if gap.Cause == state.CauseNodeUnseen {
			names = append(names, gap.Node)
		}
	}
	if len(names) < 2 {
		return gaps
	}
	var folded []state.Gap
	for _, gap := range gaps {
		switch {
		case gap.Cause != state.CauseNodeUnseen:
			folded = append(folded, gap)
		case gap.Node == names[0]:
			folded = append(folded, state.Gap{
				Text:   "the pods that run on nodes " + text.Some(names, shownCauses) + " were not checked",
				Remedy: "these nodes are unreachable or deleted, and -o wide says which",
			})
		}
	}
	return folded
}

func unansweredKubelets(r *api.Report) string {
	return "the pods that run on " + text.Some(r.Uninspected, shownCauses) + " were not checked, because the kubelet did not answer"
}

// gapsOf returns what was not checked and can be, also what leaves a report complete.
func gapsOf(r *api.Report) []state.Gap {
	gaps := ruleGaps(r)
	if len(r.Uninspected) > 0 && r.Complete {
		gaps = append(gaps, state.Gap{Text: unansweredKubelets(r)})
	}
	for _, notice := range r.Notices {
		gaps = append(gaps, state.Gap{Text: notice})
	}
	for _, system := range r.Systems {
		if gap := (state.Gap{Text: system.Unchecked, Remedy: system.Remedy}); system.Remedy != "" && !slices.Contains(gaps, gap) {
			gaps = append(gaps, gap)
		}
	}
	return gaps
}

// limits returns, each once, what was not checked and the user can do nothing about.
func limits(r *api.Report) []string {
	var lines []string
	for _, system := range r.Systems {
		if system.Unchecked != "" && system.Remedy == "" && !slices.Contains(lines, system.Unchecked) {
			lines = append(lines, system.Unchecked)
		}
	}
	return lines
}

const addToFiles = "To save what is missing, run:"

// explainGap leaves out the gap's command.
func explainGap(gap state.Gap) string {
	return strings.TrimSpace(text.Sentence(gap.Text) + " " + text.Sentence(gap.Remedy))
}

// unchecked is gapsOf as sentences.
func unchecked(r *api.Report) []string {
	var lines []string
	for _, gap := range gapsOf(r) {
		line := explainGap(gap)
		if gap.Command != "" {
			line += " " + addToFiles + " " + gap.Command
		}
		lines = append(lines, line)
	}
	return lines
}

// unchecked writes the section "Not checked". Only the wide form has every gap, and the limits.
func (t terminal) unchecked(r *api.Report, wide bool) {
	gaps, last := gapsOf(r), limits(r)
	if !wide {
		gaps, last = foldNodes(gaps), nil
		if more := len(gaps) - shownCauses; more > 0 {
			gaps, last = gaps[:shownCauses], []string{moreInWide(more)}
		}
	}
	if len(gaps)+len(last) > 0 {
		t.heading(notChecked)
	}
	for _, gap := range gaps {
		sentences := t.Settings.WithFlags(explainGap(gap))
		if gap.Command == "" {
			t.prose("  - ", sentences)
		} else {
			t.prose("  - ", sentences+" "+addToFiles)
			t.command("      ", check.CommandLine(gap.Command))
		}
	}
	for _, line := range last {
		t.prose("  - ", line)
	}
}
