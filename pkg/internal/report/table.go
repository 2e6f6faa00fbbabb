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
	if t.Brief {
		return nil
	}
	t.resolved(r)
	if isAllClear(r) {
		if err := t.checked(r); err != nil {
			return err
		}
		t.fullestPools(r)
	} else if r.Manifests == nil {
		t.troubledPools(r)
	}
	t.unchecked(afterCaveat(r), false)
	t.next(r, t.offerWide(rows, advised)...)
	return nil
}

// isAllClear reports a scan with nothing to act on, which leaves room for what was checked. A gate's output stays short.
func isAllClear(r *api.Report) bool {
	needsAction := slices.ContainsFunc(r.Findings, func(f check.Finding) bool { return f.Severity.AtLeast(check.Warning) })
	return r.Verdict == "" && r.Complete && !needsAction
}

// moreInWide ends a list that the default table has cut short.
func moreInWide(n int) string { return fmt.Sprintf("Use -o wide to see %d more.", n) }

func (t terminal) findingTable(rows []row) error {
	fmt.Fprintln(t)
	return t.table([]string{"SEVERITY", "ID", "FINDING"}, t.rows(rows, detailedRows))
}

// headline starts with the verdict, because the first line is the one that is read.
func (t terminal) headline(r *api.Report) {
	fmt.Fprintln(t, t.paint(text.Paragraph("", verdict(r)), color.Bold))
	fmt.Fprintln(t, text.Safe(title(r)))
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
			t.prose("  - ", moreInWide(len(r.Resolved)-i))
			break
		}
		t.prose("  - ", f.Rule+" "+f.Subject)
	}
}
