package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const notFenced = "the node is not fenced, because "

// isAnswered reports an informational finding about nothing but a node that the user has said is off. Its advice is to see to just that.
func (s *Session) isAnswered(f *check.Finding) bool {
	if f.Severity != check.Info || f.Repairable || len(f.Objects) != 1 {
		return false
	}
	return state.Nodes.Is(f.Objects[0]) && slices.Contains(s.Attest.PoweredOff, f.Objects[0].Name)
}

// explainUnfenced says of each node of --powered-off why no repair fences it. A fence that is blocked has its own reason.
func (s *Session) explainUnfenced(ctx context.Context, result *scan.Result, jobs []*Job) ([]string, error) {
	var notes []string
	_, err := source.Resolve(ctx, s.Runner.Source, s.FirstLook, func(v *state.View) {
		notes = nil
		for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Attest.PoweredOff))) {
			if why := s.whyNotFenced(v, result, jobs, name); why != "" {
				notes = append(notes, fmt.Sprintf("%s %s: %s", guard.FlagPoweredOff, name, why))
			}
		}
	})
	return notes, err
}

// explainKeptFences is for an empty plan, which surprises a user who came to remove a fence too early.
func (s *Session) explainKeptFences() []string {
	var down []string
	for _, record := range state.Nodes.Where(s.FirstLook.View(), (*state.Node).Fenced) {
		if !record.Ready() && !slices.Contains(s.Attest.PoweredOff, record.Name) {
			down = append(down, record.Name)
		}
	}
	if len(down) == 0 {
		return nil
	}
	return []string{"the out-of-service taint stays on " + text.Some(down, 3) + ", because it is only removed from a node that has rebooted and is Ready."}
}

// whyNotFenced returns "" if there is nothing to explain.
func (s *Session) whyNotFenced(v *state.View, result *scan.Result, jobs []*Job, name string) string {
	record := state.Nodes.Find(v, "", name)
	if record != nil && record.Ready() {
		return "the node is Ready, so it is not fenced. If it has just been powered off, run this again in a minute."
	}
	if !s.Attest.Fence || slices.ContainsFunc(jobs, func(j *Job) bool { return j.fences(name) && s.isChosen(j) }) {
		return ""
	}
	status, fencer := node.Of(v, name), node.FencerOf(v, record)
	switch {
	case status.Condition == node.Unknown:
		return notFenced + status.Proof + "."
	case record == nil:
		return notFenced + "its Node object has been deleted. Kubernetes deletes the node's pods by itself."
	case fencer != nil:
		return notFenced + fencer.Name + " is fencing it, and may power it on again."
	case record.Fenced():
		return "the node is already fenced."
	case status.Condition == node.Reporting, status.Condition == node.MachineUp:
		return notFenced + "it seems to be running: " + status.Proof + "."
	case status.Alive:
		return fmt.Sprintf(notFenced+"it renewed its Lease within the last %.0f s. If it has just been powered off, run this again in a minute.", state.LeaseWatch.Seconds())
	}
	return s.whyNoFindingFences(v, result, jobs, name)
}

// whyNoFindingFences is about a node that could be fenced.
func (s *Session) whyNoFindingFences(v *state.View, result *scan.Result, jobs []*Job, name string) string {
	if i := slices.IndexFunc(jobs, func(j *Job) bool { return j.fences(name) }); i >= 0 {
		return fmt.Sprintf(notFenced+"--only or --plan leaves out finding %s, whose repair is the fence.", jobs[i].Finding.ID)
	}
	wouldFence := func(hidden api.Suppressed) bool {
		return mayFence(s.Catalog.Rule(hidden.Rule)) && slices.Contains(hidden.Nodes, name)
	}
	if slices.ContainsFunc(result.Suppressed, wouldFence) {
		return notFenced + "the ignore file hides the findings on the node."
	}
	if s.Namespace != "" {
		return notFenced + "a fence affects the whole node, and -n limits this run to namespace " + s.Namespace + ". Run repair without -n."
	}
	if unrun := s.unrunRulesThatFence(result); len(unrun) > 0 {
		return notFenced + "these rules, which could call for a fence, were left out or could not be checked: " + text.Some(unrun, 3) + "."
	}
	if i := slices.IndexFunc(jobs, func(j *Job) bool { return j.couldNeedFence(name) }); i >= 0 {
		return fmt.Sprintf(notFenced+"a fence alone would not resolve %s on %s. Follow the advice of that finding.", jobs[i].Rule.ID, jobs[i].Finding.Subject)
	}
	why := notFenced + "no fence is needed: no stateful pod is left on the node, and no pod waits for one of its disks. The pods that ran there stopped with the machine."
	if slices.ContainsFunc(v.PodsOn(name), func(pod *state.Pod) bool { return pod.Live() && !pod.Mirror() && !pod.ControlledBy("DaemonSet") }) {
		why += " Kubernetes evicts the node's other pods by itself, by default after 5 minutes."
	}
	return why
}

func (s *Session) unrunRulesThatFence(result *scan.Result) []string {
	var unrun []string
	for _, rule := range s.Catalog.Rules() {
		ran := slices.ContainsFunc(result.Coverage, func(c api.Coverage) bool { return c.Rule == rule.ID && c.Status != check.Incomplete })
		if mayFence(rule) && !ran {
			unrun = append(unrun, rule.ID)
		}
	}
	return unrun
}

// mayFence goes by the permissions of a rule's repairs. A fence needs them all, and nothing else that we do needs them together.
func mayFence(rule *check.Rule) bool {
	for _, needed := range steps.FenceRights() {
		if !slices.ContainsFunc(rule.Writes, func(right check.Right) bool { return right.Kind == needed.Kind }) {
			return false
		}
	}
	return true
}

// couldNeedFence reports a finding on a node, by a rule whose repair is a fence.
func (j *Job) couldNeedFence(name string) bool {
	return mayFence(j.Rule) && slices.Contains(j.Finding.Nodes, name)
}

// fences is also true of a repair that is blocked before its steps are known.
func (j *Job) fences(name string) bool { return j.Repair != nil && j.couldNeedFence(name) }
