package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
)

// ReadHistory reads one journal, or with an empty path all in the state directory, oldest first. Warn is told of those that it skips.
func ReadHistory(path string, warn func(string)) (*api.History, error) {
	history := &api.History{APIVersion: api.Version, Kind: api.HistoryKind, Repairs: []api.PastRepair{}}
	if path != "" {
		err := addJournal(history, path)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s does not exist; `kubectl safety journal` lists the journals", path)
		}
		return history, err
	}
	root, err := rootFolder()
	if err != nil {
		return nil, err
	}
	names, _ := fs.Glob(os.DirFS(root), "*/*.jsonl")
	for _, name := range names {
		if err := addJournal(history, filepath.Join(root, name)); err != nil {
			warn("warning: " + err.Error())
		}
	}
	slices.SortStableFunc(history.Repairs, func(a, b api.PastRepair) int { return cmp.Compare(a.Time, b.Time) })
	return history, nil
}

func addJournal(h *api.History, path string) error {
	entries, err := Read(path)
	position := map[string]int{}
	for _, e := range entries {
		if e.Event == api.BeginEvent && e.Finding != nil {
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
	return err
}

func noteEntry(r *api.PastRepair, e api.JournalEntry) {
	switch {
	case e.Event == api.IntentEvent && e.Target != nil:
		r.Writes = append(r.Writes, api.PastWrite{Action: e.Action, Target: *e.Target, Result: api.Uncertain})
	case e.Event == api.ResultEvent && len(r.Writes) > 0:
		r.Writes[len(r.Writes)-1].Result = e.Result
	case e.Event == api.EndEvent:
		r.Outcome, r.Reason = e.Outcome, e.Error
	}
}
