package journal

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
)

// Attempt is what the journals say about the repair of one finding.
type Attempt struct {
	Finding  check.Finding
	Finished bool
	// writes counts the intents that no result has shown to be refused.
	writes int
}

// Attempts replays the entries of a cluster, and returns the findings for which something may have been written.
func Attempts(entries []api.JournalEntry, cluster string) []*Attempt {
	entries = filter.Keep(entries, func(e api.JournalEntry) bool { return e.Cluster == cluster })
	slices.SortStableFunc(entries, func(a, b api.JournalEntry) int { return cmp.Compare(a.Time, b.Time) })
	var all []*Attempt
	latest := map[string]*Attempt{}
	for _, e := range entries {
		switch {
		case e.Event != api.BeginEvent || e.Finding == nil:
		case e.Undo:
			delete(latest, e.Finding.ID) // It is neither to be finished nor to be undone again.
		case latest[e.Finding.ID].isResumedBy(e.Finding):
			latest[e.Finding.ID].Finding = *e.Finding
		default:
			latest[e.Finding.ID] = &Attempt{Finding: *e.Finding}
			all = append(all, latest[e.Finding.ID])
		}
		for _, id := range e.Findings {
			if attempt := latest[id]; attempt != nil {
				attempt.note(e)
			}
		}
	}
	return filter.Keep(all, func(a *Attempt) bool { return a.writes > 0 && latest[a.Finding.ID] == a })
}

// isResumedBy reports a run that takes up this unfinished repair, and so carries its history on.
func (a *Attempt) isResumedBy(f *check.Finding) bool {
	return a != nil && !a.Finished && a.Finding.Same(f)
}

func (a *Attempt) note(e api.JournalEntry) {
	switch {
	case e.Event == api.IntentEvent:
		a.writes++
	case e.Event == api.ResultEvent && !e.Result.MayHaveApplied():
		a.writes--
	case e.Event == api.EndEvent && e.Outcome == api.Repaired:
		a.Finished = true
	}
}
