package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Ending is what a run knows of how it has left the cluster, beyond its plan.
type Ending struct {
	// Fenced means that it has fenced a node.
	Fenced bool
	// Unfinished means that a repair which an earlier run began is still not done.
	Unfinished bool
}

// WriteOutcome says what became of a plan that has been shown, and what is left to do.
func WriteOutcome(w io.Writer, plan *api.Plan, ending Ending, options Options) error {
	return whole(w, func(out *bytes.Buffer) error {
		t := terminal{out, options}
		t.heading("Result")
		for _, planned := range plan.Repairs {
			t.outcome("  ", planned)
		}
		t.recoveries(plan.Recoveries)
		if plan.Journal == "" {
			return nil
		}
		fmt.Fprintf(t, "\nJournal: %s\n", text.Safe(plan.Journal))
		if plan.Report != nil {
			t.prose("Now: ", t.Settings.WithFlags(narrowed(plan.Report, options.Catalog))+now(plan, ending))
			t.afterRepair(plan, ending)
		}
		return nil
	})
}

// now is never an all-clear while a workload is down, or a repair is half done.
func now(plan *api.Plan, ending Ending) string {
	down := slices.DeleteFunc(slices.Clone(plan.Recoveries), func(r api.Recovery) bool { return r.Running })
	var sentences []string
	if len(down) > 0 {
		sentences = append(sentences, text.CountWith(len(down), "pod", "is", "are")+" not running.")
	}
	if ending.Unfinished {
		sentences = append(sentences, "A repair that an earlier run began is not finished.")
	}
	if len(sentences) == 0 || plan.Report.Fails(check.Warning) {
		sentences = append(sentences, verdict(plan.Report))
	}
	return strings.Join(sentences, " ")
}

// narrowed keeps a clean result of a few rules from being read as an all-clear.
func narrowed(r *api.Report, catalog check.Catalog) string {
	leftOut := slices.ContainsFunc(catalog.Rules(), func(rule *check.Rule) bool {
		ran := slices.ContainsFunc(r.Coverage, func(c api.Coverage) bool { return c.Rule == rule.ID })
		return !ran && !rule.OptIn && rule.Judges(check.FromCluster)
	})
	if !leftOut || r.Fails(check.Warning) {
		return ""
	}
	return "Not all rules were run, so also run `kubectl safety scan`. "
}

func (t terminal) recoveries(recoveries []api.Recovery) {
	var running []string
	for _, r := range recoveries {
		if r.Running {
			running = append(running, r.Replacement.Key()+" on "+r.Node)
		}
	}
	if len(running) > 0 {
		t.heading("Running again")
		t.prose("  ", text.Some(running, 10))
	}
	if len(running) < len(recoveries) {
		t.heading("Not running")
	}
	for _, r := range recoveries {
		if !r.Running {
			t.prose("  - ", r.Pod.Key()+": "+r.Reason)
		}
		if r.Command != "" {
			t.command("      ", r.Command)
		}
	}
}

func (t terminal) afterRepair(plan *api.Plan, ending Ending) {
	left := slices.ContainsFunc(plan.Report.Findings, func(f check.Finding) bool { return f.Severity.AtLeast(check.Warning) })
	line := func(words ...string) check.CommandLine { return t.Settings.Safety(words...).Command }
	var steps []nextStep
	if left {
		steps = append(steps, nextStep{line("scan", "-o", "wide"), "To see the findings that remain, run:"})
	}
	if ending.Unfinished {
		steps = append(steps, nextStep{line("repair"), "To finish the repair that an earlier run began, run:"})
	}
	if ending.Fenced {
		steps = append(steps, nextStep{line("repair"), "After the node has rebooted, remove its out-of-service taint with:"})
	}
	t.nextSteps(steps)
}
