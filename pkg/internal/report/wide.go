package report

import (
	"bytes"
	"fmt"

	"github.com/fatih/color"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

// writeWide has every finding, with its evidence and advice.
func writeWide(out *bytes.Buffer, r *api.Report, options Options) error {
	t := terminal{out, options}
	t.headline(r)
	for i := range r.Findings {
		t.finding(&r.Findings[i])
	}
	for _, section := range appendices(r) {
		if section.Title != notChecked {
			t.list(section.Title, section.Lines)
		}
	}
	t.unchecked(afterCaveat(r), true)
	t.next(r)
	return nil
}

func (t terminal) finding(f *check.Finding) {
	fmt.Fprintf(t, "\n%s  %s  %s\n", t.severity(f.Severity), f.ID, t.paint(f.Rule, color.Bold)+marks(f))
	t.prose("  ", f.Subject)
	t.findingBody(f)
}

func (t terminal) findingBody(f *check.Finding) {
	t.prose("  ", f.Summary)
	if f.Location != nil && f.Origin == check.FromManifest {
		t.prose("  at ", f.Location.String())
	}
	for _, holder := range f.Holders {
		t.prose("    - ", holderText(holder))
	}
	fmt.Fprintln(t, "  Evidence")
	for _, evidence := range f.Evidence {
		t.prose("    - ", evidence)
	}
	fmt.Fprintln(t, "  What to do")
	t.advice("    ", f.Advice)
}
