package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plan turns a scan into a guarded plan, unfinished repairs first. It writes nothing.
func (s *Session) Plan(ctx context.Context, result *scan.Result) (*Plan, error) {
	if s.Scanned.IsZero() {
		s.Scanned = time.Now()
	}
	s.FirstLook = result.First.Fork(result.Time, func(state.Need) bool { return true })
	s.planned = s.FirstLook
	if err := s.checkNodeNames(ctx, s.FirstLook); err != nil {
		return nil, err
	}
	s.dropUnknownKeeps(result.First)
	jobs, err := s.unfinished(result.Report)
	if err != nil {
		return nil, err
	}
	cleanups, err := s.cleanups(ctx, s.FirstLook)
	if err != nil {
		return nil, err
	}
	jobs = append(jobs, cleanups...)
	for _, f := range result.Findings {
		if rule := s.Catalog.Rule(f.Rule); !rule.CleansUp && !s.isAnswered(&f) {
			jobs = append(jobs, &Job{Finding: f, Rule: rule})
		}
	}
	plan, err := s.plan(ctx, s.FirstLook, slices.Clone(jobs))
	if err != nil {
		return nil, err
	}
	plan.Report = result.Report
	plan.Notes, err = s.explainUnfenced(ctx, result, jobs)
	if len(jobs) == 0 {
		plan.Notes = append(plan.Notes, s.explainKeptFences()...)
	}
	return plan, err
}

// PlanOne plans something that no scan found, such as a probe.
func (s *Session) PlanOne(ctx context.Context, f check.Finding) (*Plan, error) {
	return s.plan(ctx, s.Runner.NewState(), []*Job{{Finding: f, Rule: s.Catalog.Rule(f.Rule), Unscanned: true, askedFor: true}})
}

func (s *Session) plan(ctx context.Context, look *state.State, jobs []*Job) (*Plan, error) {
	return s.planUpTo(ctx, look, jobs, 0)
}

// planUpTo counts the repairs that this run has already made towards --max-repairs.
func (s *Session) planUpTo(ctx context.Context, look *state.State, jobs []*Job, made int) (*Plan, error) {
	if err := s.Propose(ctx, look, jobs); err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(j *Job) bool { return j.Unscanned && j.Repair == nil && j.Finding.Plan != nil })
	jobs, err := s.choose(jobs)
	if err != nil {
		return nil, err
	}
	if err := s.guardInTurn(ctx, look, jobs); err != nil {
		return nil, err
	}

	now := s.Runner.Source.Now()
	plan := &Plan{jobs: map[*api.PlannedRepair][]*Job{}, requiredFlags: map[string][]check.RequiredFlag{}}
	plan.Plan = api.Plan{
		APIVersion: api.Version, Kind: api.PlanKind, Cluster: s.Runner.Source.Cluster(), Offline: s.Config == nil,
		Created: now, Expires: now.Add(planLifetime), Repairs: []*api.PlannedRepair{}, Blocked: []api.Blocked{},
	}
	var runnable []*Job
	for _, j := range jobs {
		if j.Repair == nil || j.Repair.Block != nil {
			s.block(plan, j)
		} else {
			runnable = append(runnable, j)
		}
	}
	if s.Saved != nil {
		runnable = s.keepPermitted(plan, runnable)
	}
	for i, repair := range group(runnable) {
		if s.MaxRepairs == 0 || made+i < s.MaxRepairs {
			plan.add(*repair)
			continue
		}
		for _, j := range repair.Jobs {
			j.Repair = check.Blocked(fmt.Sprintf("the run would have more than %d repairs", s.MaxRepairs), "run repair again afterwards, or raise --max-repairs")
			s.block(plan, j)
		}
	}
	return plan, nil
}

// Propose asks each finding for its repair.
func (s *Session) Propose(ctx context.Context, look *state.State, jobs []*Job) error {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *Job) bool { return j.Finding.Plan == nil })
	return s.ForEach(ctx, look, jobs,
		func(j *Job, v *state.View) {
			j.LeftOut = ""
			if j.Repair = j.Finding.Plan(s.Runner.Pass(j.Rule, v)); j.Repair == nil {
				return
			}
			j.proposed, j.unplanned = j.Repair.Steps, v.Gaps()
			if j.Repair.SafeSteps > 0 && s.Unattended && !s.named(j) {
				j.cutShort("the remaining steps need approval: read the finding's evidence, then add --only " + j.Finding.ID)
			}
		},
		func(j *Job, gap state.Gap) {
			if hasSteps := j.Repair != nil && j.Repair.Block == nil; !s.FromFiles || !hasSteps {
				j.Repair = &check.Repair{Block: s.unknown(gap)}
			}
		})
}

