package report

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// These limits keep a job summary well below the 1 MiB that GitHub takes.
const (
	markdownRows       = 200
	markdownDetails    = 30
	markdownFleetBytes = 600 << 10
)

var (
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>#|~&$!:@]|^[-+=]|^\\d+[.)]|www\\.")
	backticks = regexp.MustCompile("`+")
)

// prose keeps text from becoming markup, a link or an emoji.
func prose(s string) string {
	return markup.ReplaceAllStringFunc(strings.TrimSpace(text.Safe(s)), func(m string) string { return m[:len(m)-1] + `\` + m[len(m)-1:] })
}

// fence is a run of backticks that is longer than any in s.
func fence(s string, least int) string {
	for _, run := range backticks.FindAllString(s, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func writeMarkdown(out *bytes.Buffer, r *api.Report, _ Options) error {
	fmt.Fprintf(out, "## kubectl safety: %s\n\n**%s** %s\n", prose(withVerdict(r, title(r))), prose(tally(r)), prose(examined(r)))
	rows := fold(r.Findings)
	if len(rows) > 0 {
		fmt.Fprint(out, "\n| Severity | Rule | Subject | Finding |\n|---|---|---|---|\n")
	}
	for _, row := range rows[:min(len(rows), markdownRows)] {
		fmt.Fprintf(out, "| %s%s | `%s` | %s | %s |\n", row.Severity, marks(row.Finding), row.Rule, prose(row.subject()), prose(row.summary()))
	}
	if len(rows) > markdownRows {
		fmt.Fprintf(out, "\nUse `-o json` to see %d more.\n", len(rows)-markdownRows)
	}
	for _, row := range rows[:min(len(rows), markdownDetails)] {
		if row.Severity != check.Info {
			markdownFinding(out, row)
		}
	}
	for _, section := range appendices(r) {
		fmt.Fprintf(out, "\n### %s\n\n", section.Title)
		for _, line := range section.Lines[:min(len(section.Lines), markdownRows)] {
			fmt.Fprintf(out, "- %s\n", prose(line))
		}
		if more := len(section.Lines) - markdownRows; more > 0 {
			fmt.Fprintf(out, "- and %d more\n", more)
		}
	}
	return nil
}

func writeFleetMarkdown(out *bytes.Buffer, fleet *api.FleetReport, options Options) error {
	fmt.Fprintf(out, "# kubectl safety: %s\n\n| Context | Result |\n|---|---|\n", prose(fleetVerdict(fleet)))
	for _, r := range fleet.Reports {
		fmt.Fprintf(out, "| %s | %s |\n", prose(r.Cluster.Context), prose(tally(r)))
	}
	for _, failure := range fleet.Failures {
		fmt.Fprintf(out, "| %s | **%s:** %s |\n", prose(failure.Context), notScanned, prose(failure.Error))
	}
	for _, r := range fleet.Reports {
		if out.Len() > markdownFleetBytes {
			fmt.Fprint(out, "\nUse `-o json` to see the other clusters.\n")
			break
		}
		if len(r.Findings)+len(appendices(r)) > 0 {
			fmt.Fprintln(out)
			if err := writeMarkdown(out, r, options); err != nil {
				return err
			}
		}
	}
	return nil
}

func markdownFinding(out *bytes.Buffer, row row) {
	fmt.Fprintf(out, "\n### `%s` %s\n\n", row.Rule, prose(row.Subject))
	if len(row.subjects) > 1 {
		fmt.Fprintf(out, "The same applies to %s.\n\n", prose(text.Some(row.subjects[1:], 10)))
	}
	if row.Location != nil {
		fmt.Fprintf(out, "In %s.\n\n", prose(row.Location.String()))
	}
	for _, holder := range row.Holders {
		fmt.Fprintf(out, "- %s\n", prose(holderText(holder)))
	}
	for _, evidence := range row.Evidence {
		fmt.Fprintf(out, "- %s\n", prose(evidence))
	}
	for _, step := range runbookOf(row.Advice) {
		fmt.Fprintf(out, "\n%s\n", strings.TrimSpace(step.Number+" "+prose(step.Text)))
		for _, command := range step.Commands {
			fmt.Fprintf(out, "\n%[1]ssh\n%[2]s\n%[1]s\n", fence(string(command), 3), text.Safe(string(command)))
		}
	}
}
