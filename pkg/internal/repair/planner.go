package repair

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plan turns a scan into a guarded plan, unfinished repairs first. It writes nothing.
func (s *Session) Plan(ctx context.Context, scan *check.Scan) (*Plan, error) {
	if s.scanned.IsZero() {
		s.scanned = time.Now()
	}
	s.firstLook = scan.Looks[0].Fork(scan.Report.Time, func(state.Need) bool { return true })
	s.planned = s.firstLook
	if err := s.checkNodeNames(ctx, s.firstLook); err != nil {
		return nil, err
	}
	s.dropUnknownKeeps(scan.Looks[0])
	s.warnOfReadyNodes(scan.Looks[0])
	jobs, err := s.unfinished(scan.Report)
	if err != nil {
		return nil, err
	}
	for _, f := range scan.Report.Findings {
		jobs = append(jobs, &job{finding: f, rule: s.Catalog.Rule(f.Rule)})
	}
	plan, err := s.plan(ctx, s.firstLook, jobs)
	if err == nil {
		plan.Report = scan.Report
	}
	return plan, err
}

// PlanOne plans something that no scan found, such as a probe.
func (s *Session) PlanOne(ctx context.Context, f check.Finding) (*Plan, error) {
	return s.plan(ctx, s.Runner.NewState(), []*job{{finding: f, rule: s.Catalog.Rule(f.Rule), standing: true, askedFor: true}})
}

func (s *Session) plan(ctx context.Context, look *state.State, jobs []*job) (*Plan, error) {
	return s.planUpTo(ctx, look, jobs, 0)
}

// planUpTo counts the repairs that this run has already made towards --max-repairs.
func (s *Session) planUpTo(ctx context.Context, look *state.State, jobs []*job, made int) (*Plan, error) {
	if err := s.propose(ctx, look, jobs); err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(j *job) bool { return j.standing && j.repair == nil && j.finding.Plan != nil })
	jobs, err := s.choose(jobs)
	if err != nil {
		return nil, err
	}
	if err := s.guardInTurn(ctx, look, jobs); err != nil {
		return nil, err
	}

	now := s.Runner.Source.Now()
	plan := &Plan{
		APIVersion: check.APIVersion, Kind: planKind, Cluster: s.Runner.Source.Cluster(), Offline: s.Config == nil,
		Created: now, Expires: now.Add(planLifetime), Repairs: []*Planned{}, Blocked: []Blocked{},
	}
	var runnable []*job
	for _, j := range jobs {
		if j.repair == nil || j.repair.Block != nil {
			plan.Blocked = append(plan.Blocked, s.blocked(j))
			plan.blockedResume = plan.blockedResume || j.standing
		} else {
			runnable = append(runnable, j)
		}
	}
	if s.Saved != nil {
		runnable = s.bound(plan, runnable)
	}
	for i, repair := range group(runnable) {
		if s.MaxRepairs == 0 || made+i < s.MaxRepairs {
			plan.Repairs = append(plan.Repairs, repair)
			continue
		}
		for _, j := range repair.jobs {
			j.repair = check.Blocked(fmt.Sprintf("more than %d repairs in one run", s.MaxRepairs), "run repair again afterwards, or raise --max-repairs")
			plan.Blocked = append(plan.Blocked, s.blocked(j))
		}
	}
	return plan, nil
}

// propose asks each finding for its repair.
func (s *Session) propose(ctx context.Context, look *state.State, jobs []*job) error {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job) bool { return j.finding.Plan == nil })
	return s.forEach(ctx, look, jobs,
		func(j *job, v *state.View) {
			j.leftOut = ""
			if j.repair = j.finding.Plan(s.Runner.Pass(j.rule, v)); j.repair != nil && j.repair.Unnamed > 0 && s.Unattended && !s.named(j) {
				j.cutShort("the rest needs a person's judgement: read its evidence, then add --only " + j.finding.ID)
			}
		},
		func(j *job, gap string) { j.repair = &check.Repair{Block: unknown(gap)} })
}

// forEach resolves a function for each job, and calls onGap for those that met one.
func (s *Session) forEach(ctx context.Context, look *state.State, jobs []*job, run func(*job, *state.View), onGap func(*job, string)) error {
	runs := make([]func(*state.View), len(jobs))
	for i, j := range jobs {
		runs[i] = func(v *state.View) { run(j, v) }
	}
	views, err := check.Resolve(ctx, s.Runner.Source, look, runs...)
	for i, view := range views {
		if gaps := view.Gaps(); len(gaps) > 0 {
			onGap(jobs[i], gaps[0])
		}
	}
	return err
}

func unknown(gap string) *check.Block {
	return &check.Block{Reason: "cannot tell whether it is safe: " + gap, Lift: "make that read possible, and run repair again"}
}

