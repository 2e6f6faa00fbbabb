package ruletest

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot"
)

// checkRedacted fails a rule that knows a name which its plugin has not listed in Words.
func (c Case) checkRedacted(t *testing.T, whole check.Catalog, plugin check.Plugin, report *api.Report) {
	runner := c.runner(t, whole, check.Catalog{plugin})
	recorder := snapshot.Record(runner.Source, runner.Schema)
	runner.Source = recorder
	if _, err := scan.Run(t.Context(), runner, scan.Filter{}); err != nil {
		t.Fatal(err)
	}
	var saved bytes.Buffer
	_, err := recorder.SaveRedacted(&saved, whole)
	if err != nil {
		t.Fatal(err)
	}
	if runner.Source, err = dump.Load(dump.Options{Paths: []string{"-"}, Stdin: &saved, Schema: runner.Schema}); err != nil {
		t.Fatal(err)
	}
	again, err := scan.Run(t.Context(), runner, scan.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := rulesAndSeverities(again.Report), rulesAndSeverities(report); !slices.Equal(got, want) {
		t.Errorf("redacted:\n got %q\nwant %q", got, want)
	}
}

func rulesAndSeverities(r *api.Report) []string {
	all := []string{fmt.Sprint("complete: ", r.Complete)}
	for _, f := range r.Findings {
		all = append(all, string(f.Severity)+" "+f.Rule)
	}
	return all
}
