package repair

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Reads is what the guards may read, whatever the rule.
func Reads() check.Inputs {
	inputs := check.Inputs{
		OnDemand: []*state.Kind{state.Pods.Kind, state.Nodes.Kind, state.NodeLeases.Kind, state.Claims.Kind, state.Volumes.Kind, state.CSIDrivers.Kind, state.Attachments.Kind, state.Namespaces.Kind},
		Verbs:    []state.Verb{state.RunningPods, state.DesiredPods, state.WatchLeases},
	}
	for _, kind := range state.WorkloadKinds() {
		inputs.OnDemand = append(inputs.OnDemand, kind.Kind)
	}
	return inputs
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

// repair judges every step in advance, allowing for what the earlier ones do.
func (g *guards) repair(v *state.View, repair *check.Repair) check.Verdict {
	var retained []string
	var verdicts []check.Verdict
	for i := range repair.Steps {
		step := &repair.Steps[i]
		verdicts = append(verdicts, g.step(v, step, retained))
		if step.Effect.Retains {
			retained = append(retained, step.Target.Name)
		}
	}
	return all(verdicts...)
}

// step runs the plugins' vetoes, and every guard that applies.
func (g *guards) step(v *state.View, step *check.Step, retained []string) check.Verdict {
	var verdicts []check.Verdict
	for _, veto := range check.Vetoes.All(v) {
		verdicts = append(verdicts, veto(v, step))
	}
	if step.RemovesPod() {
		verdicts = append(verdicts, g.evict(v, step))
	}
	if step.Effect.Fences {
		verdicts = append(verdicts, g.fence(v, step, retained))
	}
	if step.Effect.Unfences {
		verdicts = append(verdicts, g.unfence(v, step.Target.Name))
	}
	if step.Effect.Release != nil {
		verdicts = append(verdicts, g.release(v, step.Effect.Release))
	}
	return settled(v, all(verdicts...))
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
	if pulse := v.WatchedPulse(name); pulse != "" && pulse != state.Frozen {
		return "its Lease is still being renewed"
	}
	return ""
}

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
