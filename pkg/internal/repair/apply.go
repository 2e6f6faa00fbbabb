package repair

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// executor applies one plan.
type executor struct {
	*Session
	client  *kube.Client
	journal *journal
	dryRun  bool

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
func (s *Session) Apply(ctx context.Context, plan *Plan, dryRun bool) (err error) {
	cluster := s.Runner.Source.Cluster()
	if cluster.UID == "" && s.Config != nil {
		return errors.New("cannot tell which cluster this is: forbidden to get namespace kube-system; `kubectl safety rbac --repair` prints the rights needed")
	}
	if err := plan.Applicable(cluster, s.Runner.Source.Now()); err != nil {
		return err
	}
	x := &executor{Session: s, dryRun: dryRun, changedNodes: map[string]bool{}, allowed: map[access]bool{}, withoutEvents: map[string]bool{}}
	if x.client, err = kube.NewWriter(s.Config); err != nil {
		return err
	}
	if !dryRun {
		if x.journal, err = openJournal(s.JournalPath, cluster); err != nil {
			return err
		}
		plan.Journal, x.journal.operator = x.journal.file.Name(), x.identify(ctx)
		defer func() { err = errors.Join(err, x.journal.file.Close()) }()
	}

	before, err := x.hazardsBefore(ctx)
	if err != nil {
		return err
	}
	brokenSeries := map[string]bool{}
	for _, repair := range plan.Runnable() {
		series := repair.jobs[0].repair.Series
		if brokenSeries[series] {
			repair.Outcome = Dropped
			repair.note("not tried, because the same repair has just failed on another target")
			continue
		}
		err := x.apply(ctx, repair)
		x.leaveEvents(ctx, repair)
		s.Log(fmt.Sprintf("%s: %s", repair.Outcome, repair.Title))
		if err != nil {
			return err
		}
		brokenSeries[series] = series != "" && repair.Outcome == Failed
	}
	return x.judgeOutcome(ctx, plan, before)
}

func (x *executor) apply(ctx context.Context, repair *Planned) error {
	repair.Outcome = Dropped
	if err := x.recheckInTurn(ctx, repair); err != nil {
		repair.note("not started: " + err.Error())
		return err
	}
	x.checkRights(ctx, repair.jobs)
	jobs := slices.DeleteFunc(slices.Clone(repair.jobs), func(j *job) bool { return j.outcome != "" })
	err := x.journal.begin(jobs)
	if err == nil {
		err = x.run(ctx, jobs)
	}
	// Findings that share their first step, such as a fence, are all repaired by one write of it.
	written := map[stepKey]bool{}
	for _, j := range jobs {
		written[j.firstStep()] = written[j.firstStep()] || j.wrote
		for _, node := range j.finding.Nodes {
			if j.wrote {
				x.changedNodes[node] = true
			}
		}
	}
	for _, j := range jobs {
		switch {
		case j.outcome != "":
		case err != nil:
			j.stop("stopped: " + err.Error() + "; run repair again to finish")
		case written[j.firstStep()]:
			j.outcome = Repaired
		default:
			j.outcome, j.reason = Dropped, "there was nothing left to do"
		}
	}
	repair.conclude()
	if journalErr := x.journal.end(jobs); err == nil {
		err = journalErr
	}
	return err
}

func (r *Planned) conclude() {
	counts := map[Outcome]int{}
	for _, j := range r.jobs {
		counts[j.outcome]++
	}
	for _, outcome := range []Outcome{Dropped, Accepted, Repaired, Failed} {
		if counts[outcome] > 0 {
			r.Outcome = outcome
		}
	}
	if len(r.jobs) > 1 && counts[r.Outcome] < len(r.jobs) {
		r.note(fmt.Sprintf("%d repaired, %d dropped, %d failed", counts[Repaired], counts[Dropped], counts[Failed]))
	}
	for _, j := range r.jobs {
		r.note(j.reason)
	}
}
