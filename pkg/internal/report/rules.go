package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// WriteRules lists rules, one to a row.
func WriteRules(w io.Writer, rules []*check.Rule, options Options) error {
	return whole(w, func(out *bytes.Buffer) error {
		t := terminal{out, options}
		longest := 0
		for _, rule := range rules {
			longest = max(longest, len(rule.ID))
		}
		var rows [][]string
		for _, rule := range rules {
			rows = append(rows, []string{rule.ID, t.severity(rule.Severity), strings.Join(text.Wrap(rule.Title, width-longest-len("  critical  ")), "\n")})
		}
		return t.table([]string{"RULE", "SEVERITY", "FINDS"}, rows)
	})
}

// WriteRule explains one rule.
func WriteRule(w io.Writer, rule *check.Rule, options Options) error {
	return whole(w, func(out *bytes.Buffer) error {
		t := terminal{out, options}
		fmt.Fprintf(t, "%s  %s\n", t.paint(rule.ID, color.Bold), t.severity(rule.Severity))
		t.prose("", rule.Title+".")
		for _, section := range sections(rule) {
			t.heading(section[0])
			t.prose("  ", section[1])
		}
		return nil
	})
}

// WriteReference writes the rule reference of the manual, in Markdown.
func WriteReference(w io.Writer, catalog check.Catalog) error {
	return whole(w, func(out *bytes.Buffer) error {
		fmt.Fprint(out, "# Rules\n\n<!-- Generated from the rules by `make docs`. -->\n\n",
			"`kubectl safety explain RULE` prints the same text. Evidence can raise or lower a finding's severity.\n")
		for _, plugin := range catalog {
			fmt.Fprintf(out, "\n## %s\n\n%s\n", plugin.Name, plugin.Title)
			for _, rule := range plugin.Rules {
				fmt.Fprintf(out, "\n### %s\n\n%s (%s).\n\n", rule.ID, rule.Title, rule.Severity)
				for _, section := range sections(rule) {
					fmt.Fprintf(out, "- **%s:** %s\n", section[0], section[1])
				}
			}
		}
		return nil
	})
}

func sections(rule *check.Rule) [][2]string {
	all := [][2]string{{"The problem", rule.Explanation}, {"Not reported", rule.Silent}, {"What to do", rule.Advice}}
	if rule.Repair != "" {
		all = append(all, [2]string{"Repair", rule.Repair})
	}
	var when []string
	for _, place := range []struct {
		origin check.Origin
		words  string
	}{{check.FromCluster, "`scan`"}, {check.FromManifest, "`preflight -f`"}, {check.FromDrain, "`preflight --drain`"}} {
		if rule.Judges(place.origin) {
			when = append(when, place.words)
		}
	}
	runs := "The rule runs in " + text.List(when)
	if slices.Contains(rule.Inputs.Verbs, state.ForceDeletes) {
		runs = "The rule runs in `watch`"
	}
	if rule.ID == stuck.InspectRule {
		runs = "The rule runs in `inspect`"
	}
	if rule.OptIn {
		runs += ", only when named in `--rules`"
	}
	if rule.TwoLooks {
		runs += ". A finding must show in two checks, `--settle` apart"
	}
	if rule.NotInGate {
		runs += ". A finding does not fail a change in `preflight`, because the change may be the fix"
	}
	return append(all, [2]string{"When it runs", runs + "."})
}