// ForEach resolves a function for each job, and calls onGap for those that met one.
func (s *Session) ForEach(ctx context.Context, look *state.State, jobs []*Job, run func(*Job, *state.View), onGap func(*Job, state.Gap)) error {
	runs := make([]func(*state.View), len(jobs))
	for i, j := range jobs {
		runs[i] = func(v *state.View) { run(j, v) }
	}
	views, err := source.Resolve(ctx, s.Runner.Source, look, runs...)
	for i, view := range views {
		if gaps := view.Gaps(); len(gaps) > 0 {
			onGap(jobs[i], gaps[0])
		}
	}
	return err
}

func (s *Session) named(j *Job) bool {
	return slices.ContainsFunc(s.Only, func(prefix string) bool {
		return strings.HasPrefix(j.Finding.ID, prefix) || j.Repair != nil && j.Repair.Group != "" && strings.HasPrefix(groupID(j.Repair), prefix)
	})
}

func groupID(repair *check.Repair) string { return check.FindingID("repair", repair.Group) }

// choose applies --only and --plan.
func (s *Session) choose(jobs []*Job) ([]*Job, error) {
	for _, prefix := range s.Only {
		matches := map[string]bool{}
		for _, j := range jobs {
			matches[j.Finding.ID] = true
			if j.Repair != nil && j.Repair.Group != "" {
				matches[groupID(j.Repair)] = true
			}
		}
		maps.DeleteFunc(matches, func(id string, _ bool) bool { return !strings.HasPrefix(id, prefix) })
		switch {
		case len(matches) == 0:
			return nil, fmt.Errorf("--only %s matches no current finding; `kubectl safety scan -o wide` lists their ids", prefix)
		case len(matches) > 1:
			return nil, fmt.Errorf("--only %s matches %d findings; give more digits", prefix, len(matches))
		}
	}
	chosen := filter.Keep(jobs, s.isChosen)
	return filter.Keep(jobs, func(j *Job) bool { return s.isChosen(j) || j.cleansUpAfter(chosen) }), nil
}

func (s *Session) isChosen(j *Job) bool {
	return (len(s.Only) == 0 || s.named(j)) && (s.Saved == nil || s.Saved.Covering(j.Finding.ID) != nil)
}

// block adds a job to the plan's blocked findings.
func (s *Session) block(plan *Plan, j *Job) {
	blocked := api.Blocked{Finding: j.Finding.ID, Rule: j.Finding.Rule, Subject: j.Finding.Subject}
	if j.Repair == nil {
		blocked.Reason = "no API call can safely fix this finding"
		blocked.Remedy = "follow the finding's advice"
		blocked.Advice = j.Finding.Advice
	} else {
		block := j.Repair.Block
		blocked.Reason = block.Reason
		blocked.Remedy = s.Runner.Settings.WithFlags(block.Remedy)
		blocked.Consequences = j.Consequences
		blocked.Commands = s.commands(s.withSavedPlan(block.Flags))
		if block.Command != "" {
			blocked.Commands = append(blocked.Commands, block.Command)
		}
		plan.requiredFlags[j.Finding.ID] = block.Flags
	}
	plan.Blocked = append(plan.Blocked, blocked)
	plan.blockedResume = plan.blockedResume || j.Unscanned || j.cleansUp()
}

// group joins jobs into repairs, in the order to run them.
func group(jobs []*Job) []*Repair {
	var repairs []*Repair
	groups := map[string]*Repair{}
	for _, j := range jobs {
		repair := groups[j.Repair.Group]
		if repair == nil {
			repair = &Repair{PlannedRepair: &api.PlannedRepair{
				ID: j.Finding.ID, Finding: j.Finding.ID, Findings: map[string]string{}, Rule: j.Finding.Rule, Title: j.Repair.Title, Outcome: api.Pending,
			}}
			repairs = append(repairs, repair)
			if j.Repair.Group != "" {
				groups[j.Repair.Group] = repair
			}
		} else {
			repair.ID = groupID(j.Repair)
		}
		repair.Findings[j.Finding.ID] = j.Finding.Proof()
		repair.Jobs = append(repair.Jobs, j)
		repair.Note(j.LeftOut)
		repair.Consequences = guard.Union(repair.Consequences, j.Consequences)
		for _, warning := range j.warnings {
			if !slices.Contains(repair.Warnings, warning) {
				repair.Warnings = append(repair.Warnings, warning)
			}
		}
	}
	for _, repair := range repairs {
		repair.Steps = describe(repair.Jobs)
	}
	slices.SortStableFunc(repairs, func(a, b *Repair) int {
		first, second := a.Jobs[0], b.Jobs[0]
		return cmp.Or(cmp.Compare(first.Repair.Order, second.Repair.Order), cmp.Compare(first.Turn, second.Turn))
	})
	return repairs
}
