package repair

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// writeAttempts bounds how often a write is rebuilt after losing a race.
	writeAttempts = 6
	// budgetPatience lets a PodDisruptionBudget catch up with the last replacement.
	budgetPatience = 2 * time.Second
	maxBatch       = 50
	// batchPause is longer than a waiting allocator sleeps between its tries.
	batchPause = 1200 * time.Millisecond
)

// run takes jobs through their steps: unlocked ones one by one, locked ones in batches.
func (x *executor) run(ctx context.Context, jobs []*job) error {
	for {
		for _, j := range jobs {
			for j.active() && len(j.step().Locks) == 0 {
				step := j.step()
				if err := x.write(ctx, []*job{j}, nil); err != nil {
					return err
				}
				if err := x.verify(ctx, map[*job][]*check.Step{j: {step}}); err != nil {
					return err
				}
			}
		}
		first := slices.IndexFunc(jobs, (*job).active)
		if first < 0 {
			return nil
		}
		locks := jobs[first].step().Locks
		if err := x.runLocked(ctx, jobs, locks); err != nil {
			return err
		}
	}
}

func needing(jobs []*job, locks []state.Ref) []*job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return !j.active() || !slices.Equal(j.step().Locks, locks) })
}

func (x *executor) runLocked(ctx context.Context, jobs []*job, locks []state.Ref) error {
	taken := map[*job][]*check.Step{}
	size, setbacks := maxBatch, 0
	for waiting := needing(jobs, locks); len(waiting) > 0; {
		batch, progress := waiting[:min(size, len(waiting))], stepsTaken(jobs)
		x.Progress(fmt.Sprintf("writing under %s: %d left", locks[0], len(waiting)))
		err := x.underLocks(ctx, locks, func(ctx context.Context, h *hold) error {
			for ; len(batch) > 0; batch = needing(batch, locks) {
				for _, j := range batch {
					taken[j] = append(taken[j], j.step())
				}
				if err := x.write(ctx, batch, h); err != nil {
					return err
				}
			}
			return nil
		})
		if lost, ok := errors.AsType[*lockError](err); ok && ctx.Err() == nil {
			// A slow server needs smaller batches to finish within one hold.
			size = max(size/3, 1)
			if stepsTaken(jobs) > progress {
				setbacks = 0
			}
			if setbacks++; lost.final || setbacks == writeAttempts {
				for _, j := range needing(jobs, locks) {
					j.fail(lost.withAdvice())
				}
			}
		} else if err != nil {
			return err
		} else {
			size, setbacks = min(size*2, maxBatch), 0
		}
		if waiting = needing(jobs, locks); len(waiting) > 0 && !x.dryRun {
			if err := kube.Sleep(ctx, batchPause); err != nil {
				return err
			}
		}
	}
	return x.verify(ctx, taken)
}

func stepsTaken(jobs []*job) int {
	count := 0
	for _, j := range jobs {
		count += j.next
	}
	return count
}

// fresh returns a state in which everything but whole lists is read again.
// Kubelets other than those of the given jobs keep their answers.
func (x *executor) fresh(jobs []*job) *state.State {
	return x.look.Fork(x.Runner.Source.Now(), func(need state.Need) bool {
		return wholeList(need) || need.Verb == state.RunningPods &&
			!slices.ContainsFunc(jobs, func(j *job) bool { return slices.Contains(j.finding.Nodes, need.Name) })
	})
}

