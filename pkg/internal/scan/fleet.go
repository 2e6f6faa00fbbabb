package scan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Fleet scans several clusters.
type Fleet struct {
	Contexts []string
	// Concurrency is how many are read at once.
	Concurrency int
	// Open connects to one context. Its ctx ends when that cluster has been scanned.
	Open     func(ctx context.Context, name string) (*Runner, Filter, error)
	Progress func(string)
}

// Scan lets no cluster's failure end another's scan.
func (f Fleet) Scan(ctx context.Context) *api.FleetReport {
	fleet := &api.FleetReport{APIVersion: api.Version, Kind: api.FleetReportKind, Reports: []*api.Report{}, Failures: []api.Failure{}}
	turns := make(chan struct{}, f.Concurrency)
	var mutex sync.Mutex
	var scans sync.WaitGroup
	f.Progress(fmt.Sprintf("scanning %d clusters", len(f.Contexts)))
	for _, name := range f.Contexts {
		scans.Go(func() {
			report, err := f.scanOne(ctx, name, turns)
			mutex.Lock()
			defer mutex.Unlock()
			if err != nil {
				fleet.Failures = append(fleet.Failures, api.Failure{Context: name, Error: text.OneLine(secret.FromURLs(err.Error()))})
			} else {
				fleet.Reports = append(fleet.Reports, report)
			}
			f.Progress(fmt.Sprintf("scanned %d of %d clusters", len(fleet.Reports)+len(fleet.Failures), len(f.Contexts)))
		})
	}
	scans.Wait()
	slices.SortFunc(fleet.Reports, worstFirst)
	slices.SortFunc(fleet.Failures, func(a, b api.Failure) int { return cmp.Compare(a.Context, b.Context) })
	return fleet
}

func (f Fleet) scanOne(ctx context.Context, name string, turns chan struct{}) (*api.Report, error) {
	turns <- struct{}{}
	defer func() { <-turns }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runner, filter, err := f.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	runner.Source = takingTurns{Source: runner.Source, turns: turns}
	scan, err := Run(ctx, runner, filter)
	if err != nil {
		return nil, err
	}
	return scan.Detached().Report, nil
}

// takingTurns lets another cluster be read while this one waits for its second check.
type takingTurns struct {
	source.Source
	turns chan struct{}
}

func (t takingTurns) Settle(ctx context.Context, wait time.Duration) (bool, error) {
	<-t.turns
	defer func() { t.turns <- struct{}{} }()
	return t.Source.Settle(ctx, wait)
}

func worstFirst(a, b *api.Report) int {
	weights := func(r *api.Report) []int {
		counts := map[check.Severity]int{}
		for _, f := range r.Findings {
			counts[f.Severity]++
		}
		incomplete := 0
		if !r.Complete {
			incomplete = 1
		}
		return []int{counts[check.Critical], counts[check.Warning], incomplete, counts[check.Info]}
	}
	return cmp.Or(slices.Compare(weights(b), weights(a)), cmp.Compare(a.Cluster.Context, b.Cluster.Context))
}
