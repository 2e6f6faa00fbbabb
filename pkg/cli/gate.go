package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
)

const allRules = "all"

// gateFlags turn a report into an exit code.
type gateFlags struct {
	failOn          choice
	allowIncomplete []string

	ignoreFile, baselineFile string
	ignored                  scan.IgnoreList
	baseline                 scan.Baseline
}

func (f *gateFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	f.failOn.register(cmd, flags, "fail-on", "Exit with 1 if a finding has at least this severity", "warning", "critical", "info", "never")
	flags.StringSliceVar(&f.allowIncomplete, "allow-incomplete", nil, "Do not exit with 3 if these rules or plugins could not be checked")
	flags.Lookup("allow-incomplete").NoOptDefVal = allRules
	complete(cmd, "allow-incomplete", a.completeRules)
	f.registerIgnoreFile(cmd)
	flags.StringVar(&f.baselineFile, "baseline", "", "Fail only on findings that are not in this earlier JSON report or snapshot")
}

func (f *gateFlags) registerIgnoreFile(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.ignoreFile, "ignore-file", "", "Ignore the findings that this file lists. Each entry needs a reason")
}

// load checks the flags, and reads the files that they name.
func (f *gateFlags) load(ctx context.Context, a *app, source *sourceFlags) (err error) {
	for _, name := range f.allowIncomplete {
		if _, err := a.Catalog.Match(name); err != nil && name != allRules {
			return err
		}
	}
	if f.ignoreFile != "" {
		read := func() (scan.IgnoreList, error) {
			return scan.LoadIgnoreList(f.ignoreFile, a.In, a.Catalog, time.Now(), a.progress.log)
		}
		if f.ignored, err = interruptible(ctx, read); err != nil {
			return fmt.Errorf("--ignore-file: %w", err)
		}
	}
	if f.baselineFile == "" {
		return nil
	}
	runner, err := a.runner(source, check.FromCluster)
	if err != nil {
		return err
	}
	read := func() (scan.Baseline, error) { return scan.LoadBaseline(ctx, f.baselineFile, a.In, *runner) }
	if f.baseline, err = interruptible(ctx, read); err != nil {
		return fmt.Errorf("--baseline: %w", err)
	}
	return nil
}

// filter narrows a target's reports to what the user wants to hear of.
func (f *gateFlags) filter(a *app, t *target) scan.Filter {
	return scan.Filter{
		Namespace: t.namespace, Ignored: f.ignored, Baseline: f.baseline.For(t.Source.Cluster().Context),
		FailOn: check.Severity(f.failOn.value), Warn: a.progress.log,
	}
}

func (f *gateFlags) thresholds(a *app) scan.Gate {
	return scan.Gate{FailOn: check.Severity(f.failOn.value), Excused: a.excusedRules(f.allowIncomplete)}
}

func (a *app) excusedRules(allowIncomplete []string) []*check.Rule {
	return filter.Keep(a.Catalog.Rules(), func(rule *check.Rule) bool {
		return slices.ContainsFunc(allowIncomplete, func(name string) bool { return name == allRules || name == rule.ID || name == rule.Plugin() })
	})
}

// exitFor is nil for a pass.
func exitFor(verdict api.Verdict) error {
	switch verdict {
	case api.Pass:
		return nil
	case api.Fail:
		return exit{code: exitFindings}
	}
	return exit{code: exitIncomplete}
}
