package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
)

// turnPatience is how long a pod that an earlier repair has replaced may take to be Ready.
const turnPatience = time.Minute

const nothingLeft = "there was nothing left to do"

// recheckInTurn repeats the recheck of a repair that waits for an earlier one to take effect.
func (x *executor) recheckInTurn(ctx context.Context, repair plan.Repair) error {
	deadline := time.Now().Add(min(turnPatience, x.VerifyTimeout))
	for {
		if err := x.recheck(ctx, repair); err != nil {
			return err
		}
		first := repair.Jobs[0]
		if !x.waitsForEarlierRepair(first) || time.Now().After(deadline) {
			return nil
		}
		x.Progress(kube.Remaining("waiting: "+first.Reason, deadline))
		if err := kube.Sleep(ctx, 2*time.Second); err != nil {
			return err
		}
		for _, j := range repair.Jobs {
			j.Outcome = ""
			j.Reason = ""
		}
	}
}

func (x *executor) waitsForEarlierRepair(j *plan.Job) bool {
	return j.Turn > 0 && j.WouldNotComeBack() && len(x.changedNodes) > 0
}

// recheck runs the rules again on fresh reads, and rebuilds the repair from that.
// It stops each job whose finding is gone, or that would now do more than the user confirmed.
func (x *executor) recheck(ctx context.Context, repair plan.Repair) error {
	if err := x.awaitAge(ctx, repair); err != nil {
		return err
	}
	if err := x.awaitMeasurements(ctx, repair); err != nil {
		return err
	}
	x.Progress("rechecking: " + repair.Title)
	jobs, err := x.stillFound(ctx, repair.Jobs)
	if err != nil {
		return err
	}
	if err := x.Propose(ctx, x.look, jobs); err != nil {
		return err
	}
	if err := x.Guard(ctx, x.look, jobs, nil); err != nil {
		return err
	}

	permit := plan.PermitOf(repair.PlannedRepair)
	for _, j := range jobs {
		if j.Repair == nil {
			j.Repair = &check.Repair{}
			j.StopAsNeedless(nothingLeft)
		} else if block := j.Repair.Block; block != nil {
			j.Stop(reasonOf(block, j))
		} else if err := permit.Check(j); err != nil {
			j.Stop(err.Error())
		} else {
			repair.Note(j.LeftOut)
		}
	}
	return nil
}

// reasonOf says why a job is blocked. If the job needs approval because of a new consequence, the reason names that consequence.
func reasonOf(block *check.Block, j *plan.Job) string {
	for _, flag := range block.Flags {
		for _, c := range j.Consequences {
			if flag.Flag == guard.FlagAccept && flag.Value == string(c.Kind) {
				return fmt.Sprintf("%s; with --yes, that needs %s %s", c.Summary, flag.Flag, flag.Value)
			}
		}
	}
	if len(block.Flags) > 0 && len(j.Consequences) > 0 {
		return j.Consequences[0].Summary + "; " + block.Reason
	}
	return block.Reason
}

func (x *executor) awaitAge(ctx context.Context, repair plan.Repair) error {
	var wait time.Duration
	for _, j := range repair.Jobs {
		wait = max(wait, j.Repair.MinAge-time.Since(x.Scanned))
	}
	if wait <= 0 || x.dryRun {
		return nil
	}
	x.Log(fmt.Sprintf("waiting %s to make sure that the finding is not transient", wait.Round(time.Second)))
	return kube.Countdown(ctx, wait, "waiting to make sure that the finding is not transient", x.Progress)
}

// stillFound returns the jobs whose findings are confirmed by fresh reads, and stops the other jobs.
func (x *executor) stillFound(ctx context.Context, jobs []*plan.Job) ([]*plan.Job, error) {
	if err := x.refresh(ctx, jobs); err != nil {
		return nil, err
	}
	runs, err := x.Runner.RunRules(ctx, x.look, x.rulesOf(jobs))
	if err != nil {
		return nil, err
	}
	current := map[string]check.Finding{}
	gap := ""
	for _, run := range runs {
		if gaps := run.View.Gaps(); len(gaps) > 0 {
			gap = gaps[0].String()
		}
		for _, f := range run.Distinct() {
			current[f.ID] = f
		}
	}

	var holding []*plan.Job
	for _, j := range jobs {
		again, found := current[j.Finding.ID]
		switch {
		case j.Unscanned:
			// No rule reports this job's finding, so the job's steps do their own checks.
		case found && again.Same(&j.Finding) && again.Plan != nil:
			j.Finding = again
		case !found && x.proofErasedByUs(j, current):
		case gap != "":
			j.Stop("a new check did not confirm the finding: " + gap)
			continue
		default:
			j.StopAsNeedless("a new check no longer shows the finding")
			continue
		}
		holding = append(holding, j)
	}
	return holding, nil
}

// rulesOf returns the rules that made the jobs' findings.
// Once this run has changed a node, it also returns the rules that those rules supersede, for proofErasedByUs.
func (x *executor) rulesOf(jobs []*plan.Job) []*check.Rule {
	var rules []*check.Rule
	for _, j := range jobs {
		if j.Unscanned || slices.Contains(rules, j.Rule) {
			continue
		}
		rules = append(rules, j.Rule)
		if len(x.changedNodes) > 0 {
			superseded := func(other *check.Rule) bool { return slices.Contains(j.Rule.Supersedes, other.ID) }
			rules = append(rules, filter.Keep(x.Catalog.Rules(), superseded)...)
		}
	}
	return rules
}

// proofErasedByUs reports that an earlier repair on the same node has removed the evidence for a job's finding,
// while a superseded rule still reports the symptom on the same pod.
func (x *executor) proofErasedByUs(j *plan.Job, current map[string]check.Finding) bool {
	if !slices.ContainsFunc(j.Finding.Nodes, func(node string) bool { return x.changedNodes[node] }) {
		return false
	}
	for _, weaker := range j.Rule.Supersedes {
		symptom := current[check.FindingID(weaker, j.Finding.Subject)]
		if len(symptom.Objects) > 0 && slices.Contains(j.Finding.Objects, symptom.Objects[0]) {
			return true
		}
	}
	return false
}
