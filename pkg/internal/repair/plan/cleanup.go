package plan

import (
	"context"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// cleanups returns a job for what killed runs have left in the cluster. No choice of rules, ignore file or baseline hides one.
func (s *Session) cleanups(ctx context.Context, look *state.State) ([]*Job, error) {
	rules := filter.Keep(s.Catalog.Rules(), func(rule *check.Rule) bool { return rule.CleansUp })
	runs, err := s.Runner.RunRules(ctx, look, rules)
	if err != nil {
		return nil, err
	}
	var jobs []*Job
	for _, run := range runs {
		for _, f := range run.Distinct() {
			if s.Namespace == "" || f.Objects[0].Namespace == s.Namespace {
				jobs = append(jobs, &Job{Finding: f, Rule: run.Rule})
			}
		}
	}
	return jobs, nil
}

// cleansUpAfter reports a cleanup of the object that one of these jobs is about. So a command that was killed, and is given again, includes it.
func (j *Job) cleansUpAfter(others []*Job) bool {
	return j.cleansUp() && slices.ContainsFunc(others, func(other *Job) bool {
		return slices.Contains(other.Finding.Objects, j.Finding.Objects[0])
	})
}

func (j *Job) cleansUp() bool { return j.Rule != nil && j.Rule.CleansUp }

// isOvertakenCleanup reports a cleanup that is still needed, and that wrote nothing because its plan no longer fitted.
func (j *Job) isOvertakenCleanup() bool {
	return j.cleansUp() && j.Outcome == api.Dropped && !j.needless
}

// PlanCleanupsAgain plans afresh the cleanups that a change in the cluster has overtaken, such as a scale-up.
// Other repairs can wait for the next run, but a killed one must not stay half done.
func (s *Session) PlanCleanupsAgain(ctx context.Context, earlier *Plan) (*Plan, error) {
	var overtaken []string
	for _, repair := range earlier.All() {
		for _, j := range filter.Keep(repair.Jobs, (*Job).isOvertakenCleanup) {
			overtaken = append(overtaken, j.Finding.ID)
		}
	}
	if len(overtaken) == 0 || s.isBounded() {
		return &Plan{}, nil
	}
	s.JournalPath = earlier.Journal
	s.FirstLook = s.Runner.NewState()
	jobs, err := s.cleanups(ctx, s.FirstLook)
	if err != nil {
		return nil, err
	}
	jobs = filter.Keep(jobs, func(j *Job) bool { return slices.Contains(overtaken, j.Finding.ID) })
	return s.plan(ctx, s.FirstLook, jobs)
}
