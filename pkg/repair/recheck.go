package repair

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/api"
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
			if !ok || !again.Same(&j.finding) || again.Plan == nil {
				j.stop(cmp.Or(gap, "a fresh look no longer shows it"))
				continue
			}
			j.finding = again
		}
		jobs = append(jobs, j)
	}

	if err := x.propose(ctx, x.look, jobs); err != nil {
		return err
	}
	if err := x.guard(ctx, x.look, jobs); err != nil {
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
		}
	}
	return nil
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
	return api.Sleep(ctx, wait)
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
			gap = "a fresh look did not confirm it: " + gaps[0]
		}
		for _, f := range pass.Findings() {
			current[f.ID] = f
		}
	}
	return current, gap, nil
}

func wholeList(need state.Need) bool { return need.Verb == state.List && need.Scope == state.Scope{} }
