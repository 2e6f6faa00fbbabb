package report

import (
	"bytes"
	"fmt"
	"io"

	"github.com/fatih/color"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// WriteEvent writes one change that `watch` has seen, as table, wide or json.
func WriteEvent(w io.Writer, format string, event api.Event, options Options) error {
	return whole(w, func(out *bytes.Buffer) error {
		if format == "json" {
			return encodeJSON(out, event, "")
		}
		t, f := terminal{out, options}, &event.Finding
		fmt.Fprintf(t, "%s  %-8s  %s  %s  %s  %s\n", event.Time, event.Event, t.severity(f.Severity), f.ID[:shortID], t.paint(f.Rule, color.Bold), text.Safe(f.Subject+marks(f)))
		switch {
		case event.Replaced:
			t.prose("  ", "The problem continues, and another finding now reports it.")
		case event.Event == api.Resolved:
		case format == "wide":
			t.findingBody(f)
		default:
			t.prose("  ", f.Summary)
			for _, line := range whereabouts(f) {
				fmt.Fprintln(t, "  "+line)
			}
		}
		if event.Recording != "" {
			t.command("  ", check.Settings{}.Safety("scan", "--from", event.Recording, "-o", "wide").Command)
		}
		return nil
	})
}
