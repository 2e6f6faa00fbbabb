package report

import (
	"bytes"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// These are the parts of SARIF 2.1.0 that we write.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name    string      `json:"name"`
				Version string      `json:"version,omitempty"`
				Rules   []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifRule struct {
		ID      string    `json:"id"`
		Short   sarifText `json:"shortDescription"`
		Full    sarifText `json:"fullDescription"`
		Help    sarifText `json:"help"`
		Default struct {
			Level string `json:"level"`
		} `json:"defaultConfiguration"`
	}
	sarifInvocation struct {
		Successful    bool                `json:"executionSuccessful"`
		Notifications []sarifNotification `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotification struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifResult struct {
		RuleID       string            `json:"ruleId"`
		RuleIndex    int               `json:"ruleIndex"`
		Level        string            `json:"level"`
		Message      sarifText         `json:"message"`
		Locations    []sarifLocation   `json:"locations"`
		Fingerprints map[string]string `json:"partialFingerprints"`
		Baseline     string            `json:"baselineState,omitempty"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
		Logical []sarifName `json:"logicalLocations,omitempty"`
	}
	sarifName struct {
		Name string `json:"fullyQualifiedName"`
		Kind string `json:"kind"`
	}
)

var sarifLevels = map[check.Severity]string{check.Critical: "error", check.Warning: "warning", check.Info: "note"}

// sarifMessage keeps brackets from becoming links, and braces from becoming placeholders.
func sarifMessage(lines ...string) sarifText {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "{", "{{", "}", "}}")
	return sarifText{escape.Replace(safeLines(lines))}
}

func writeSARIF(out *bytes.Buffer, r *api.Report, options Options) error {
	run, index := newSARIFRun(options)
	run.add(r, "", index)
	return run.write(out)
}

// writeFleetSARIF writes one run, because code scanning refuses several of one tool.
func writeFleetSARIF(out *bytes.Buffer, fleet *api.FleetReport, options Options) error {
	run, index := newSARIFRun(options)
	for _, line := range failureLines(fleet) {
		run.notify("error", notScanned+": "+line)
		run.Invocations[0].Successful = false
	}
	for _, r := range fleet.Reports {
		run.add(r, r.Cluster.Context, index)
	}
	return run.write(out)
}

// newSARIFRun also returns the position of each rule.
func newSARIFRun(options Options) (*sarifRun, map[string]int) {
	run := &sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{Successful: true}}}
	driver := &run.Tool.Driver
	driver.Name, driver.Version = "kubectl-safety", options.Version
	index := map[string]int{}
	for i, rule := range options.Catalog.Rules() {
		described := sarifRule{ID: rule.ID, Short: sarifMessage(rule.Title), Full: sarifMessage(rule.Explanation), Help: sarifMessage(rule.Advice)}
		described.Default.Level = sarifLevels[rule.Severity]
		index[rule.ID], driver.Rules = i, append(driver.Rules, described)
	}
	return run, index
}

func (run *sarifRun) notify(level, message string) {
	run.Invocations[0].Notifications = append(run.Invocations[0].Notifications, sarifNotification{level, sarifMessage(message)})
}

// add takes a context to tell a fleet's clusters apart, whose findings may have equal ids.
func (run *sarifRun) add(r *api.Report, context string, index map[string]int) {
	run.Invocations[0].Successful = run.Invocations[0].Successful && r.Complete
	for _, cause := range append(unchecked(r), limits(r)...) {
		run.notify("warning", "Not checked: "+inContext(context, cause))
	}
	for i := range r.Findings {
		run.Results = append(run.Results, sarifResultOf(&r.Findings[i], context, index))
	}
	// GitHub opens an alert for every result, also for one with `suppressions`. So an ignored finding is no result.
	for _, hidden := range r.Suppressed {
		run.notify("note", "Ignored: "+inContext(context, hidden.Rule+" "+hidden.Subject+": "+hidden.Reason))
	}
}

func inContext(context, words string) string {
	if context == "" {
		return words
	}
	return context + ": " + words
}

func (run *sarifRun) write(out *bytes.Buffer) error {
	return writeJSON(out, sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{*run}}, Options{})
}

func sarifResultOf(f *check.Finding, context string, index map[string]int) sarifResult {
	var location sarifLocation
	location.Physical.Artifact.URI, location.Physical.Region.StartLine = artifact(f, context)
	for _, object := range f.Objects {
		name := sarifName{text.Safe(object.Kind + "/" + object.Key()), "resource"}
		if n := len(location.Logical); n == 0 || n == 1 && location.Logical[0] != name {
			location.Logical = append(location.Logical, name)
		}
	}
	return sarifResult{
		RuleID: f.Rule, RuleIndex: index[f.Rule], Level: sarifLevels[f.Severity], Locations: []sarifLocation{location},
		Message:      sarifMessage(append([]string{inContext(context, f.Subject+marks(f)+": "+f.Summary)}, f.Evidence...)...),
		Fingerprints: map[string]string{"findingId/v1": inContext(context, f.ID)},
		Baseline:     map[string]string{api.New: "new", api.Existing: "unchanged"}[f.Baseline],
	}
}

// artifact makes up a path for a finding in the cluster, because code scanning refuses a result without one.
func artifact(f *check.Finding, context string) (uri string, line int) {
	at := state.Location{File: path.Join("cluster", path.Join("/", context), f.Rule)}
	if f.Location != nil {
		at = *f.Location
	}
	if at.File == "stdin" && at.Template != "" {
		at = state.Location{File: at.Template} // The line is one of Helm's output.
	}
	target := url.URL{Path: filepath.ToSlash(filepath.Clean(at.File))}
	if filepath.IsAbs(at.File) {
		target.Scheme, target.Path = "file", "/"+strings.TrimPrefix(target.Path, "/")
	}
	return target.String(), max(at.Line, 1)
}
