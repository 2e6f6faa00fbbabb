package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/fatih/color"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// These limits keep the default table to about one screen.
const (
	shortID      = 8
	findingWidth = width - len("critical  ") - shortID - len("  ")
	rowsPerRule  = 3
	detailedRows = 8
	shownHolders = 3
	shownCauses  = 5
)

func writeTable(out *bytes.Buffer, r *api.Report, options Options) error {
	t := terminal{out, options}
	t.headline(r)
	rows := fold(r.Findings)
	if len(rows) > 0 {
		if err := t.findingTable(rows); err != nil {
			return err
		}
	}
	advised := rowsToAdvise(rows)
	t.whatToDo(advised)
	t.resolved(r)
	troubled := slices.DeleteFunc(slices.Clone(r.Pools), func(pool check.Usage) bool { return pool.Leaked+pool.Held+pool.Waiting == 0 })
	t.pools(troubled[:min(len(troubled), rowsPerRule)])
	t.unchecked(r, shownCauses)
	t.next(r, t.offerWide(rows, advised)...)
	return nil
}

func (t terminal) findingTable(rows []row) error {
	fmt.Fprintln(t)
	return t.table([]string{"SEVERITY", "ID", "FINDING"}, t.rows(rows, detailedRows))
}

func (t terminal) headline(r *api.Report) {
	if r.Verdict == "" && r.Complete && len(r.Notices) == 0 {
		fmt.Fprintln(t, t.paint(text.Safe(title(r)), color.Bold))
		t.prose("", verdict(r))
	} else {
		// The first line is the one that is read, so a verdict or a caveat goes there.
		t.prose("", verdict(r))
		fmt.Fprintln(t, text.Safe(title(r)))
	}
	t.prose("", examined(r))
}

// rows gives the first few a summary and their holders.
func (t terminal) rows(rows []row, detailed int) [][]string {
	var cells [][]string
	for len(rows) > 0 {
		alike := 1
		for alike < len(rows) && rows[alike].Rule == rows[0].Rule && rows[alike].Severity == rows[0].Severity {
			alike++
		}
		shown := alike
		if alike > rowsPerRule {
			shown = rowsPerRule - 1
		}
		for _, r := range rows[:shown] {
			cells = append(cells, t.row(r, len(cells) < detailed))
		}
		if shown < alike {
			cells = append(cells, []string{t.severity(rows[0].Severity), "", fmt.Sprintf("%s  and %d more", rows[0].Rule, alike-shown)})
		}
		rows = rows[alike:]
	}
	return cells
}

func (t terminal) row(r row, detailed bool) []string {
	id, subject := "", text.Safe(r.subject()+marks(r.Finding))
	if len(r.subjects) == 1 {
		id = r.ID[:shortID]
	}
	lines := []string{t.paint(r.Rule, color.Bold) + "  " + subject}
	if len(r.Rule)+2+len(subject) > findingWidth && r.Severity != check.Info {
		lines = append([]string{t.paint(r.Rule, color.Bold)}, text.Wrap(subject, findingWidth)...)
	}
	if detailed && r.Severity != check.Info {
		lines = append(lines, text.Wrap(text.Safe(r.summary()), findingWidth)...)
		if len(r.subjects) == 1 {
			lines = append(lines, whereabouts(r.Finding)...)
		}
	}
	return []string{t.severity(r.Severity), id, strings.Join(lines, "\n")}
}

// whereabouts says who holds the subject, or which manifest it is in.
func whereabouts(f *check.Finding) []string {
	var lines []string
	for i, holder := range f.Holders {
		if i == shownHolders {
			return append(lines, fmt.Sprintf("- and %d more", len(f.Holders)-i))
		}
		// Where the holders share a name, only their UIDs tell them apart.
		if holder.Pod == f.Subject {
			holder.Pod = ""
		} else {
			holder.UID = ""
		}
		lead := "- "
		for _, line := range text.Wrap(text.Safe(holderText(holder)), findingWidth-len(lead)) {
			lines, lead = append(lines, lead+line), "  "
		}
	}
	if f.Location != nil && f.Origin == check.FromManifest {
		lines = append(lines, text.Wrap("at "+text.Safe(f.Location.String()), findingWidth)...)
	}
	return lines
}

func (t terminal) resolved(r *api.Report) {
	if len(r.Resolved) > 0 {
		t.heading(resolvedTitle)
	}
	for i, f := range r.Resolved {
		if i == detailedRows {
			t.prose("  - ", fmt.Sprintf("and %d more; -o wide lists them", len(r.Resolved)-i))
			break
		}
		t.prose("  - ", f.Rule+" "+f.Subject)
	}
}

func (t terminal) pools(pools []check.Usage) {
	if len(pools) > 0 {
		t.heading("Pools")
	}
	for _, pool := range pools {
		t.prose("  - ", poolText(pool))
	}
}

func (t terminal) unchecked(r *api.Report, shown int) {
	causes := gapsOf(r)
	if shown >= 0 {
		causes = foldNodes(causes)
	}
	if len(causes) > 0 {
		t.heading(notChecked)
	}
	for i, cause := range causes {
		if i == shown {
			t.prose("  - ", fmt.Sprintf("and %d more; -o wide lists them", len(causes)-i))
			break
		}
		command := check.CommandLine(cause.Command)
		cause.Command = ""
		sentence := t.Settings.WithFlags(cause.String())
		if command != "" {
			t.prose("  - ", sentence+"; add:")
			t.command("      ", command)
		} else {
			t.prose("  - ", sentence)
		}
	}
}
