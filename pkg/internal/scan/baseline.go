package scan

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// Baseline is an earlier result: of one cluster, or of a fleet.
type Baseline struct {
	One   *Result
	Fleet *api.FleetReport
}

// For returns the earlier report on a context. If a cluster is missing from a fleet's report, all of its findings are new.
func (b Baseline) For(context string) *Result {
	if b.Fleet == nil {
		return b.One
	}
	for _, report := range b.Fleet.Reports {
		if report != nil && report.Cluster.Context == context {
			return &Result{Report: report}
		}
	}
	return &Result{Report: &api.Report{}}
}

// LoadBaseline reads a report, a fleet's report, or a snapshot, which it scans with the runner's rules.
func LoadBaseline(ctx context.Context, path string, stdin io.Reader, runner Runner) (Baseline, error) {
	// A named pipe, as from the shell's <(...), can be read only once, like standard input.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		pipe, err := os.Open(path)
		if err != nil {
			return Baseline{}, err
		}
		defer pipe.Close()
		path, stdin = input.Stdin, pipe
	}
	var kind string
	if path == input.Stdin {
		kind, stdin = input.FirstKindOfPipe(stdin)
	} else {
		kind = input.FirstKind(path, nil)
	}
	if kind == "Snapshot" {
		return scanSnapshot(ctx, path, stdin, runner)
	}
	return loadReport(path, stdin)
}

func scanSnapshot(ctx context.Context, path string, stdin io.Reader, runner Runner) (Baseline, error) {
	var err error
	if runner.Source, err = dump.Load(dump.Options{Paths: []string{path}, Stdin: stdin, Schema: runner.Schema}); err != nil {
		return Baseline{}, err
	}
	runner.Uncited = true
	result, err := Run(ctx, &runner, Filter{})
	if err != nil {
		return Baseline{}, err
	}
	return Baseline{One: result.Detached()}, nil
}

// loadReport reads the report on a cluster or a fleet, in JSON or YAML.
func loadReport(path string, stdin io.Reader) (Baseline, error) {
	document, err := input.LargeDocument(path, stdin)
	var baseline Baseline
	switch {
	case err != nil:
		return Baseline{}, err
	case document.Kind != api.ReportKind && document.Kind != api.FleetReportKind:
		return Baseline{}, fmt.Errorf("%s is not a report or a snapshot; make one with `kubectl safety scan -o json`", input.Name(path))
	case document.APIVersion != api.Version:
		return Baseline{}, input.VersionError(path, document.APIVersion, api.Version)
	case document.Kind == api.FleetReportKind:
		err = document.Decode(&baseline.Fleet)
	default:
		baseline.One = &Result{}
		err = document.Decode(&baseline.One.Report)
	}
	if err != nil {
		return Baseline{}, fmt.Errorf("%s: %w", input.Name(path), err)
	}
	return baseline, nil
}
