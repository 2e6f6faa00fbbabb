package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Read returns a journal's entries. It skips a line that a crash cut
// short, because nothing was sent on the strength of it.
func Read(path string) ([]api.JournalEntry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var read []api.JournalEntry
	in := input.Text(file)
	for number := 1; ; number++ {
		line, err := in.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		var e api.JournalEntry
		line = bytes.TrimSpace(line)
		switch ours := []byte(`{"apiVersion":"safety/`); {
		case len(line) == 0:
		case json.Unmarshal(line, &e) != nil && (bytes.HasPrefix(line, ours) || bytes.HasPrefix(ours, line) && (len(line) > 1 || err != nil)):
		case e.Kind != api.JournalEntryKind:
			return nil, fmt.Errorf("%s:%d: this is not a journal of kubectl safety", path, number)
		case e.APIVersion != api.Version:
			return nil, fmt.Errorf("%s:%d: this journal has version %q; upgrade kubectl safety", path, number, e.APIVersion)
		default:
			read = append(read, e)
		}
		if err != nil {
			return read, nil
		}
	}
}

// Recent returns the entries of the last weeks' runs on a cluster, and those of the journal that --journal names.
func Recent(cluster state.Cluster, chosen string, warn func(string)) ([]api.JournalEntry, error) {
	var all []api.JournalEntry
	if folder, err := folderOf(cluster); err == nil {
		files, _ := os.ReadDir(folder)
		for _, file := range files {
			path := filepath.Join(folder, file.Name())
			if info, err := file.Info(); err != nil || time.Since(info.ModTime()) > resumeWindow || filepath.Ext(path) != ".jsonl" || path == chosen {
				continue
			}
			entries, err := Read(path)
			if err != nil {
				warn(fmt.Sprintf("skipping an old journal: %v", err))
			}
			all = append(all, entries...)
		}
	}
	// Appending to some other file would damage it, so this one must be a journal.
	if info, err := os.Stat(chosen); err == nil && info.Mode().IsRegular() {
		entries, err := Read(chosen)
		if err != nil {
			return nil, fmt.Errorf("--journal: %w", err)
		}
		all = append(all, entries...)
	}
	return all, nil
}

// resumeWindow is how far back unfinished repairs are looked for.
const resumeWindow = 30 * 24 * time.Hour

// ChangedFiles reports a journal of `repair --local`, which can be undone only on its node.
func ChangedFiles(journal string) bool {
	entries, _ := Read(journal) // PlanUndo says what is wrong with it.
	return slices.ContainsFunc(entries, func(e api.JournalEntry) bool { return e.Target != nil && evidence.IsFile(*e.Target) })
}
