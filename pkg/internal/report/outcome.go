package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// WriteOutcome says what became of a plan that has been shown, and what is left to do.
func WriteOutcome(w io.Writer, plan *api.Plan, fenced bool, options Options) error {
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
			t.prose("Now: ", now(plan)+narrowed(plan.Report, options.Catalog))
			t.afterRepair(plan, fenced)
		}
		return nil
	})
}

// now is never an all-clear while a workload is down.
func now(plan *api.Plan) string {
	down := slices.DeleteFunc(slices.Clone(plan.Recoveries), func(r api.Recovery) bool { return r.Running })
	switch {
	case len(down) == 0:
		return verdict(plan.Report)
	case len(plan.Report.Findings) == 0:
		return text.Count(len(down), "pod") + " not running."
	}
	return text.Count(len(down), "pod") + " not running. " + verdict(plan.Report)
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
	return " Not all rules were run; `kubectl safety scan` runs them."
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

func (t terminal) afterRepair(plan *api.Plan, fenced bool) {
	left := slices.ContainsFunc(plan.Report.Findings, func(f check.Finding) bool { return f.Severity.AtLeast(check.Warning) })
	if !left && !fenced {
		return
	}
	line := func(words ...string) check.CommandLine {
		return check.Shell(slices.Concat([]string{"kubectl", "safety"}, words, t.Connection)...)
	}
	t.heading("Next")
	if left {
		t.command("  ", line("scan", "-o", "wide")+"   # what is left, with advice")
	}
	if fenced {
		t.command("  ", line("repair")+"   # once the node has rebooted: removes the fence")
	}
}
