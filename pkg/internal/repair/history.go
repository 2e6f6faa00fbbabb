package repair

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// resumeWindow is how far back unfinished repairs are looked for.
const resumeWindow = 30 * 24 * time.Hour

// attempt is what the journals say about one finding.
type attempt struct {
	finding check.Finding
	// writes counts the intents that no result has shown to be refused.
	writes   int
	finished bool
}

// readJournal returns a journal's entries. It skips a line that a crash cut
// short, because nothing was sent on the strength of it.
func readJournal(path string) ([]entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var read []entry
	in := input.Text(file)
	for number := 1; ; number++ {
		line, err := in.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		var e entry
		line = bytes.TrimSpace(line)
		switch ours := []byte(`{"apiVersion":"safety/`); {
		case len(line) == 0:
		case json.Unmarshal(line, &e) != nil && (bytes.HasPrefix(line, ours) || bytes.HasPrefix(ours, line) && (len(line) > 1 || err != nil)):
		case e.Kind != entryKind:
			return nil, fmt.Errorf("%s:%d: this is not a journal of kubectl safety", path, number)
		case e.APIVersion != check.APIVersion:
			return nil, fmt.Errorf("%s:%d: this journal has version %q; upgrade kubectl safety", path, number, e.APIVersion)
		default:
			read = append(read, e)
		}
		if err != nil {
			return read, nil
		}
	}
}

// attempts replays entries, and returns the findings for which something may have been written.
func attempts(entries []entry, cluster string) []*attempt {
	var all []*attempt
	latest := map[string]*attempt{}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.Time.Std().Compare(b.Time.Std()) })
	for _, e := range entries {
		if e.Cluster != cluster {
			continue
		}
		if e.Event == beginEvent && e.Finding != nil && e.Undo {
			delete(latest, e.Finding.ID) // It is neither to be finished nor to be undone again.
		} else if e.Event == beginEvent && e.Finding != nil {
			// A run that takes up an unfinished repair carries its history on.
			if before := latest[e.Finding.ID]; before != nil && !before.finished && before.finding.Same(e.Finding) {
				before.finding = *e.Finding
			} else {
				latest[e.Finding.ID] = &attempt{finding: *e.Finding}
				all = append(all, latest[e.Finding.ID])
			}
		}
		for _, id := range e.Findings {
			switch a := latest[id]; {
			case a == nil:
			case e.Event == intentEvent:
				a.writes++
			case e.Event == resultEvent && e.Result != applied && e.Result != uncertain:
				a.writes--
			case e.Event == endEvent && e.Outcome == Repaired:
				a.finished = true
			}
		}
	}
	return slices.DeleteFunc(all, func(a *attempt) bool { return a.writes <= 0 || latest[a.finding.ID] != a })
}

// unfinished returns a job for each repair that was begun, and whose rest the
// scan cannot find by itself.
func (s *Session) unfinished(report *check.Report) ([]*job, error) {
	if s.Config == nil {
		return nil, nil
	}
	entries, err := s.recentEntries()
	if err != nil {
		return nil, err
	}
	var jobs []*job
	for _, a := range attempts(entries, report.Cluster.UID) {
		rule := s.Catalog.Rule(a.finding.Rule)
		if a.finished || rule == nil || rule.Resume == nil || !slices.Contains(s.Runner.Rules, rule) ||
			slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.ID == a.finding.ID }) {
			continue
		}
		jobs = append(jobs, fromJournal(a.finding, rule, rule.Resume))
	}
	return jobs, nil
}

func fromJournal(recorded check.Finding, rule *check.Rule, plan func(*check.Pass, check.Finding) *check.Repair) *job {
	j := &job{finding: recorded, rule: rule, standing: true}
	j.finding.Plan = func(p *check.Pass) *check.Repair { return plan(p, recorded) }
	return j
}

func (s *Session) recentEntries() ([]entry, error) {
	var all []entry
	if folder, err := journalFolder(s.Runner.Source.Cluster()); err == nil {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			path := filepath.Join(folder, file.Name())
			if info, err := file.Info(); err != nil || time.Since(info.ModTime()) > resumeWindow || filepath.Ext(path) != ".jsonl" || path == s.JournalPath {
				continue
			}
			entries, err := readJournal(path)
			if err != nil {
				s.Log(fmt.Sprintf("skipping an old journal: %v", err))
			}
			all = append(all, entries...)
		}
	}
	// Appending to some other file would damage it, so this one must be a journal.
	if info, err := os.Stat(s.JournalPath); err == nil && info.Mode().IsRegular() {
		entries, err := readJournal(s.JournalPath)
		if err != nil {
			return nil, fmt.Errorf("--journal: %w", err)
		}
		all = append(all, entries...)
	}
	return all, nil
}

// PlanUndo plans the reverse of what a journal records, where its rules have one.
func (s *Session) PlanUndo(ctx context.Context, path string) (*Plan, error) {
	entries, err := readJournal(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist; repair prints the path of its journal when it ends", path)
	}
	if err != nil {
		return nil, err
	}
	cluster := s.Runner.Source.Cluster().UID
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e entry) bool { return e.Cluster == cluster }) {
		return nil, fmt.Errorf("%s is the journal of another cluster (UID %s; this one is %s); switch --context", path, entries[0].Cluster, cluster)
	}
	var jobs []*job
	for _, a := range attempts(entries, cluster) {
		if rule := s.Catalog.Rule(a.finding.Rule); rule != nil && rule.Undo != nil {
			j := fromJournal(a.finding, rule, rule.Undo)
			j.undo, jobs = true, append(jobs, j)
		} else {
			s.Log(fmt.Sprintf("%s %s is not safe to reverse, and is left as it is", a.finding.Rule, a.finding.Subject))
		}
	}
	return s.plan(ctx, s.Runner.NewState(), jobs)
}
