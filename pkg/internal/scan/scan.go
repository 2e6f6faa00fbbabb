// Package scan runs rules on a source, checks twice what may be transient, and narrows the result to what
// the user asked for. Every command that scans does so through Run.
package scan

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Runner says which rules to run on which source.
type Runner struct {
	Source source.Source
	Schema *state.Schema
	Rules  []*check.Rule
	// Settle is the wait before the second check.
	Settle time.Duration
	// Strict is --kubelets=require.
	Strict bool
	// PoweredOff is --powered-off.
	PoweredOff []string
	// Named are the rules and plugins of --rules.
	Named    []string
	Settings check.Settings
	// Uncited leaves the names of files out of the evidence.
	Uncited bool
	// Files goes into the report.
	Files source.Files
}

// Filter is what the user wants to hear of.
type Filter struct {
	// OnlyTouched keeps what the runner's change brings about or touches.
	OnlyTouched bool
	// Namespace is an explicit -n.
	Namespace string
	Ignored   IgnoreList
	// FailOn is --fail-on. It may be empty.
	FailOn check.Severity
	// Baseline may be nil.
	Baseline *Result
	Warn     func(string)
	// ReportOnly says that no repair will be planned from the result, so that what only a plan needs can go early.
	ReportOnly bool
	// Preview is told what has been found before the wait for a second check, if there is one. It may be nil.
	Preview func([]check.Finding)
	// Concerns, if set, returns the test for the findings that are worth that wait. It is given the first check.
	Concerns func(context.Context, *state.State) (func(*check.Finding) bool, error)
}

// Run scans, and applies the filter to the result.
func Run(ctx context.Context, runner *Runner, filter Filter) (*Result, error) {
	if change := runner.Settings.Change; change != nil && change.Source != nil {
		change.Source.Schema = runner.Schema // The old cluster's drivers are understood like this one's.
	}
	first := runner.NewState()
	runs, err := runner.RunRules(ctx, first, runner.Rules)
	if err != nil {
		return nil, err
	}
	systems := systemsIn(first)
	if filter.Concerns != nil {
		concerns, err := filter.Concerns(ctx, first)
		if err != nil {
			return nil, err
		}
		runner.dropTransient(runs, first.Now, concerns)
	}
	if err := runner.preview(ctx, first, runs, filter); err != nil {
		return nil, err
	}
	second, err := runner.checkAgain(ctx, first, runs)
	if err != nil {
		return nil, err
	}
	if filter.ReportOnly && second != nil {
		dropPlans(runs)
		second.ForgetDerived()
	}
	result := runner.result(first, cmp.Or(second, first), runs)
	result.Systems = systems
	if result.nodes, err = runner.surveyNodes(ctx, first); err != nil {
		return nil, err
	}
	if err := runner.readOwners(ctx, first); err != nil {
		return nil, err
	}
	filter.apply(result, runner.Settings.Change)
	if err := runner.conclude(ctx, result, filter); err != nil {
		return nil, err
	}
	return result, nil
}

// dropPlans lets go of the models that the findings' Plan functions hold on to.
func dropPlans(runs []*RuleRun) {
	for _, run := range runs {
		for i := range run.Findings {
			run.Findings[i].Plan = nil
		}
	}
}

// apply narrows a result, and compares it with the baseline.
func (f Filter) apply(r *Result, change *check.Change) {
	f.narrow(r, change)
	if f.Baseline != nil {
		if differ(f.Baseline.Cluster, r.Cluster) {
			f.Warn(fmt.Sprintf("warning: the baseline is from another cluster (%s); findings are matched by name", f.Baseline.Cluster.Context))
		}
		r.compare(f.Baseline)
	}
}

func (f Filter) narrow(r *Result, change *check.Change) {
	if f.OnlyTouched && change != nil {
		r.keepTouched(change)
		r.Stuck = nil
	}
	if f.Namespace != "" {
		r.keepNamespace(f.Namespace)
	}
	r.ignore(f.Ignored)
}

// differ reports two clusters that are known not to be the same.
func differ(a, b state.Cluster) bool { return a.UID != "" && b.UID != "" && a.UID != b.UID }
