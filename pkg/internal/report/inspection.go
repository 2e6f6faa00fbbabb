package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/fatih/color"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// These limits are for the table; wide has none.
const (
	fullAnswers   = 3
	shownBranches = 20
	shownMoments  = 25
)

// WriteInspection writes the findings first, because they are the answer; then the tree and the timeline. A format for CI gets the findings.
func WriteInspection(w io.Writer, format string, i *api.Inspection, options Options) error {
	if !slices.Contains([]string{"table", "wide", "json", "yaml"}, format) {
		return Write(w, format, &i.Report, options)
	}
	wide := format == "wide"
	return document(w, format, i, options, func(t terminal) {
		gaps := i.Report
		gaps.Coverage = append(slices.Clone(gaps.Coverage), api.Coverage{Rule: "inspect", Gaps: i.Gaps, Causes: i.Causes})
		if len(i.Findings) > 0 {
			var answer bytes.Buffer
			terminal{&answer, options}.answer(i.Findings, wide)
			fmt.Fprint(t, strings.TrimLeft(answer.String(), "\n"))
			if t.Brief && !wide {
				return
			}
			fmt.Fprintln(t)
		}
		t.prose("", verdict(&gaps))
		fmt.Fprintf(t, "\n%s\n", t.paint(text.Safe(title(&i.Report)), color.Bold))
		t.branch(i.Tree, "", "", wide)
		t.timeline(i, wide)
		t.unchecked(afterCaveat(&gaps), wide)
		t.howToAccept(&i.Report)
	})
}

// answer shows the first findings in full, and one of those that have the same cause.
func (t terminal) answer(findings []check.Finding, wide bool) {
	if wide {
		for n := range findings {
			t.finding(&findings[n])
		}
		return
	}
	rows := fold(findings)
	for n, r := range rows {
		switch {
		case n < fullAnswers:
			t.finding(r.Finding)
		case n < detailedRows:
			fmt.Fprintf(t, "\n%s  %s  %s\n", t.severity(r.Severity), r.ID[:shortID], r.Rule+marks(r.Finding))
			t.prose("  ", r.Subject+": "+r.Summary)
		default:
			t.prose("", moreInWide(len(rows)-n))
			return
		}
		if len(r.subjects) > 1 {
			t.prose("  ", "The same applies to "+text.Some(r.subjects[1:], shownHolders)+".")
		}
	}
}

// branch draws lead before its own line, and indent before all that follow.
func (t terminal) branch(b check.Branch, lead, indent string, wide bool) {
	hanging := indent + "   "
	if len(b.Branches) > 0 {
		hanging = indent + "│  "
	}
	for _, line := range text.Wrap(text.Safe(b.Text), max(width-utf8.RuneCountInString(hanging), 30)) {
		fmt.Fprintln(t, lead+line)
		lead = hanging
	}
	children := b.Branches
	if more := len(children) - shownBranches; more > 1 && !wide {
		children = append(slices.Clone(children[:shownBranches]), check.Branch{Text: moreInWide(more)})
	}
	for n, child := range children {
		if n < len(children)-1 {
			t.branch(child, indent+"├─ ", indent+"│  ", wide)
		} else {
			t.branch(child, indent+"└─ ", indent+"   ", wide)
		}
	}
}

func (t terminal) timeline(i *api.Inspection, wide bool) {
	t.heading("Timeline (UTC)")
	moments := i.Timeline
	if earlier := len(moments) - shownMoments; earlier > 1 && !wide {
		// The subject's own stay, because `kubectl describe` would show them.
		isOfAnother := func(m api.Moment) bool { return i.Tree.Object == nil || m.Object.String() != i.Tree.Object.String() }
		moments = slices.Concat(slices.DeleteFunc(slices.Clone(moments[:earlier]), isOfAnother), moments[earlier:])
	}
	if left := len(i.Timeline) - len(moments); left > 0 {
		t.prose("  ", fmt.Sprintf("Use -o wide to see %d earlier entries.", left))
	}
	day := ""
	for _, m := range moments {
		if date := m.Time.Std().Format(time.DateOnly); date != day {
			day = date
			t.prose("  ", day)
		}
		t.prose("    "+m.Time.Std().Format(time.TimeOnly)+"  ", m.Object.String()+": "+m.Text)
	}
	if i.EventsSince == 0 {
		t.prose("  ", "There are no Events, so these times come from the objects' timestamps.")
	} else {
		t.prose("  ", fmt.Sprintf("The oldest Event is from %s. Earlier times come from the objects' timestamps.", i.EventsSince))
	}
}
