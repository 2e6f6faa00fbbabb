package journal

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
)

// ReadHistory reads one journal, or with an empty path all in the state directory, oldest first.
// With an error, the history still has the repairs of the journals that could be read.
func ReadHistory(path string) (*api.History, error) {
	history := &api.History{APIVersion: api.Version, Kind: api.HistoryKind, Repairs: []api.PastRepair{}}
	if path != "" {
		entries, err := Read(path)
		addJournal(history, path, entries)
		return history, err
	}
	root, err := rootFolder()
	if err != nil {
		return history, err
	}
	var unread []error
	names, _ := fs.Glob(os.DirFS(root), "*/*.jsonl")
	for _, name := range names {
		path := filepath.Join(root, name)
		entries, err := readEntries(path)
		addJournal(history, path, entries)
		unread = append(unread, err)
	}
	slices.SortStableFunc(history.Repairs, func(a, b api.PastRepair) int { return cmp.Compare(a.Time, b.Time) })
	return history, errors.Join(unread...)
}

func addJournal(h *api.History, path string, entries []api.JournalEntry) {
	position := map[string]int{}
	for _, e := range entries {
		if e.Event == api.BeginEvent {
			position[e.Finding.ID] = len(h.Repairs)
			h.Repairs = append(h.Repairs, api.PastRepair{
				Journal: path, Time: e.Time, Cluster: e.Cluster, Operator: ptr.Deref(e.Operator, api.Operator{}),
				Rule: e.Finding.Rule, Subject: e.Finding.Subject, Undo: e.Undo, Writes: []api.PastWrite{},
			})
		}
		for _, id := range e.Findings {
			if i, begun := position[id]; begun {
				noteEntry(&h.Repairs[i], e)
			}
		}
	}
}

func noteEntry(r *api.PastRepair, e api.JournalEntry) {
	switch {
	case e.Event == api.IntentEvent:
		r.Writes = append(r.Writes, api.PastWrite{Action: e.Action, Target: *e.Target, Result: api.Uncertain})
	case e.Event == api.ResultEvent && len(r.Writes) > 0:
		r.Writes[len(r.Writes)-1].Result = e.Result
	case e.Event == api.EndEvent:
		r.Outcome, r.Reason = e.Outcome, e.Error
	}
}
