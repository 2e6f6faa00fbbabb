package scan

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const retryPause = 5 * time.Second

// Preflight judges the change in its runner's settings, or without one the cluster as it is.
type Preflight struct {
	Runner *Runner
	Filter Filter
	Gate   Gate
	// OldCluster is the one that volumes are moved from. It may be nil.
	OldCluster source.Source
	// Wait is how long to try again while the gate is closed.
	Wait time.Duration
	Log  func(string)
}

// Run returns the last report, with its verdict.
func (p Preflight) Run(ctx context.Context) (*api.Report, error) {
	deadline := time.Now().Add(p.Wait)
	for {
		report, err := p.judge(ctx)
		if err != nil {
			return nil, err
		}
		left := time.Until(deadline)
		if report.Verdict == api.Pass || left <= 0 {
			return report, nil
		}
		p.Log(fmt.Sprintf("preflight has not passed (%s); trying again for %s", closedBy(report), left.Round(time.Second)))
		if err := kube.Sleep(ctx, min(retryPause, left)); err != nil {
			return nil, err
		}
	}
}

func (p Preflight) judge(ctx context.Context) (*api.Report, error) {
	if p.OldCluster != nil {
		old := state.New(p.OldCluster.Now())
		if err := source.ListAll(ctx, p.OldCluster, old, check.SourceKinds()); err != nil {
			return nil, fmt.Errorf("--source-context: %w", err)
		}
		p.Runner.Settings.Change.Source = old
	}
	if err := p.checkDrainedNodes(ctx); err != nil {
		return nil, err
	}
	runner, err := p.forThisCluster(ctx)
	if err != nil {
		return nil, err
	}
	result, err := Run(ctx, runner, p.Filter)
	if err != nil {
		return nil, err
	}
	result.Verdict = p.Gate.Verdict(result.Report)
	return result.Report, nil
}

// forThisCluster returns a runner whose change lacks the manifests of a repository's other environments.
func (p Preflight) forThisCluster(ctx context.Context) (*Runner, error) {
	runner := *p.Runner
	if runner.Settings.Change == nil || runner.Settings.Offline() {
		return &runner, nil
	}
	_, err := source.Resolve(ctx, runner.Source, runner.NewState(), func(v *state.View) {
		runner.Settings.Change = deploy.Of(&check.Pass{View: v, Settings: p.Runner.Settings}).ForThisCluster()
	})
	return &runner, err
}

// checkDrainedNodes refuses a mistyped node, which would have no pods and so pass.
func (p Preflight) checkDrainedNodes(ctx context.Context) error {
	var problem error
	_, err := source.Resolve(ctx, p.Runner.Source, p.Runner.NewState(), func(v *state.View) {
		problem = nil
		for _, node := range p.Runner.Settings.Draining() {
			if _, presence := state.Nodes.Get(v, "", node); presence == state.Absent {
				problem = fmt.Errorf("--drain %s: there is no such node; see `kubectl get nodes`", node)
			} else if gaps := v.Gaps(); len(gaps) > 0 && problem == nil {
				problem = fmt.Errorf("--drain %s: it could not be checked whether that node exists: %s", node, gaps[0])
			}
		}
	})
	return errors.Join(err, problem)
}

func closedBy(r *api.Report) string {
	if len(r.Findings) == 0 {
		return "the scan is incomplete"
	}
	return fmt.Sprintf("%s, such as %s %s", text.Count(len(r.Findings), "finding"), r.Findings[0].Rule, r.Findings[0].Subject)
}
