package report

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
)

var nameInBraces = regexp.MustCompile(`\{\w+\}`)

// WriteCauses writes the manual's list of causes, in Markdown.
func WriteCauses(w io.Writer, catalog check.Catalog) error {
	causes := slices.SortedFunc(slices.Values(stuck.Causes.In(catalog.Schema())), func(a, b stuck.Cause) int { return cmp.Compare(a.ID, b.ID) })
	return whole(w, func(out *bytes.Buffer) error {
		fmt.Fprintf(out, "# Causes\n\n<!-- Generated from the causes by `make docs`. -->\n\n"+
			"These are the %d known reasons [why a pod is stuck](stuck.md). A finding has the ID of its cause in `details.cause`, and its advice says how to fix it.\n\n"+
			"| ID | Stages | The pod is stuck because |\n|---|---|---|\n", len(causes))
		for _, cause := range causes {
			var stages []string
			for _, stage := range cause.Stages {
				stages = append(stages, string(stage))
			}
			says := nameInBraces.ReplaceAllStringFunc(cause.Says, func(name string) string { return strings.ToUpper(strings.Trim(name, "{}")) })
			fmt.Fprintf(out, "| `%s` | %s | %s |\n", cause.ID, strings.Join(stages, ", "), says)
		}
		return nil
	})
}
