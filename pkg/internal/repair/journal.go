package repair

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const entryKind = "JournalEntry"

type event string

const (
	beginEvent  event = "begin"
	holdEvent   event = "hold"
	intentEvent event = "intent"
	resultEvent event = "result"
	endEvent    event = "end"
)

// entry is one line of a journal.
type entry struct {
	APIVersion string     `json:"apiVersion"`
	Kind       string     `json:"kind"`
	Time       state.Time `json:"time"`
	Cluster    string     `json:"cluster"`
	Event      event      `json:"event"`
	// Finding is set on begin; every other entry names findings by ID.
	Finding  *check.Finding `json:"finding,omitempty"`
	Findings []string       `json:"findings,omitempty"`
	// Undo marks a begin that reverses the finding's repair.
	Undo bool `json:"undo,omitempty"`
	// Operator is set on begin.
	Operator *Operator `json:"operator,omitempty"`

	Action   check.Action               `json:"action,omitempty"`
	Target   *state.Ref                 `json:"target,omitempty"`
	Patch    []check.PatchOp            `json:"patch,omitempty"`
	Object   json.RawMessage            `json:"object,omitempty"`
	Replaces map[string]json.RawMessage `json:"replaces,omitempty"`
	Result   verdict                    `json:"result,omitempty"`
	Outcome  Outcome                    `json:"outcome,omitempty"`
	Error    string                     `json:"error,omitempty"`
}

// journal is the record of a run. A nil journal, that of a dry run, records nothing.
type journal struct {
	file     *os.File
	cluster  string
	operator *Operator
}

// journalFolder is where the runs on one cluster are kept, one file each.
func journalFolder(cluster state.Cluster) (string, error) {
	root, err := journalRoot()
	return filepath.Join(root, filepath.Base("/"+cluster.UID)), err
}

func journalRoot() (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" && runtime.GOOS == "windows" {
		base = os.Getenv("LOCALAPPDATA")
	}
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, kube.Name), nil
}

func openJournal(path string, cluster state.Cluster) (*journal, error) {
	if path == "" {
		folder, err := journalFolder(cluster)
		if err == nil {
			err = os.MkdirAll(folder, 0o700)
		}
		if err != nil {
			return nil, journalError(err)
		}
		path = filepath.Join(folder, time.Now().UTC().Format("20060102-150405-")+strings.ToLower(rand.Text()[:4])+".jsonl")
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, journalError(err)
	}
	// A crash can leave half a line, which must not swallow our first.
	if info, err := file.Stat(); err == nil && info.Size() > 0 {
		if _, err := file.WriteString("\n"); err != nil {
			return nil, journalError(errors.Join(err, file.Close()))
		}
	}
	// The file's name has to survive a power cut too, where folders can be synced.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return &journal{file: file, cluster: cluster.UID}, nil
}

func journalError(err error) error {
	return fmt.Errorf("cannot write the journal, and nothing is changed without one: %w; choose another place with --journal", err)
}

func (l *journal) append(entries []entry) error {
	if l == nil || len(entries) == 0 {
		return nil
	}
	var lines bytes.Buffer
	for _, e := range entries {
		e.APIVersion, e.Kind, e.Time, e.Cluster = check.APIVersion, entryKind, state.At(time.Now()), l.cluster
		lines.Write(check.JSON(e))
		lines.WriteByte('\n')
	}
	_, err := l.file.Write(lines.Bytes())
	if err == nil {
		err = l.file.Sync()
	}
	if err != nil {
		return journalError(err)
	}
	return nil
}

func entries[T any](items []T, convert func(T) entry) []entry {
	converted := make([]entry, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func (l *journal) begin(jobs []*job) error {
	if l == nil {
		return nil
	}
	return l.append(entries(jobs, func(j *job) entry {
		return entry{Event: beginEvent, Finding: &j.finding, Undo: j.undo, Operator: l.operator}
	}))
}

func (l *journal) hold(locks []state.Ref) error {
	return l.append(entries(locks, func(lock state.Ref) entry { return entry{Event: holdEvent, Action: Hold, Target: &lock} }))
}

func (l *journal) intend(requests []*request) error {
	return l.append(entries(requests, func(r *request) entry {
		e := r.entry(intentEvent)
		e.Patch, e.Object, e.Replaces = r.write.Patch, r.write.Object, r.replaces
		return e
	}))
}

func (l *journal) result(requests []*request) error {
	return l.append(entries(requests, func(r *request) entry {
		e := r.entry(resultEvent)
		if e.Result = r.verdict; r.err != nil {
			e.Error = r.err.Error()
		}
		return e
	}))
}

func (l *journal) end(jobs []*job) error {
	return l.append(entries(jobs, func(j *job) entry {
		return entry{Event: endEvent, Findings: []string{j.finding.ID}, Outcome: j.outcome, Error: j.reason}
	}))
}

func (r *request) entry(what event) entry {
	e := entry{Event: what, Action: r.action, Target: &r.target}
	for _, j := range r.jobs {
		e.Findings = append(e.Findings, j.finding.ID)
	}
	return e
}
