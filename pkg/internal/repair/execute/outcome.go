package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// leastSettle keeps a cache that lags from failing a repair, whatever --settle says.
const leastSettle = 2 * time.Second

// hazards is what one look found.
type hazards struct {
	look     *state.State
	findings []check.Finding
	byID     map[string]*check.Finding
}

// watchedRules judge the outcome. No choice of rules hides harm, but rules that reach into pods run only if they were chosen.
func (x *executor) watchedRules() []*check.Rule {
	return slices.DeleteFunc(x.Catalog.Rules(), func(rule *check.Rule) bool {
		reaches := slices.Contains(rule.Inputs.Verbs, state.PodProxy) || slices.Contains(rule.Inputs.Verbs, state.PodLog)
		return !slices.Contains(x.Runner.Rules, rule) && (rule.OptIn || reaches || !rule.Judges(check.FromCluster))
	})
}

func (x *executor) hazardsIn(ctx context.Context, look *state.State) (*hazards, error) {
	runs, err := x.Runner.RunRules(ctx, look, x.watchedRules())
	if err != nil {
		return nil, err
	}
	found := &hazards{look: look, byID: map[string]*check.Finding{}}
	for _, run := range runs {
		found.findings = append(found.findings, run.Distinct()...)
	}
	for i := range found.findings {
		found.byID[found.findings[i].ID] = &found.findings[i]
	}
	return found, nil
}

// hazardsBefore reuses the reads of the plan. It is nil where no outcome is judged: dry runs, undos and probes.
func (x *executor) hazardsBefore(ctx context.Context) (*hazards, error) {
	if x.dryRun || x.FirstLook == nil {
		return nil, nil
	}
	return x.hazardsIn(ctx, x.FirstLook)
}

// judgeOutcome fails each repair whose finding is still there, or which has left a new hazard on what it touched.
// What may be a passing state, and a Retain that someone may undo, gets a second look.
func (x *executor) judgeOutcome(ctx context.Context, p *plan.Plan, before *hazards) error {
	var jobs []*plan.Job
	for _, repair := range p.All() {
		jobs = append(jobs, slices.DeleteFunc(slices.Clone(repair.Jobs), func(j *plan.Job) bool { return j.Outcome != api.Repaired })...)
	}
	if before == nil || len(jobs) == 0 {
		return nil
	}
	x.Progress("checking the outcome")
	faults, err := x.faults(ctx, jobs, before)
	jobs = slices.DeleteFunc(jobs, func(j *plan.Job) bool { return faults[j] == "" && len(retainSteps(j)) == 0 })
	if err == nil && len(jobs) > 0 {
		wait := max(x.Runner.Settle, leastSettle)
		if slices.ContainsFunc(jobs, func(j *plan.Job) bool { return faults[j] != "" }) {
			wait = max(wait, state.RuntimeLag) // A kubelet may still list the pod that the repair has ended.
		}
		if _, err = x.Runner.Source.Settle(ctx, wait); err == nil {
			faults, err = x.faults(ctx, jobs, before)
		}
	}
	if err != nil {
		return fmt.Errorf("the repairs ran, but their outcome could not be checked: %w", err)
	}
	jobs = slices.DeleteFunc(jobs, func(j *plan.Job) bool { return faults[j] == "" })
	for _, j := range jobs {
		j.Fail(faults[j])
	}
	for _, repair := range p.All() {
		if slices.ContainsFunc(repair.Jobs, func(j *plan.Job) bool { return faults[j] != "" }) {
			conclude(repair)
			x.Log(fmt.Sprintf("%s in the final check: %s", repair.Outcome, repair.Title))
		}
	}
	return x.journalEnd(jobs)
}

