// Package execute is the one door for writes. It rechecks each repair of a plan, journals it, sends it and verifies it.
package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/journal"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// executor applies one plan.
type executor struct {
	*plan.Session
	client  *kube.Client
	journal *journal.Writer
	// operator is who runs the repairs. It is nil in a dry run.
	operator *api.Operator
	dryRun   bool

	look     *state.State
	listedAt time.Time
	// changedNodes are those of the findings that this run has written for.
	changedNodes map[string]bool
	// allowed holds the answers to access reviews.
	allowed map[access]bool
	// written are the current repair's writes, which have yet to get their Events.
	written       []*request
	withoutEvents map[string]bool
}

// Apply runs the plan's pending repairs and records their outcomes in it. With
// dryRun, the server judges the first change that each would make, and stores nothing.
// The error is for what stopped the whole run.
func Apply(ctx context.Context, s *plan.Session, p *plan.Plan, dryRun bool) (err error) {
	cluster := s.Runner.Source.Cluster()
	if cluster.UID == "" && s.Config != nil {
		return errors.New("cannot identify the cluster, because it is forbidden to get namespace kube-system; `kubectl safety rbac --repair` prints the permissions that are needed")
	}
	if err := plan.Applicable(&p.Plan, cluster, s.Runner.Source.Now()); err != nil {
		return err
	}
	x := &executor{Session: s, dryRun: dryRun, changedNodes: map[string]bool{}, allowed: map[access]bool{}, withoutEvents: map[string]bool{}}
	if x.client, err = kube.NewWriter(s.Config); err != nil {
		return err
	}
	if !dryRun {
		if x.journal, err = journal.Open(s.JournalPath, cluster); err != nil {
			return err
		}
		p.Journal = x.journal.Path()
		s.Writing = true
		defer func() { s.Writing = false }()
		x.operator = x.identify(ctx)
		defer func() { err = errors.Join(err, x.journal.Close()) }()
	}

	before, err := x.hazardsBefore(ctx)
	if err != nil {
		return err
	}
	var failed []*plan.Job
	for _, repair := range p.Runnable() {
		if slices.ContainsFunc(failed, repair.Jobs[0].IsStoppedBy) {
			repair.Outcome = api.Dropped
			repair.Note("the repair was not tried, because the same repair has just failed on another object")
			continue
		}
		err := x.apply(ctx, repair)
		x.leaveEvents(ctx, repair)
		s.Log(fmt.Sprintf("%s: %s", repair.Outcome, repair.Title))
		if err != nil {
			return err
		}
		if repair.Outcome == api.Failed {
			failed = append(failed, repair.Jobs[0])
		}
	}
	return x.judgeOutcome(ctx, p, before)
}

func (x *executor) apply(ctx context.Context, repair plan.Repair) error {
	repair.Outcome = api.Dropped
	if err := x.recheckInTurn(ctx, repair); err != nil {
		repair.Note("the repair was not started: " + err.Error())
		return err
	}
	x.checkRights(ctx, repair.Jobs)
	jobs := filter.Keep(repair.Jobs, func(j *plan.Job) bool { return j.Outcome == "" })
	err := x.journalBegin(jobs)
	if err == nil {
		err = x.askNetwork(ctx, repair)
	}
	if err == nil {
		var release func()
		release, err = x.runAlone(ctx, jobs)
		defer release() // Only once things have been put back.
	}
	// Findings that share their first step, such as a fence, are all repaired by one write of it.
	written := map[plan.StepKey]bool{}
	for _, j := range jobs {
		written[j.FirstStep()] = written[j.FirstStep()] || j.Wrote
		for _, node := range j.Finding.Nodes {
			if j.Wrote {
				x.changedNodes[node] = true
			}
		}
	}
	for _, j := range jobs {
		switch {
		case j.Outcome != "":
		case err != nil:
			j.Stop("stopped: " + err.Error() + "; run repair again to finish")
		case written[j.FirstStep()]:
			j.Outcome = api.Repaired
		default:
			j.StopAsNeedless(nothingLeft)
		}
	}
	err = errors.Join(err, x.reverse(ctx, jobs))
	conclude(repair)
	if journalErr := x.journalEnd(jobs); err == nil {
		err = journalErr
	}
	return err
}

// conclude gives a repair the outcome of its jobs that matters most.
func conclude(r plan.Repair) {
	counts := map[api.Outcome]int{}
	for _, j := range r.Jobs {
		counts[j.Outcome]++
	}
	for _, outcome := range []api.Outcome{api.Dropped, api.Accepted, api.Repaired, api.Failed} {
		if counts[outcome] > 0 {
			r.Outcome = outcome
		}
	}
	if len(r.Jobs) > 1 && counts[r.Outcome] < len(r.Jobs) {
		r.Note(fmt.Sprintf("%d repaired, %d dropped, %d failed", counts[api.Repaired], counts[api.Dropped], counts[api.Failed]))
	}
	for _, j := range r.Jobs {
		r.Note(j.Reason)
	}
}
