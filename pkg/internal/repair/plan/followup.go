package plan

import (
	"context"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Fenced reports that the plan has fenced a node, after which more can be repaired.
func (p *Plan) Fenced() bool { return slices.ContainsFunc(p.All(), Repair.fenced) }

func (r Repair) fenced() bool {
	return r.Outcome == api.Repaired && slices.ContainsFunc(r.Jobs, func(j *Job) bool { return j.Repair.Has(check.FenceEffect) })
}

// isBounded reports that --only or --plan has said what this run may do, so that nothing follows it.
func (s *Session) isBounded() bool { return len(s.Only) > 0 || s.Saved != nil }

// PlanFollowUp plans the releases that an earlier plan's fence has made possible. It offers nothing a second time.
func (s *Session) PlanFollowUp(ctx context.Context, earlier *Plan, result *scan.Result) (*Plan, error) {
	if s.isBounded() {
		return &Plan{}, nil
	}
	var jobs []*Job
	for _, f := range result.Findings {
		if earlier.Covering(f.ID) == nil {
			jobs = append(jobs, &Job{Finding: f, Rule: s.Catalog.Rule(f.Rule)})
		}
	}
	s.Scanned, s.JournalPath = time.Now(), earlier.Journal
	s.FirstLook = result.First.Fork(result.Time, func(state.Need) bool { return true })
	if err := s.Propose(ctx, s.FirstLook, jobs); err != nil {
		return nil, err
	}
	jobs = filter.Keep(jobs, func(j *Job) bool { return j.Repair != nil && j.Repair.Has(check.ReleaseEffect) })
	return s.planUpTo(ctx, s.FirstLook, jobs, len(earlier.Repairs))
}

// Join makes a follow-up part of the plan, so that one document tells the whole run.
// What the follow-up says of a finding replaces what the plan said.
func (p *Plan) Join(followUp *Plan) {
	isTakenUp := func(finding string) bool {
		return followUp.Covering(finding) != nil || slices.ContainsFunc(followUp.Blocked, func(b api.Blocked) bool { return b.Finding == finding })
	}
	p.Repairs = slices.DeleteFunc(p.Repairs, func(r *api.PlannedRepair) bool { return isTakenUp(r.Finding) })
	p.Blocked = slices.DeleteFunc(p.Blocked, func(b api.Blocked) bool { return isTakenUp(b.Finding) })
	p.blockedResume = p.blockedResume || followUp.blockedResume
	p.Blocked = append(p.Blocked, followUp.Blocked...)
	for _, repair := range followUp.All() {
		p.add(repair)
	}
}
