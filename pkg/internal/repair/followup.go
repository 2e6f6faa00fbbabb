package repair

import (
	"context"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Fenced reports that the plan has fenced a node, after which more can be repaired.
func (p *Plan) Fenced() bool { return slices.ContainsFunc(p.Repairs, (*Planned).fenced) }

func (r *Planned) fenced() bool {
	return r.Outcome == Repaired && slices.ContainsFunc(r.jobs, func(j *job) bool {
		return slices.ContainsFunc(j.repair.Steps, func(step check.Step) bool { return step.Effect.Fences })
	})
}

// PlanFollowUp plans the releases that an earlier plan's fence has made possible. It offers nothing a second time.
// It is empty where --only or --plan has said what this run may do.
func (s *Session) PlanFollowUp(ctx context.Context, earlier *Plan, scan *check.Scan) (*Plan, error) {
	if len(s.Only) > 0 || s.Saved != nil {
		return &Plan{}, nil
	}
	var jobs []*job
	for _, f := range scan.Report.Findings {
		if earlier.covering(f.ID) == nil {
			jobs = append(jobs, &job{finding: f, rule: s.Catalog.Rule(f.Rule)})
		}
	}
	s.scanned, s.JournalPath = time.Now(), earlier.Journal
	s.firstLook = scan.Looks[0].Fork(scan.Report.Time, func(state.Need) bool { return true })
	if err := s.propose(ctx, s.firstLook, jobs); err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(j *job) bool {
		return j.repair == nil || !slices.ContainsFunc(j.repair.Steps, func(step check.Step) bool { return step.Effect.Release != nil })
	})
	return s.planUpTo(ctx, s.firstLook, jobs, len(earlier.Repairs))
}

// Join makes a follow-up part of the plan, so that one document tells the whole run.
func (p *Plan) Join(followUp *Plan) {
	p.Blocked = slices.DeleteFunc(p.Blocked, func(b Blocked) bool {
		return followUp.covering(b.Finding) != nil || slices.ContainsFunc(followUp.Blocked, func(again Blocked) bool { return again.Finding == b.Finding })
	})
	p.Repairs, p.Blocked = append(p.Repairs, followUp.Repairs...), append(p.Blocked, followUp.Blocked...)
}