func (s *Session) named(j *job) bool {
	return slices.ContainsFunc(s.Only, func(prefix string) bool {
		return strings.HasPrefix(j.finding.ID, prefix) || j.repair != nil && j.repair.Group != "" && strings.HasPrefix(groupID(j.repair), prefix)
	})
}

func groupID(repair *check.Repair) string { return check.FindingID("repair", repair.Group) }

// choose applies --only and --plan.
func (s *Session) choose(jobs []*job) ([]*job, error) {
	for _, prefix := range s.Only {
		matches := map[string]bool{}
		for _, j := range jobs {
			matches[j.finding.ID] = true
			if j.repair != nil && j.repair.Group != "" {
				matches[groupID(j.repair)] = true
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
	return slices.DeleteFunc(jobs, func(j *job) bool {
		return len(s.Only) > 0 && !s.named(j) || s.Saved != nil && s.Saved.covering(j.finding.ID) == nil
	}), nil
}

func (p *Plan) covering(finding string) *Planned {
	for _, repair := range p.Repairs {
		if _, ok := repair.Findings[finding]; ok {
			return repair
		}
	}
	return nil
}

// bound keeps the jobs that the saved plan permits, and accounts for its other repairs.
func (s *Session) bound(plan *Plan, jobs []*job) []*job {
	permits := map[*Planned]permit{}
	accounted := map[*Planned]bool{}
	reasons := map[*Planned]string{}
	for _, blocked := range plan.Blocked {
		accounted[s.Saved.covering(blocked.Finding)] = true
	}
	jobs = slices.DeleteFunc(jobs, func(j *job) bool {
		saved := s.Saved.covering(j.finding.ID)
		if permits[saved] == nil {
			permits[saved] = saved.permit()
		}
		reason := permits[saved].exceeded(j.repair)
		reason = cmp.Or(reason, unforeseen(saved.Consequences, j.consequences))
		if saved.Findings[j.finding.ID] != j.finding.Proof() {
			reason = "the finding now rests on other objects than when the plan was made"
		}
		reasons[saved], accounted[saved] = reason, accounted[saved] || reason == ""
		return reason != ""
	})
	for _, saved := range s.Saved.Repairs {
		if !accounted[saved] && len(s.Only) == 0 {
			dropped := *saved
			dropped.Outcome, dropped.Notes = Dropped, []string{cmp.Or(reasons[saved], "a fresh scan no longer finds it")}
			plan.Repairs = append(plan.Repairs, &dropped)
		}
	}
	return jobs
}

func (s *Session) blocked(j *job) Blocked {
	blocked := Blocked{Finding: j.finding.ID, Rule: j.finding.Rule, Subject: j.finding.Subject}
	if j.repair == nil {
		blocked.Reason, blocked.Lift, blocked.Advice = "no API call can safely fix this", "follow the advice", j.finding.Advice
		return blocked
	}
	block := j.repair.Block
	blocked.Consequences = j.consequences
	blocked.Reason, blocked.Lift, blocked.Commands, blocked.asks = block.Reason, block.Lift, s.commands(block.Asks), block.Asks
	if command, ok := strings.CutPrefix(block.Command, "$ "); ok {
		blocked.Commands = append(blocked.Commands, command)
	}
	return blocked
}

// group joins jobs into repairs, in the order to run them.
func group(jobs []*job) []*Planned {
	var repairs []*Planned
	groups := map[string]*Planned{}
	for _, j := range jobs {
		repair := groups[j.repair.Group]
		if repair == nil {
			repair = &Planned{ID: j.finding.ID, Finding: j.finding.ID, Findings: map[string]string{}, Rule: j.finding.Rule, Title: j.repair.Title, Outcome: Pending}
			repairs = append(repairs, repair)
			if j.repair.Group != "" {
				groups[j.repair.Group] = repair
			}
		} else {
			repair.ID = groupID(j.repair)
		}
		repair.Findings[j.finding.ID] = j.finding.Proof()
		repair.jobs = append(repair.jobs, j)
		repair.note(j.leftOut)
		repair.Consequences = union(repair.Consequences, j.consequences)
		for _, warning := range j.warnings {
			if !slices.Contains(repair.Warnings, warning) {
				repair.Warnings = append(repair.Warnings, warning)
			}
		}
	}
	for _, repair := range repairs {
		repair.Steps = describe(repair.jobs)
	}
	slices.SortStableFunc(repairs, func(a, b *Planned) int {
		first, second := a.jobs[0], b.jobs[0]
		return cmp.Or(cmp.Compare(first.repair.Order, second.repair.Order), cmp.Compare(first.turn, second.turn))
	})
	return repairs
}
