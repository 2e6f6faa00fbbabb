package ruletest

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// checkRules runs each rule, plans its repairs, and prepares and verifies every step. It
// fails a rule that reads or writes what it has not declared, which the printed roles would lack.
func (c Case) checkRules(t *testing.T, runner *check.Runner, look *state.State) {
	var writes []*check.Write
	for _, rule := range runner.Rules {
		passes, err := runner.Look(t.Context(), look, []*check.Rule{rule})
		if err != nil {
			t.Fatal(err)
		}
		checkReads(t, rule, rule.Inputs, passes[0].View)
		for _, f := range passes[0].Findings() {
			if f.Plan != nil {
				writes = append(writes, prepare(t, runner, look, rule, f)...)
			}
		}
	}
	if prepared := fixture.JSON(writes); !strings.Contains(prepared, c.Writes) {
		t.Errorf("no write has %q: %s", c.Writes, prepared)
	}
}

func prepare(t *testing.T, runner *check.Runner, look *state.State, rule *check.Rule, f check.Finding) []*check.Write {
	var steps []check.Step
	var writes []*check.Write
	views, err := check.Resolve(t.Context(), runner.Source, look, func(v *state.View) {
		steps, writes = f.Plan(runner.Pass(rule, v)).Steps, nil
		for _, step := range steps {
			if step.Prepare != nil {
				// A step may refuse because the ones before it have not been taken.
				if write, err := step.Prepare(v); err == nil && write != nil {
					writes = append(writes, write)
				}
			}
			if step.Done != nil {
				_ = step.Done(v)
			}
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	checkReads(t, rule, rule.Inputs.With(repair.Reads()), views[0])
	for _, step := range steps {
		if step.Action != check.Wait && (step.Prepare == nil || !declaresWrite(rule, step)) {
			t.Errorf("%s would %s %s, without a Prepare or without declaring the right", rule.ID, step.Action, step.Target)
		}
	}
	return writes
}

func checkReads(t *testing.T, rule *check.Rule, inputs check.Inputs, v *state.View) {
	inputs = inputs.With(catalog.Reads())
	for _, need := range v.Used() {
		defined := slices.ContainsFunc(inputs.Readings, func(reading *check.Reading) bool { return reading.Verb == need.Verb })
		if !defined && !slices.Contains(inputs.Kinds(), need.Kind) && !slices.Contains(inputs.Verbs, need.Verb) {
			t.Errorf("%s reads what it does not declare: %s %v", rule.ID, need.Verb, need.Kind)
		}
	}
}

func declaresWrite(rule *check.Rule, step check.Step) bool {
	return rule.Local && evidence.IsFile(step.Target) || slices.ContainsFunc(rule.Writes, func(right check.Right) bool {
		return right.Kind.Is(step.Target) && (slices.Contains(right.Verbs, string(step.Action)) || step.Action == check.Evict && right.Subresource == "eviction")
	})
}
