package execute

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func entries[T any](items []T, convert func(T) api.JournalEntry) []api.JournalEntry {
	converted := make([]api.JournalEntry, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func (x *executor) journalBegin(jobs []*plan.Job) error {
	return x.journal.Append(entries(jobs, func(j *plan.Job) api.JournalEntry {
		return api.JournalEntry{Event: api.BeginEvent, Finding: &j.Finding, Undo: j.Undo, Operator: x.operator}
	})...)
}

func (x *executor) journalHold(locks []state.Ref) error {
	return x.journal.Append(entries(locks, func(lock state.Ref) api.JournalEntry {
		return api.JournalEntry{Event: api.HoldEvent, Action: api.Hold, Target: &lock}
	})...)
}

func (x *executor) journalIntend(requests []*request) error {
	return x.journal.Append(entries(requests, func(r *request) api.JournalEntry {
		e := r.entry(api.IntentEvent)
		e.Patch, e.Object, e.Replaces = r.write.Patch, r.write.Object, r.replaces
		for key, value := range r.write.Annotations {
			e.Patch = append(e.Patch, check.PatchOp{Op: "add", Path: check.Pointer("metadata", "annotations", key), Value: check.JSON(value)})
		}
		return e
	})...)
}

func (x *executor) journalResult(requests []*request) error {
	return x.journal.Append(entries(requests, func(r *request) api.JournalEntry {
		e := r.entry(api.ResultEvent)
		if e.Result = r.result; r.err != nil {
			e.Error = r.err.Error()
		}
		return e
	})...)
}

func (x *executor) journalEnd(jobs []*plan.Job) error {
	return x.journal.Append(entries(jobs, func(j *plan.Job) api.JournalEntry {
		return api.JournalEntry{Event: api.EndEvent, Findings: []string{j.Finding.ID}, Outcome: j.Outcome, Error: j.Reason}
	})...)
}

func (r *request) entry(what api.JournalEvent) api.JournalEntry {
	e := api.JournalEntry{Event: what, Action: r.action, Target: &r.target}
	for _, j := range r.jobs {
		e.Findings = append(e.Findings, j.Finding.ID)
	}
	return e
}
