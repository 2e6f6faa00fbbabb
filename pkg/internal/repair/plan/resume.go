package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/journal"
)

// unfinished returns a job for each repair that was begun, and whose rest the
// scan cannot find by itself.
func (s *Session) unfinished(report *api.Report) ([]*Job, error) {
	if s.Config == nil {
		return nil, nil
	}
	entries, err := journal.Recent(s.Runner.Source.Cluster(), s.JournalPath, s.Log)
	if err != nil {
		return nil, err
	}
	var jobs []*Job
	for _, a := range journal.Attempts(entries, report.Cluster.UID) {
		rule := s.Catalog.Rule(a.Finding.Rule)
		if a.Finished || rule == nil || rule.Resume == nil || !slices.Contains(s.Runner.Rules, rule) ||
			slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.ID == a.Finding.ID }) {
			continue
		}
		jobs = append(jobs, fromJournal(a.Finding, rule, rule.Resume))
	}
	return jobs, nil
}

func fromJournal(recorded check.Finding, rule *check.Rule, plan func(*check.Pass, check.Finding) *check.Repair) *Job {
	j := &Job{Finding: recorded, Rule: rule, Unscanned: true}
	j.Finding.Plan = func(p *check.Pass) *check.Repair { return plan(p, recorded) }
	return j
}

// PlanUndo plans the reverse of what a journal records, where its rules have one.
func (s *Session) PlanUndo(ctx context.Context, path string, entries []api.JournalEntry) (*Plan, error) {
	cluster := s.Runner.Source.Cluster().UID
	if !slices.ContainsFunc(entries, func(e api.JournalEntry) bool { return e.Cluster == cluster }) {
		return nil, fmt.Errorf("%s is the journal of another cluster (UID %s; this one is %s); switch --context", path, entries[0].Cluster, cluster)
	}
	var jobs []*Job
	for _, a := range journal.Attempts(entries, cluster) {
		if rule := s.Catalog.Rule(a.Finding.Rule); rule != nil && rule.Undo != nil {
			j := fromJournal(a.Finding, rule, rule.Undo)
			j.Undo, jobs = true, append(jobs, j)
		} else {
			s.Log(fmt.Sprintf("the repair of %s %s is not safe to undo, so it is left as it is", a.Finding.Rule, a.Finding.Subject))
		}
	}
	return s.plan(ctx, s.Runner.NewState(), jobs)
}
