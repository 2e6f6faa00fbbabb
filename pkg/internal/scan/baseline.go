package scan

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// Baseline is an earlier result: of one cluster, or of a fleet.
type Baseline struct {
	One   *check.Report
	Fleet *FleetReport
}

// For returns the earlier report on a context. A cluster that a fleet's report lacks had no findings that were accepted.
func (b Baseline) For(context string) *check.Report {
	if b.Fleet == nil {
		return b.One
	}
	for _, report := range b.Fleet.Reports {
		if report.Cluster.Context == context {
			return report
		}
	}
	return &check.Report{}
}

// LoadBaseline reads a report, a fleet's report, or a snapshot, which it scans with the runner's rules.
func LoadBaseline(ctx context.Context, path string, stdin io.Reader, runner check.Runner) (Baseline, error) {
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
		scan, err := Run(ctx, &runner, Filter{})
		if err != nil {
			return Baseline{}, err
		}
		return Baseline{One: scan.Report}, nil
	case fleetKind:
		fleet, err := loadFleet(path, again())
		return Baseline{Fleet: fleet}, err
	}
	report, err := check.LoadBaseline(path, again())
	return Baseline{One: report}, err
}

func readPipe(path string, stdin io.Reader) ([]byte, error) {
	if path == input.Stdin {
		return io.ReadAll(stdin)
	}
	return os.ReadFile(path)
}

func loadFleet(path string, stdin io.Reader) (*FleetReport, error) {
	document, err := input.Document(path, stdin)
	if err != nil {
		return nil, err
	}
	if document.APIVersion != check.APIVersion {
		return nil, input.VersionError(path, document.APIVersion, check.APIVersion)
	}
	var fleet FleetReport
	if err := document.Decode(&fleet); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	fleet.Reports = slices.DeleteFunc(fleet.Reports, func(report *check.Report) bool { return report == nil })
	return &fleet, nil
}
