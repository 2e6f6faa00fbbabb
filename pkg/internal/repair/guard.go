package repair

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Reads is what the guards may read, whatever the rule.
func Reads() check.Inputs {
	return forecast.Inputs().With(evidence.Inputs()).With(check.Inputs{
		OnDemand: []*state.Kind{state.NodeLeases.Kind, state.Events.Kind},
		Verbs:    []state.Verb{state.WatchLeases},
	})
}

// guards judge steps by their effect. They read only core state and what the whole
// catalog provides, so no choice of rules or namespace can weaken them.
type guards struct {
	attest    Attestations
	uncleared func(*state.View) []obstacle
}

func newGuards(attest Attestations) *guards {
	g := &guards{attest: attest}
	g.uncleared = state.Derive(g.unclearedNodes)
	return g
}

// judgement is what the guards say of steps, and what they foresee.
type judgement struct {
	check.Verdict
	consequences []forecast.Consequence
}

// steps judges each step, allowing for what the earlier ones do. Mended are the pods that earlier repairs make Ready.
func (g *guards) steps(v *state.View, steps []check.Step, mended []string) judgement {
	var result judgement
	var verdicts []check.Verdict
	change := forecast.Change{Mended: mended}
	for i := range steps {
		step := &steps[i]
		deleted, harm := check.Allow(), check.Allow()
		if extend(v, &change, step) {
			outcome := forecast.Of(v, change)
			deleted, harm = keepsItsClaims(step, &outcome), harmless(step, outcome.Consequences, result.consequences)
			result.consequences = union(result.consequences, outcome.Consequences)
		}
		verdicts = append(verdicts, deleted, g.step(v, step), harm)
	}
	result.Verdict = settled(v, all(verdicts...))
	return result
}

// step runs the plugins' vetoes, and the guards on what no forecast can see.
func (g *guards) step(v *state.View, step *check.Step) check.Verdict {
	var verdicts []check.Verdict
	for _, veto := range check.Vetoes.All(v) {
		verdicts = append(verdicts, veto(v, step))
	}
	if step.RemovesPod() {
		verdicts = append(verdicts, g.evict(v, step))
	}
	if step.Effect.Fences {
		verdicts = append(verdicts, g.fence(v, step.Target.Name))
	}
	if step.Effect.Unfences {
		verdicts = append(verdicts, g.unfence(v, step.Target.Name))
	}
	if step.Effect.Release != nil {
		verdicts = append(verdicts, g.release(v, step.Effect.Release))
	}
	return all(verdicts...)
}

// all is the first refusal. Without one, it allows only if every verdict does.
func all(verdicts ...check.Verdict) check.Verdict {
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

// settled withdraws an approval that was given while a read was pending or had failed.
func settled(v *state.View, verdict check.Verdict) check.Verdict {
	if verdict.Allowed() && (v.Waiting() || len(v.Gaps()) > 0) {
		return check.Undecided()
	}
	return verdict
}

// blockOf is nil only for a step that is allowed.
func blockOf(verdict check.Verdict) *check.Block {
	if verdict.Allowed() || verdict.Block() != nil {
		return verdict.Block()
	}
	return unknown("a guard could not decide")
}

// notLive says why a node cannot be trusted to stop a pod, or returns "".
func notLive(v *state.View, name string) string {
	node, presence := state.Nodes.Get(v, "", name)
	switch {
	case presence == state.Unknown:
		return ""
	case presence == state.Absent:
		return "node " + name + " no longer exists"
	case !node.Ready() && node.ReadyCondition().Status != "False":
		// Only a live kubelet says False, as it does while its CNI is down.
		return "node " + name + " is not Ready"
	}
	read, ok := v.Runtime(name)
	switch {
	case !ok, read.Outcome == state.Complete, read.Outcome == state.Unsupported:
		return ""
	case !read.Denied():
		return fmt.Sprintf("the kubelet of %s does not answer: %s", name, read.Reason)
	}
	if pulse := v.WatchedPulse(name); pulse != "" && pulse != state.Beating {
		return "the Lease of node " + name + " is not being renewed"
	}
	return ""
}

// signOfLife says what contradicts the word that a node is powered off, or returns "".
func signOfLife(v *state.View, name string) string {
	read, ok := v.Runtime(name)
	switch {
	case !ok:
		return ""
	case read.Outcome == state.Complete, read.Outcome == state.Unsupported:
		return "its kubelet answers"
	case read.Outcome == state.Refused:
		return "something on it answered, so its containers may be running: " + read.Reason
	}
	if read.Cause == state.CauseTunnel {
		v.Notice(fmt.Sprintf("whether %s is off could not be checked: %s", name, read.Reason))
	}
	if renewed(v.WatchedPulse(name)) {
		return "its Lease is still being renewed"
	}
	return ""
}

// renewed reports a Lease that has moved at all.
func renewed(pulse state.Pulse) bool { return pulse == state.Beating || pulse == state.Faltering }

func (g *guards) poweredOff(node string) bool { return slices.Contains(g.attest.PoweredOff, node) }

func askPoweredOff(node string) check.Ask {
	return check.Ask{
		Flag: flagPoweredOff, Value: node,
		Question: fmt.Sprintf("Have you seen, in your cloud or hardware console, that %s is powered off and will stay off?", node),
	}
}

func refusedPoweredOff(node, sign string) check.Verdict {
	return check.Refuse(
		fmt.Sprintf("%s %s is refused: %s", flagPoweredOff, node, sign),
		"power the machine off, or bring its kubelet back; then run repair again")
}
