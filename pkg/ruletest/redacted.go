package ruletest

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
)

// checkRedacted fails a rule that knows a name which its plugin has not listed in Words.
func (c Case) checkRedacted(t *testing.T, plugin check.Plugin, report *check.Report) {
	runner := c.runner(t, catalog, check.Catalog{plugin})
	recorder := dump.Record(runner.Source, nil)
	runner.Source = recorder
	if _, err := runner.Scan(t.Context()); err != nil {
		t.Fatal(err)
	}
	var snapshot bytes.Buffer
	_, err := recorder.SaveRedacted(&snapshot, catalog)
	if err != nil {
		t.Fatal(err)
	}
	if runner.Source, err = dump.Load(dump.Options{Paths: []string{"-"}, Stdin: &snapshot, Schema: runner.Schema}); err != nil {
		t.Fatal(err)
	}
	again, err := runner.Scan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, want := rulesAndSeverities(again.Report), rulesAndSeverities(report); !slices.Equal(got, want) {
		t.Errorf("redacted:\n got %q\nwant %q", got, want)
	}
}

func rulesAndSeverities(r *check.Report) []string {
	all := []string{fmt.Sprint("complete: ", r.Complete)}
	for _, f := range r.Findings {
		all = append(all, string(f.Severity)+" "+f.Rule)
	}
	return all
}
