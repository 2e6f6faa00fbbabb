// Package report writes reports and plans, one file per format. Whatever the
// cluster says stays text in all of them.
package report

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
)

// Options is what a format needs besides the report.
type Options struct {
	Catalog check.Catalog
	Version string
	Color   bool
	// Command and Flags repeat this run; they go into the suggested next step.
	Command string
	Flags   []string
	// Settings point any other command at what this run has read.
	Settings check.Settings
	// FailOn decides which findings a test report counts as failures.
	FailOn check.Severity
	// Excused are the rules that may be incomplete without that being an error.
	Excused []*check.Rule
	// ClusterLabel, if set, is the label "cluster" of every metric.
	ClusterLabel string
	// Brief ends a table after its findings and their advice, so that the demo can show several.
	Brief bool
}

type format struct {
	name   string
	report func(*bytes.Buffer, *api.Report, Options) error
	// plan is nil for a format that can only show the plan's report.
	plan  func(*bytes.Buffer, *api.Plan, Options) error
	fleet func(*bytes.Buffer, *api.FleetReport, Options) error
}

var formats = []format{
	{"table", writeTable, writePlan, writeFleetTable},
	{"wide", writeWide, writeWidePlan, writeFleetWide},
	{"json", writeJSON[*api.Report], writeJSON[*api.Plan], writeJSON[*api.FleetReport]},
	{"yaml", writeYAML[*api.Report], writeYAML[*api.Plan], writeYAML[*api.FleetReport]},
	{"sarif", writeSARIF, nil, writeFleetSARIF},
	{"junit", writeJUnit, nil, writeFleetJUnit},
	{"markdown", writeMarkdown, nil, writeFleetMarkdown},
	{"html", writeHTML, nil, writeFleetHTML},
	{"prometheus", writePrometheus, nil, writeFleetPrometheus},
}

// Formats returns the names of the formats.
func Formats() []string {
	var names []string
	for _, f := range formats {
		names = append(names, f.name)
	}
	return names
}

func find(name string) (format, error) {
	if i := slices.Index(Formats(), name); i >= 0 {
		return formats[i], nil
	}
	return format{}, fmt.Errorf("unknown format %q; use one of %s", name, strings.Join(Formats(), ", "))
}

// Known says why a format cannot be written, or returns nil.
func Known(name string) error {
	_, err := find(name)
	return err
}

// ShowsPlans reports a format that can show a plan itself, and not only the findings in it.
func ShowsPlans(name string) bool {
	f, _ := find(name)
	return f.plan != nil
}

// Write writes a report.
func Write(w io.Writer, name string, report *api.Report, options Options) error {
	f, err := find(name)
	if err != nil {
		return err
	}
	return whole(w, func(out *bytes.Buffer) error { return f.report(out, report, options) })
}

// WriteFleet writes the reports on several clusters as one.
func WriteFleet(w io.Writer, name string, fleet *api.FleetReport, options Options) error {
	f, err := find(name)
	if err != nil {
		return err
	}
	return whole(w, func(out *bytes.Buffer) error { return f.fleet(out, fleet, options) })
}

// WritePlan writes a plan, with the outcomes that it has so far.
func WritePlan(w io.Writer, name string, plan *api.Plan, options Options) error {
	f, err := find(name)
	switch {
	case err != nil:
		return err
	case f.plan != nil:
		return whole(w, func(out *bytes.Buffer) error { return f.plan(out, plan, options) })
	case plan.Report == nil:
		return fmt.Errorf("%s shows findings, and this command has none; use table, json or yaml", name)
	}
	return Write(w, name, plan.Report, options)
}

func whole(w io.Writer, write func(*bytes.Buffer) error) error {
	var out bytes.Buffer
	if err := write(&out); err != nil {
		return err
	}
	_, err := out.WriteTo(w)
	return err
}

func writeJSON[T any](out *bytes.Buffer, document T, _ Options) error {
	return encodeJSON(out, document, "  ")
}

func encodeJSON[T any](out *bytes.Buffer, document T, indent string) error {
	var plain bytes.Buffer
	encoder := json.NewEncoder(&plain)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(document); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if steers(r) {
			fmt.Fprintf(out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return nil
}

// steers reports what a terminal acts on besides the C0 controls, which JSON escapes anyway.
func steers(r rune) bool {
	return r >= 0x7f && r <= 0x9f || r >= 0x2028 && r <= 0x202e || r >= 0x2066 && r <= 0x2069
}

// WriteEvidence writes one node's evidence, as JSON.
func WriteEvidence(w io.Writer, document *evidence.Document) error {
	return whole(w, func(out *bytes.Buffer) error { return writeJSON(out, document, Options{}) })
}