// write makes each job's current write and moves it on, or ends the job. A
// write that loses a race, or whose reply is lost, is never just sent again: it
// is built again from fresh reads, and may turn out to be done or refused.
func (x *executor) write(ctx context.Context, jobs []*job, h *hold) error {
	for attempt := 1; len(jobs) > 0; attempt++ {
		requests, err := x.prepare(ctx, jobs)
		if err != nil {
			return err
		}
		if err := x.send(ctx, requests, h); err != nil {
			return err
		}
		jobs = nil
		pause := time.Duration(attempt) * 50 * time.Millisecond
		for _, r := range requests {
			for _, j := range r.jobs {
				if x.settle(j, r, attempt == writeAttempts) {
					jobs = append(jobs, j)
				}
			}
			if r.verdict == overBudget || r.verdict == uncertain && h == nil {
				pause = budgetPatience
			}
		}
		if len(jobs) > 0 {
			if err := kube.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle records what a reply means for a job, and reports whether to try again.
func (x *executor) settle(j *job, r *request, last bool) bool {
	switch {
	case r.verdict == applied && x.dryRun && !j.step().Effect.Announces:
		j.outcome = Accepted
	case r.verdict == applied:
		j.next++
	case r.verdict != rejected && !last:
		return true
	case r.verdict == overBudget:
		j.stop(fmt.Sprintf("a PodDisruptionBudget does not allow evicting %s now; run repair again when it does", r.target.Key()))
	default:
		j.fail(fmt.Sprintf("could not %s %s: %v", r.action, r.target, r.err))
	}
	return false
}

// prepare builds the requests for the jobs' current steps, from fresh reads.
func (x *executor) prepare(ctx context.Context, jobs []*job) ([]*request, error) {
	type prepared struct {
		write *check.Write
		err   error
	}
	results := map[*job]prepared{}
	g := newGuards(x.Attest)
	err := x.forEach(ctx, x.fresh(jobs), jobs,
		func(j *job, v *state.View) {
			var result prepared
			step := j.step()
			if step.Prepare != nil {
				result.write, result.err = step.Prepare(v)
			}
			if result.write != nil {
				if reason := x.objection(v, g, j); reason != "" {
					result = prepared{err: errors.New(reason)}
				}
			}
			if result.write != nil && !x.dryRun {
				if err := stillAnnounced(v, j); err != nil {
					result = prepared{err: err}
				}
			}
			results[j] = result
		},
		func(j *job, gap string) { j.fail("could not check just before the write: " + gap) })
	if err != nil {
		return nil, err
	}
	var requests []*request
	for _, j := range jobs {
		switch result := results[j]; {
		case j.outcome != "":
		case result.err != nil:
			j.stop(result.err.Error())
		case result.write == nil:
			j.next++
		default:
			requests = join(requests, j, result.write)
		}
	}
	return requests, nil
}

// objection guards a job's current step just before its write, and returns "" if it may be sent.
func (x *executor) objection(v *state.View, g *guards, j *job) string {
	if err := stillRetained(v, j); err != nil {
		return err.Error()
	}
	judged := g.steps(v, []check.Step{*withoutNodeChecks(j.step())}, nil)
	if block := blockOf(judged.Verdict); block != nil {
		return block.Reason
	}
	return unforeseen(j.consequences, judged.consequences)
}

// withoutNodeChecks spares the release of a pod's address from asking every node at each write.
// The recheck has, and no node can have taken the address since without changing its entry.
func withoutNodeChecks(step *check.Step) *check.Step {
	if release := step.Effect.Release; release == nil || release.Holder == "" && len(step.Locks) == 0 {
		return step
	}
	spared := *step
	spared.Effect.Release = nil
	return &spared
}

// stillAnnounced fails if what a job has told other runs has been withdrawn or overruled.
func stillAnnounced(v *state.View, j *job) error {
	for _, step := range j.repair.Steps[:j.next] {
		if !step.Effect.Announces {
			continue
		}
		if write, err := step.Prepare(v); err != nil {
			return err
		} else if write != nil {
			return fmt.Errorf("someone has withdrawn %s", step.Target)
		}
	}
	return nil
}

// verify waits until the steps that jobs have taken show their outcome.
func (x *executor) verify(ctx context.Context, taken map[*job][]*check.Step) error {
	var jobs []*job
	limit := x.VerifyTimeout
	for j, steps := range taken {
		if j.outcome == "" && !x.dryRun {
			jobs = append(jobs, j)
		}
		for _, step := range steps {
			limit = max(limit, x.VerifyTimeout+step.Patience)
		}
	}
	deadline := time.Now().Add(limit)
	for pause := 200 * time.Millisecond; len(jobs) > 0; pause = min(pause*3/2, time.Second) {
		waiting := map[*job]error{}
		err := x.forEach(ctx, x.fresh(jobs), jobs,
			func(j *job, v *state.View) { waiting[j] = cmp.Or(stillRetained(v, j), done(v, taken[j])) },
			func(j *job, gap string) { waiting[j] = errors.New(gap) })
		if err != nil {
			return err
		}
		jobs = slices.DeleteFunc(jobs, func(j *job) bool {
			switch why := waiting[j]; {
			case why == nil:
			case check.IsFatal(why):
				j.fail(why.Error())
			case time.Now().After(deadline):
				j.fail(fmt.Sprintf("not verified within %s: %v", limit, why))
			default:
				return false
			}
			return true
		})
		if len(jobs) > 0 {
			x.Progress(kube.Remaining("waiting: "+waiting[jobs[0]].Error(), deadline))
			if err := kube.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	return nil
}

func done(v *state.View, steps []*check.Step) error {
	for _, step := range steps {
		if step.Done != nil {
			if err := step.Done(v); err != nil {
				return err
			}
		}
	}
	return nil
}
