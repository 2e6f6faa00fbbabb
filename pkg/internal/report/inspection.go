package report

import (
	"fmt"
	"io"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/fatih/color"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// These limits are for the table; wide has none.
const (
	shownBranches = 20
	shownMoments  = 25
)

// WriteInspection writes a tree, its findings and its timeline. A format for CI gets the findings.
func WriteInspection(w io.Writer, format string, i *api.Inspection, options Options) error {
	if !slices.Contains([]string{"table", "wide", "json", "yaml"}, format) {
		return Write(w, format, &i.Report, options)
	}
	wide := format == "wide"
	return document(w, format, i, options, func(t terminal) {
		gaps := i.Report
		gaps.Coverage = append(slices.Clone(gaps.Coverage), api.Coverage{Rule: "inspect", Gaps: i.Gaps, Causes: i.Causes})
		if !i.Complete {
			t.prose("", incomplete(&gaps))
		}
		fmt.Fprintf(t, "%s\n\n", t.paint(text.Safe(title(&i.Report)), color.Bold))
		t.branch(i.Tree, "", "", wide)
		t.heading("Findings")
		t.prose("  ", verdict(&i.Report))
		for n := range i.Findings {
			if f := &i.Findings[n]; wide {
				t.finding(f)
			} else if n < detailedRows {
				fmt.Fprintf(t, "  %s  %s  %s\n", t.severity(f.Severity), f.ID[:shortID], f.Rule+marks(f))
				t.prose("    ", f.Subject+": "+f.Summary)
			}
		}
		t.timeline(i, wide)
		t.unchecked(&gaps, map[bool]int{true: -1, false: shownCauses}[wide])
		t.howToAccept(&i.Report)
	})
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
		children = append(slices.Clone(children[:shownBranches]), check.Branch{Text: fmt.Sprintf("and %d more; -o wide lists them", more)})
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
		moments = moments[earlier:]
		t.prose("  ", fmt.Sprintf("%d earlier entries; -o wide lists them", earlier))
	}
	day := ""
	for _, m := range moments {
		if date := m.Time.Std().Format(time.DateOnly); date != day {
			day = date
			t.prose("  ", day)
		}
		t.prose("    "+m.Time.Std().Format(time.TimeOnly)+"  ", m.Object.String()+": "+m.Text)
	}
	const rest = "there is only the latest of each change, which objects still carry."
	if i.EventsSince == 0 {
		t.prose("  ", "There are no events, so "+rest)
	} else {
		t.prose("  ", fmt.Sprintf("Events go back to %s. Before that %s", i.EventsSince, rest))
	}
}
