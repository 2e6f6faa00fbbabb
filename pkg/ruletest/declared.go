package ruletest

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// checkRules runs each rule, plans its repairs, and prepares and verifies every step. It
// fails a rule that reads or writes what it has not declared, which the printed roles would lack.
func (c Case) checkRules(t *testing.T, whole check.Catalog, runner *scan.Runner, look *state.State) {
	var all prepared
	for _, rule := range runner.Rules {
		runs, err := runner.RunRules(t.Context(), look, []*check.Rule{rule})
		if err != nil {
			t.Fatal(err)
		}
		checkReads(t, rule, rule.Inputs.With(whole.Reads()), runs[0].View)
		for _, f := range runs[0].Distinct() {
			if f.Plan != nil {
				one := prepare(t, whole, runner, look, rule, f)
				all = prepared{writes: append(all.writes, one.writes...), refusals: append(all.refusals, one.refusals...)}
			}
		}
	}
	if writes := fixture.JSON(all.writes); !strings.Contains(writes, c.Writes) {
		t.Errorf("no write has %q, and the refusals are %q: %s", c.Writes, all.refusals, writes)
	}
	if !strings.Contains(strings.Join(all.refusals, "\n"), c.Refused) {
		t.Errorf("no refusal has %q: %q", c.Refused, all.refusals)
	}
}

// prepared is what the steps of repairs would send, and why others would not.
type prepared struct {
	writes   []*check.Write
	refusals []string
}

func prepare(t *testing.T, whole check.Catalog, runner *scan.Runner, look *state.State, rule *check.Rule, f check.Finding) prepared {
	var steps []check.Step
	var result prepared
	views, err := source.Resolve(t.Context(), runner.Source, look, func(v *state.View) {
		steps, result = nil, prepared{}
		if repair := f.Plan(runner.Pass(rule, v)); repair != nil {
			steps = repair.Steps
		}
		for _, step := range steps {
			if step.Prepare != nil {
				// A step may refuse because the ones before it have not been taken.
				switch write, err := step.Prepare(v); {
				case err != nil:
					result.refusals = append(result.refusals, err.Error())
				case write != nil:
					result.writes = append(result.writes, write)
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
	checkReads(t, rule, rule.Inputs.With(guard.Reads()).With(whole.Reads()), views[0])
	for _, step := range steps {
		if step.Action != check.Wait && (step.Prepare == nil || !declaresWrite(rule, step)) {
			t.Errorf("%s would %s %s, without a Prepare or without declaring the right", rule.ID, step.Action, step.Target)
		}
	}
	return result
}

func checkReads(t *testing.T, rule *check.Rule, inputs check.Inputs, v *state.View) {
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
