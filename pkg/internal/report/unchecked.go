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

// ruleGaps returns what makes a report incomplete, the weightiest first, once for each cause, and with the rules that it holds up.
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
	// Only the first few may be shown, and nothing blinds as much as missing pods.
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
			gaps[i].Text = text.Some(rules[gap], 1) + " could not be checked: " + gap.Text
		}
	}
	return gaps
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
			folded[i].Text += " (nor on " + text.Count(others, "other node") + "; -o wide says why)"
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
				Text:   "what runs on nodes " + text.Some(names, shownCauses) + " was not checked",
				Remedy: "they are cut off or deleted, and -o wide says which",
			})
		}
	}
	return folded
}

// gapsOf returns all that was not checked, also what leaves a report complete.
func gapsOf(r *api.Report) []state.Gap {
	gaps := ruleGaps(r)
	if len(r.Uninspected) > 0 && r.Complete {
		gaps = append(gaps, state.Gap{Text: "what runs on " + text.Some(r.Uninspected, 5) + ": no answer from the kubelet"})
	}
	for _, notice := range r.Notices {
		gaps = append(gaps, state.Gap{Text: notice})
	}
	for _, limit := range uncheckedSystems(r) {
		gaps = append(gaps, state.Gap{Text: limit})
	}
	return gaps
}

// unchecked is gapsOf as prose.
func unchecked(r *api.Report) []string {
	var lines []string
	for _, gap := range gapsOf(r) {
		lines = append(lines, gap.String())
	}
	return lines
}

// uncheckedSystems has one line for the systems that share a limit.
func uncheckedSystems(r *api.Report) []string {
	names := map[string][]string{}
	for _, system := range r.Systems {
		if system.Unchecked != "" {
			names[system.Unchecked] = append(names[system.Unchecked], system.Name)
		}
	}
	var lines []string
	for _, limit := range slices.Sorted(maps.Keys(names)) {
		lines = append(lines, text.Some(names[limit], shownSystems)+": "+limit)
	}
	return lines
}

const shownSystems = 4

// systems names the network and storage systems that were seen, or returns "".
func systems(r *api.Report) string {
	names := map[check.Area][]string{}
	for _, system := range r.Systems {
		names[system.Area] = append(names[system.Area], system.Name)
	}
	var sentences []string
	if seen := names[check.Network]; len(seen) > 0 {
		sentences = append(sentences, "Network: "+text.Some(seen, shownSystems)+".")
	}
	if seen := names[check.Storage]; len(seen) > 0 {
		sentences = append(sentences, "Storage: "+text.Some(seen, shownSystems)+".")
	}
	return strings.Join(sentences, " ")
}
