package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// listLifetime is how long one list of the cluster serves rechecks. What a
// repair is about is read again whatever the age of the list.
const listLifetime = 2 * time.Minute

// recheck runs the rules again on fresh reads, and rebuilds the repair from
// that. It drops each job that no longer holds, or has outgrown its permission.
func (x *executor) recheck(ctx context.Context, repair *Planned) error {
	if err := x.awaitAge(ctx, repair); err != nil {
		return err
	}
	x.Progress("rechecking: " + repair.Title)
	current, gap, err := x.findAgain(ctx, repair)
	if err != nil {
		return err
	}
	var jobs []*job
	for _, j := range repair.jobs {
		if again, ok := current[j.finding.ID]; !j.standing {
			if ok && again.Same(&j.finding) && again.Plan != nil {
				j.finding = again
			} else if ok || !x.erasedByUs(j, current) {
				j.stop(cmp.Or(gap, "a fresh check no longer shows it"))
				continue
			}
		}
		jobs = append(jobs, j)
	}

	if err := x.propose(ctx, x.look, jobs); err != nil {
		return err
	}
	if err := x.guard(ctx, x.look, jobs, nil); err != nil {
		return err
	}
	allowed := repair.permit()
	for _, j := range jobs {
		switch {
		case j.repair == nil:
			j.repair = &check.Repair{}
			j.stop("there was nothing left to do")
		case j.repair.Block != nil:
			j.stop(j.repair.Block.Reason)
		case allowed.exceeded(j.repair) != "":
			j.stop(allowed.exceeded(j.repair))
		case unforeseen(repair.Consequences, j.consequences) != "":
			j.stop(unforeseen(repair.Consequences, j.consequences))
		default:
			repair.note(j.leftOut)
		}
	}
	return nil
}

// erasedByUs reports a finding whose proof an earlier repair on its node has
// erased, while a weaker rule still sees the same pod's symptom.
func (x *executor) erasedByUs(j *job, current map[string]check.Finding) bool {
	if !slices.ContainsFunc(j.finding.Nodes, func(node string) bool { return x.changedNodes[node] }) {
		return false
	}
	for _, weaker := range j.rule.Supersedes {
		if symptom, ok := current[check.FindingID(weaker, j.finding.Subject)]; ok && len(symptom.Objects) > 0 && slices.Contains(j.finding.Objects, symptom.Objects[0]) {
			return true
		}
	}
	return false
}

// turnPatience is how long a pod that an earlier repair has replaced may take to be Ready.
const turnPatience = time.Minute

// recheckInTurn repeats the recheck of a repair that waits for an earlier one to take effect.
func (x *executor) recheckInTurn(ctx context.Context, repair *Planned) error {
	deadline := time.Now().Add(min(turnPatience, x.VerifyTimeout))
	for {
		err := x.recheck(ctx, repair)
		j := repair.jobs[0]
		if err != nil || j.turn == 0 || !j.wouldNotComeBack() || len(x.changedNodes) == 0 || time.Now().After(deadline) {
			return err
		}
		x.Progress(kube.Remaining("waiting: "+j.reason, deadline))
		if err := kube.Sleep(ctx, 2*time.Second); err != nil {
			return err
		}
		for _, j := range repair.jobs {
			j.outcome, j.reason = "", ""
		}
	}
}

func (x *executor) awaitAge(ctx context.Context, repair *Planned) error {
	var wait time.Duration
	for _, j := range repair.jobs {
		wait = max(wait, j.repair.MinAge-time.Since(x.scanned))
	}
	if wait <= 0 || x.dryRun {
		return nil
	}
	x.Log(fmt.Sprintf("waiting %s, to be sure that it is not a passing state", wait.Round(time.Second)))
	return kube.Countdown(ctx, wait, "waiting, to be sure that it is not a passing state", x.Progress)
}

// findAgain reads afresh the repair's objects, and the kubelets and pods of its
// nodes, and returns what its rules find now.
func (x *executor) findAgain(ctx context.Context, repair *Planned) (current map[string]check.Finding, gap string, err error) {
	var rules []*check.Rule
	nodes, names := map[string]bool{}, map[string]bool{}
	var needs []state.Need
	for _, j := range repair.jobs {
		if !j.standing && !slices.Contains(rules, j.rule) {
			rules = append(rules, j.rule)
			rules = append(rules, x.weakerRules(j.rule)...)
		}
		for _, node := range j.finding.Nodes {
			nodes[node] = true
			needs = append(needs, state.Need{Verb: state.List, Kind: state.Pods.Kind, Scope: state.OnNode(node)})
		}
		for _, ref := range j.finding.Objects {
			names[ref.Key()] = true
			if kind := x.Runner.Schema.Kind(ref.APIVersion, ref.Kind); kind != nil {
				needs = append(needs, state.Need{Verb: state.Get, Kind: kind, Scope: state.Scope{Namespace: ref.Namespace}, Name: ref.Name})
			}
		}
	}

	if x.look == nil || time.Since(x.listedAt) > listLifetime {
		x.look, x.listedAt = x.Runner.NewState(), time.Now()
	} else {
		x.look = x.look.Fork(x.Runner.Source.Now(), func(need state.Need) bool {
			// What was read to confirm other findings need not be read again for this one.
			ofPod := need.Verb == state.PodProxy || need.Verb == state.PodLog || need.Verb == state.Get && need.Kind == state.Pods.Kind
			read, _ := x.look.Read(need)
			return wholeList(need) && read.Outcome != state.Failed || need.Verb == state.RunningPods && !nodes[need.Name] || ofPod && !names[state.Key(need.Namespace, need.Name)]
		})
		_, err := check.Resolve(ctx, x.Runner.Source, x.look, func(v *state.View) {
			for _, need := range needs {
				v.Ask(need)
			}
		})
		if err != nil {
			return nil, "", err
		}
	}
	passes, err := x.Runner.Look(ctx, x.look, rules)
	if err != nil {
		return nil, "", err
	}
	current = map[string]check.Finding{}
	for _, pass := range passes {
		if gaps := pass.Gaps(); len(gaps) > 0 {
			gap = "a fresh check did not confirm it: " + gaps[0]
		}
		for _, f := range pass.Findings() {
			current[f.ID] = f
		}
	}
	return current, gap, nil
}

// weakerRules matter only once this run has changed something.
func (x *executor) weakerRules(rule *check.Rule) []*check.Rule {
	return slices.DeleteFunc(x.Catalog.Rules(), func(other *check.Rule) bool {
		return len(x.changedNodes) == 0 || !slices.Contains(rule.Supersedes, other.ID)
	})
}

func wholeList(need state.Need) bool { return need.Verb == state.List && need.Scope == state.Scope{} }
