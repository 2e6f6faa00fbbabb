package report

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/fatih/color"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const width = text.Width

// terminal writes plain text for people.
type terminal struct {
	*bytes.Buffer
	Options
}

func (t terminal) paint(s string, attributes ...color.Attribute) string {
	if !t.Color {
		return s
	}
	painter := color.New(attributes...)
	painter.EnableColor()
	return painter.Sprint(s)
}

func (t terminal) severity(severity check.Severity) string {
	hue := map[check.Severity]color.Attribute{check.Critical: color.FgRed, check.Warning: color.FgYellow, check.Info: color.FgCyan}[severity]
	return t.paint(string(severity), hue, color.Bold)
}

func (t terminal) heading(title string) {
	fmt.Fprintf(t, "\n%s\n", t.paint(text.Safe(title), color.Bold))
}

func (t terminal) prose(lead, s string) { fmt.Fprintln(t, text.Paragraph(lead, s)) }

// list writes nothing if there are no lines.
func (t terminal) list(title string, lines []string) {
	if len(lines) > 0 {
		t.heading(title)
	}
	for _, line := range lines {
		t.prose("  - ", line)
	}
}

// command is never wrapped, so that it can be pasted.
func (t terminal) command(indent string, line check.CommandLine) {
	fmt.Fprintln(t, indent+t.paint(text.Safe(string(line)), color.FgGreen))
}

func (t terminal) advice(indent string, advice []check.Advice) {
	for _, step := range runbookOf(advice) {
		if step.Text != "" {
			t.prose(indent+cmp.Or(step.Number, "-")+" ", step.Text)
		}
		for _, line := range step.Commands {
			t.command(indent+"    ", line)
		}
	}
}

func (t terminal) table(header []string, rows [][]string) error {
	var padded bytes.Buffer
	table := tablewriter.NewTable(&padded,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders: tw.BorderNone, Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Right: "  ", Overwrite: true}), tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithHeaderAlignment(tw.AlignLeft), tablewriter.WithRowAutoWrap(tw.WrapNone),
	)
	table.Header(header)
	if err := table.Bulk(rows); err != nil {
		return err
	}
	if err := table.Render(); err != nil {
		return err
	}
	for line := range strings.Lines(padded.String()) {
		fmt.Fprintln(t, strings.TrimRight(line, " \n"))
	}
	return nil
}
