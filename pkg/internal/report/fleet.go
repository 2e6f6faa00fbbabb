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

// shownClusters limits the suggested commands of a fleet's table.
const shownClusters = 3

// fleetVerdict never lets a cluster that was not seen whole pass for clean.
func fleetVerdict(fleet *api.FleetReport) string {
	var withFindings, incomplete, clean int
	for _, r := range fleet.Reports {
		onlyInfo := !slices.ContainsFunc(r.Findings, func(f check.Finding) bool { return f.Severity.AtLeast(check.Warning) })
		switch {
		case !r.Complete && onlyInfo:
			incomplete++
		case len(r.Findings) > 0:
			withFindings++
		default:
			clean++
		}
	}
	var parts clauses
	parts.add(withFindings, fmt.Sprintf("%d with findings", withFindings))
	parts.add(len(fleet.Failures), fmt.Sprintf("%d NOT SCANNED", len(fleet.Failures)))
	parts.add(incomplete, fmt.Sprintf("%d INCOMPLETE", incomplete))
	parts.add(clean, fmt.Sprintf("%d without findings", clean))
	return "The scan covers " + text.Count(len(fleet.Reports)+len(fleet.Failures), "cluster") + ": " + strings.Join(parts, ", ") + "."
}

// failureLines say why contexts were not scanned.
func failureLines(fleet *api.FleetReport) []string {
	var lines []string
	for _, failure := range fleet.Failures {
		lines = append(lines, failure.Context+": "+failure.Error)
	}
	return lines
}

// forContext makes the suggested commands those for one cluster of the fleet.
func (o Options) forContext(name string) Options {
	flag := "--context=" + name
	o.Flags = append(slices.Clip(o.Flags), flag)
	o.Settings.Connection = append(slices.Clip(o.Settings.Connection), flag)
	return o
}

func writeFleetTable(out *bytes.Buffer, fleet *api.FleetReport, options Options) error {
	t := terminal{out, options}
	fmt.Fprintf(t, "%s\n\n", t.paint(fleetVerdict(fleet), color.Bold))
	var troubled, quiet [][]string
	for _, r := range fleet.Reports {
		name, rows := text.Safe(r.Cluster.Context), t.rows(fold(r.Findings), 0)
		if len(rows) == 0 || !r.Complete {
			rows = append(rows, []string{"", "", strings.Join(text.Wrap(text.Safe(verdict(r)), findingWidth), "\n")})
		}
		for _, row := range rows {
			if row = append([]string{name}, row...); len(r.Findings) > 0 {
				troubled = append(troubled, row)
			} else {
				quiet = append(quiet, row)
			}
		}
	}
	for _, failure := range fleet.Failures {
		troubled = append(troubled, []string{text.Safe(failure.Context), "", "", "NOT SCANNED"})
	}
	if err := t.table([]string{"CONTEXT", "SEVERITY", "ID", "FINDING"}, append(troubled, quiet...)); err != nil {
		return err
	}
	t.list(notChecked, append(failureLines(fleet), fleetGaps(fleet)...))
	t.fleetNext(fleet)
	return nil
}

// fleetGaps has the most important gap of each cluster, once for all that share it.
func fleetGaps(fleet *api.FleetReport) []string {
	var order []string
	contexts := map[string][]string{}
	for _, r := range fleet.Reports {
		if gaps := unchecked(r); len(gaps) > 0 {
			if contexts[gaps[0]] == nil {
				order = append(order, gaps[0])
			}
			contexts[gaps[0]] = append(contexts[gaps[0]], r.Cluster.Context)
		}
	}
	for i, gap := range order {
		order[i] = text.Some(contexts[gap], shownClusters) + ": " + gap
	}
	return order
}

func (t terminal) fleetNext(fleet *api.FleetReport) {
	var steps []nextStep
	for _, r := range fleet.Reports[:min(len(fleet.Reports), shownClusters)] {
		if len(r.Findings) == 0 && r.Complete {
			break
		}
		name := r.Cluster.Context
		steps = append(steps, nextStep{t.forContext(name).again("scan", "-o", "wide"), "To see the details of " + name + ", run:"})
	}
	t.nextSteps(steps)
}

func writeFleetWide(out *bytes.Buffer, fleet *api.FleetReport, options Options) error {
	t := terminal{out, options}
	fmt.Fprintln(t, t.paint(fleetVerdict(fleet), color.Bold))
	t.list(notScanned, failureLines(fleet))
	for _, r := range fleet.Reports {
		fmt.Fprintln(t)
		if err := writeWide(out, r, options.forContext(r.Cluster.Context)); err != nil {
			return err
		}
	}
	return nil
}

const notScanned = "Not scanned"
