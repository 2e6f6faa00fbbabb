// Package guard decides whether a step is safe to take. It only reads.
//
// The functions here skip a read that is pending or has failed, and do not refuse because of it.
// That is safe because the view records every such read, and Judge allows nothing while the view has one.
package guard

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/eviction"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Reads is what the guards may read, whatever the rule.
func Reads() check.Inputs {
	return forecast.Inputs().With(node.Inputs()).With(eviction.Reads()).With(check.Inputs{
		OnDemand: []*state.Kind{state.NodeLeases.Kind, state.Events.Kind},
		Verbs:    []state.Verb{state.WatchLeases, state.SandboxStops},
	})
}

// Guards judge steps by their effect. They read only core state and what the whole
// catalog provides, so no choice of rules or namespace can weaken them.
type Guards struct {
	attest Attestations
	// MeasuredSince is as in eviction.Case.
	MeasuredSince state.Time
	// FromFiles means that the plan is only shown. The guards then require no flag that only replaces a kubelet's answer.
	FromFiles bool
	// allUnverified is findUnverified, worked out once for all the releases of a plan.
	allUnverified func(*state.View) []node.Doubt
}

// New returns the guards for a user who has confirmed these things.
func New(attest Attestations) *Guards {
	g := &Guards{attest: attest}
	g.allUnverified = state.Derive(g.findUnverified)
	return g
}

// Judgement is the guards' verdict on some steps, with the consequences that are forecast for those steps.
type Judgement struct {
	check.Verdict
	Consequences []api.Consequence
	// Warnings say what could not be checked, and what the user has overruled.
	Warnings []string
}

// Obstacle is nil only if the steps are allowed.
func (j Judgement) Obstacle() *check.Block {
	if j.Allowed() || j.Block() != nil {
		return j.Block()
	}
	return Unknown("a safety check could not be completed")
}

// Unknown is the block of a repair for which something could not be read.
func Unknown(gap string) *check.Block {
	return &check.Block{Reason: "it could not be checked whether the repair is safe: " + gap, Remedy: "fix what prevents that check, then run repair again; `kubectl safety rbac --repair` prints the permissions"}
}

// Judge checks each step against the cluster as the earlier steps leave it.
// Repaired are the pods, as namespace/name, that earlier repairs make Ready.
func (g *Guards) Judge(v *state.View, steps []check.Step, repaired []string) Judgement {
	var judgement Judgement
	var verdicts []check.Verdict
	change := forecast.Change{Repaired: repaired}
	for i := range steps {
		step := &steps[i]
		var foreseen eviction.Result
		if addToChange(v, &change, step) {
			outcome := forecast.Of(v, change)
			foreseen = g.foresee(v, step, change, &outcome)
			verdicts = append(verdicts, keepsItsClaims(step, &outcome))
		} else {
			foreseen = g.foreseeDisplaced(v, step)
		}
		verdicts = append(verdicts, g.judgeStep(v, step), leadsToNoHarm(step, foreseen.Consequences, judgement.Consequences))
		judgement.Consequences = Union(judgement.Consequences, foreseen.Consequences)
		judgement.Warnings = slices.Concat(judgement.Warnings, foreseen.Warnings, warnOfPower(v, step))
	}
	api.SortWorstFirst(judgement.Consequences)
	judgement.Verdict = allOf(verdicts...)
	if readsMissing := v.Waiting() || len(v.Gaps()) > 0; readsMissing && judgement.Allowed() {
		judgement.Verdict = check.Undecided()
	}
	return judgement
}

// judgeStep runs the plugins' vetoes, and the guards that do not use the forecast.
func (g *Guards) judgeStep(v *state.View, step *check.Step) check.Verdict {
	var verdicts []check.Verdict
	for _, veto := range check.Vetoes.All(v) {
		verdicts = append(verdicts, veto(v, step))
	}
	if step.RemovesPod() {
		verdicts = append(verdicts, mayEvict(v, step))
	}
	switch step.Effect.Kind() {
	case check.FenceEffect:
		verdicts = append(verdicts, g.mayFence(v, step.Target.Name))
	case check.UnfenceEffect:
		verdicts = append(verdicts, g.mayUnfence(v, step.Target.Name))
	case check.ReleaseEffect:
		verdicts = append(verdicts, g.mayRelease(v, step.Effect.Release()))
	}
	return allOf(verdicts...)
}

// allOf returns the first refusal. If there is none, it allows only if every verdict allows, and is otherwise undecided.
func allOf(verdicts ...check.Verdict) check.Verdict {
	joined := check.Allow()
	for _, verdict := range verdicts {
		if verdict.Block() != nil {
			return verdict
		}
		if !verdict.Allowed() {
			joined = check.Undecided()
		}
	}
	return joined
}