// faults looks afresh, and says what is wrong after each job.
func (x *executor) faults(ctx context.Context, jobs []*plan.Job, before *hazards) (map[*plan.Job]string, error) {
	after, err := x.hazardsIn(ctx, x.Runner.NewState())
	if err != nil {
		return nil, err
	}
	fresh := slices.DeleteFunc(slices.Clone(after.findings), func(f check.Finding) bool {
		return f.Confidence != check.Confirmed || !f.Severity.AtLeast(check.Warning) || before.has(&f)
	})
	faults := map[*plan.Job]string{}
	err = x.ForEach(ctx, after.look, jobs,
		func(j *plan.Job, v *state.View) {
			faults[j] = ""
			if err := cmp.Or(stillRetained(v, j), survived(v, j)); err != nil {
				faults[j] = err.Error()
			} else if j.LeftOut == "" && after.has(&j.Finding) && after.byID[j.Finding.ID].Plan != nil {
				faults[j] = "a check after the repair still shows the finding"
			} else if i := slices.IndexFunc(fresh, func(f check.Finding) bool { return caused(j, &f, before, after) }); i >= 0 {
				faults[j] = fmt.Sprintf("the repair caused a new finding, %s %s: %s", fresh[i].Rule, fresh[i].Subject, fresh[i].Summary)
			}
		},
		func(j *plan.Job, gap state.Gap) {
			faults[j] = "the outcome of the repair could not be checked: " + gap.String()
		})
	return faults, err
}

func (h *hazards) has(f *check.Finding) bool { return h.byID[f.ID] != nil && h.byID[f.ID].Same(f) }

// caused reports that a new finding is about something that the job touched.
func caused(j *plan.Job, f *check.Finding, before, after *hazards) bool {
	if f.Rule != j.Finding.Rule {
		// A warning that has a repair is the next thing to mend, as an address is after a fence.
		leftOver := f.Severity != check.Critical && f.Plan != nil
		if leftOver || before.byID[f.ID] != nil {
			return false
		}
	}
	for _, step := range j.Repair.Steps {
		if step.Effect.Release() != nil && f.Details["ip"] != "" && f.Details["ip"] == j.Finding.Details["ip"] && f.Rule != j.Finding.Rule {
			return true
		}
		for _, object := range f.Objects {
			if j.LeftOut == "" && touches(&step, object) || replaces(j, &step, object, f.Rule, before, after) {
				return true
			}
		}
	}
	return false
}

func touches(step *check.Step, object state.Ref) bool {
	if claim, binds := step.Effect.Claim(); binds {
		return object == step.Target || object == claim
	}
	survivor, chosen := step.Effect.Survivor()
	return chosen && object == survivor
}

// replaces reports a new pod that stands for one which the step removed, and which had no such fault of its own.
func replaces(j *plan.Job, step *check.Step, object state.Ref, rule string, before, after *hazards) bool {
	replacement := after.pod(object)
	if replacement != nil && replacement.Spec.NodeName == "" && j.Foresaw(api.CannotStart) {
		return false // The plan said so, and the run's ending says it again.
	}
	if replacement == nil || replacement.Controller() == nil || before.pod(object) != nil {
		return false
	}
	return slices.ContainsFunc(append([]state.Ref{step.Target}, step.Affects...), func(removed state.Ref) bool {
		old := before.pod(removed)
		if old == nil || old.Controller() == nil || old.Controller().UID != replacement.Controller().UID {
			return false
		}
		return rule == j.Finding.Rule || !slices.ContainsFunc(before.findings, func(f check.Finding) bool { return f.Rule == rule && slices.Contains(f.Objects, removed) })
	})
}

// pod returns this incarnation of a pod, or nil.
func (h *hazards) pod(ref state.Ref) *state.Pod {
	pod, _ := h.look.Find(state.Pods.Kind, ref.Namespace, ref.Name).(*state.Pod)
	if pod == nil || !state.Pods.Is(ref) || pod.UID.String() != ref.UID {
		return nil
	}
	return pod
}

// retainSteps returns the Retain steps that the job has taken.
func retainSteps(j *plan.Job) []*check.Step {
	var steps []*check.Step
	for i := range j.Repair.Steps[:j.Next] {
		if step := &j.Repair.Steps[i]; step.Effect.Kind() == check.RetainEffect {
			steps = append(steps, step)
		}
	}
	return steps
}

// survived fails if the pod that --keep chose has gone too.
func survived(v *state.View, j *plan.Job) error {
	for _, step := range j.Repair.Steps {
		if kept, chosen := step.Effect.Survivor(); chosen {
			pod, presence := state.Pods.Get(v, kept.Namespace, kept.Name)
			if presence == state.Absent || presence == state.Present && (pod.UID.String() != kept.UID || pod.Terminating()) {
				return fmt.Errorf("pod %s should have been kept, but it has been deleted too", kept.Key())
			}
		}
	}
	return nil
}

// stillRetained fails if someone has undone a Retain of the job's.
func stillRetained(v *state.View, j *plan.Job) error { return done(v, retainSteps(j)) }
