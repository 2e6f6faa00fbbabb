package scan

import (
	"bytes"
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

// For returns the earlier report on a context. A cluster that a fleet's report lacks had no findings that were accepted.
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
	// A pipe can be read only once, and its first document decides how it is read.
	again := func() io.Reader { return nil }
	if info, err := os.Stat(path); path == input.Stdin || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		content, err := readPipe(path, stdin)
		if err != nil {
			return Baseline{}, err
		}
		path, again = input.Stdin, func() io.Reader { return bytes.NewReader(content) }
	}
	switch input.FirstKind(path, again()) {
	case "Snapshot":
		var err error
		if runner.Source, err = dump.Load(dump.Options{Paths: []string{path}, Stdin: again(), Schema: runner.Schema}); err != nil {
			return Baseline{}, err
		}
		runner.Uncited = true
		result, err := Run(ctx, &runner, Filter{})
		if err != nil {
			return Baseline{}, err
		}
		return Baseline{One: result.Detached()}, nil
	case api.FleetReportKind:
		fleet, err := loadDocument[api.FleetReport](path, again(), api.FleetReportKind)
		return Baseline{Fleet: fleet}, err
	}
	report, err := loadDocument[api.Report](path, again(), api.ReportKind)
	return Baseline{One: &Result{Report: report}}, err
}

func readPipe(path string, stdin io.Reader) ([]byte, error) {
	if path == input.Stdin {
		return io.ReadAll(stdin)
	}
	return os.ReadFile(path)
}

// loadDocument reads a report of one kind, in JSON or YAML.
func loadDocument[T any](path string, stdin io.Reader, kind string) (*T, error) {
	document, err := input.Document(path, stdin)
	switch {
	case err != nil:
		return nil, err
	case document.Kind != kind:
		return nil, fmt.Errorf("%s is not a report or a snapshot; make one with `kubectl safety scan -o json`", path)
	case document.APIVersion != api.Version:
		return nil, input.VersionError(path, document.APIVersion, api.Version)
	}
	var report T
	if err := document.Decode(&report); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &report, nil
}
