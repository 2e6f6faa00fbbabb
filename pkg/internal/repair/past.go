package repair

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// History is what `journal` prints. Its JSON is a public contract.
type History struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Repairs    []PastRepair `json:"repairs"`
}

// PastRepair is what a journal says of one finding's repair.
type PastRepair struct {
	Journal string     `json:"journal"`
	Time    state.Time `json:"time"`
	// Cluster is the UID of kube-system.
	Cluster  string   `json:"cluster"`
	Operator Operator `json:"operator"`
	Rule     string   `json:"rule"`
	Subject  string   `json:"subject"`
	Undo     bool     `json:"undo,omitempty"`
	// Outcome is empty if the run was cut off.
	Outcome Outcome     `json:"outcome,omitempty"`
	Reason  string      `json:"reason,omitempty"`
	Writes  []PastWrite `json:"writes"`
}

// PastWrite is one request, and how it ended.
type PastWrite struct {
	Action check.Action `json:"action"`
	Target state.Ref    `json:"target"`
	Result string       `json:"result"`
}

// ReadHistory reads one journal, or with an empty path all in the state directory, oldest first. Warn is told of those that it skips.
func ReadHistory(path string, warn func(string)) (*History, error) {
	history := &History{APIVersion: check.APIVersion, Kind: "History", Repairs: []PastRepair{}}
	if path != "" {
		err := history.add(path)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s does not exist; `kubectl safety journal` lists the journals", path)
		}
		return history, err
	}
	root, err := journalRoot()
	if err != nil {
		return nil, err
	}
	names, _ := fs.Glob(os.DirFS(root), "*/*.jsonl")
	for _, name := range names {
		if err := history.add(filepath.Join(root, name)); err != nil {
			warn("warning: " + err.Error())
		}
	}
	slices.SortStableFunc(history.Repairs, func(a, b PastRepair) int { return cmp.Compare(a.Time, b.Time) })
	return history, nil
}

func (h *History) add(path string) error {
	entries, err := readJournal(path)
	position := map[string]int{}
	for _, e := range entries {
		if e.Event == beginEvent && e.Finding != nil {
			position[e.Finding.ID] = len(h.Repairs)
			h.Repairs = append(h.Repairs, PastRepair{
				Journal: path, Time: e.Time, Cluster: e.Cluster, Operator: ptr.Deref(e.Operator, Operator{}),
				Rule: e.Finding.Rule, Subject: e.Finding.Subject, Undo: e.Undo, Writes: []PastWrite{},
			})
		}
		for _, id := range e.Findings {
			if i, begun := position[id]; begun {
				h.Repairs[i].note(e)
			}
		}
	}
	return err
}

func (r *PastRepair) note(e entry) {
	switch {
	case e.Event == intentEvent && e.Target != nil:
		r.Writes = append(r.Writes, PastWrite{Action: e.Action, Target: *e.Target, Result: string(uncertain)})
	case e.Event == resultEvent && len(r.Writes) > 0:
		r.Writes[len(r.Writes)-1].Result = string(e.Result)
	case e.Event == endEvent:
		r.Outcome, r.Reason = e.Outcome, e.Error
	}
}
