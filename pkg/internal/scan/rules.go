package scan

import (
	"context"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// RuleRun is the last run of one rule on a state: what it read, and what it said.
type RuleRun struct {
	Rule *check.Rule
	View *state.View
	check.Result
}

// Distinct returns the findings. Of two with one ID, it has the worse.
func (run *RuleRun) Distinct() []check.Finding {
	worst, _ := splitRepeats(slices.Clone(run.Findings))
	return worst
}

// NewState starts a check in which nothing has been read.
func (r *Runner) NewState() *state.State {
	s := state.New(r.Source.Now())
	s.Strict = r.Strict
	s.PoweredOff = r.PoweredOff
	s.Schema = r.Schema
	s.Advisory = r.Settings.Change != nil
	return s
}

// Pass prepares a run of one of a rule's functions.
func (r *Runner) Pass(rule *check.Rule, v *state.View) *check.Pass {
	return check.NewPass(rule, v, r.Settings)
}

// RunRules runs each rule on a state until it has all that it asks for.
func (r *Runner) RunRules(ctx context.Context, s *state.State, rules []*check.Rule) ([]*RuleRun, error) {
	if err := r.prefetch(ctx, s, rules); err != nil {
		return nil, err
	}
	runs := make([]*RuleRun, len(rules))
	checks := make([]func(*state.View), len(rules))
	for i, rule := range rules {
		checks[i] = func(v *state.View) { runs[i] = r.runRule(rule, v) }
	}
	_, err := source.Resolve(ctx, r.Source, s, checks...)
	return runs, err
}

func (r *Runner) runRule(rule *check.Rule, v *state.View) *RuleRun {
	pass := r.Pass(rule, v)
	if kind := rule.Inputs.Requires; kind != nil && notServed(v, kind) {
		pass.NotApplicable("the cluster has no " + kind.String())
	} else {
		rule.Check(pass)
	}
	return &RuleRun{Rule: rule, View: v, Result: pass.Result()}
}

func notServed(v *state.View, kind *state.Kind) bool {
	read, _ := v.Ask(source.WholeList(kind))
	return read.Outcome == state.NotServed
}

// prefetch reads node evidence and the kinds that decide which rules apply, then
// the lists of the rules that do.
func (r *Runner) prefetch(ctx context.Context, s *state.State, rules []*check.Rule) error {
	needs := map[state.Need]bool{}
	for _, rule := range rules {
		if kind := rule.Inputs.Requires; kind != nil {
			needs[source.WholeList(kind)] = true
		}
		if slices.Contains(rule.Inputs.Verbs, state.NodeEvidence) {
			needs[state.Need{Verb: state.NodeEvidence}] = true
		}
	}
	if err := source.Fill(ctx, r.Source, s, needs); err != nil {
		return err
	}
	for _, rule := range rules {
		if read, _ := s.Read(source.WholeList(rule.Inputs.Requires)); read.Outcome == state.NotServed {
			continue
		}
		for _, kind := range rule.Inputs.Lists {
			needs[source.WholeList(kind)] = true
		}
	}
	return source.Fill(ctx, r.Source, s, needs)
}
