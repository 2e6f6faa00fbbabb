package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Read returns the entries of a journal that the user named.
// One without any is refused, because a failed copy would pass for a run that changed nothing.
func Read(path string) ([]api.JournalEntry, error) {
	entries, err := readEntries(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; `kubectl safety journal` lists the journals", path)
	case err == nil && len(entries) == 0:
		return nil, fmt.Errorf("%s has no complete entry, so it is truncated or its run started no repair; if it is a copy, copy it again", path)
	}
	return entries, err
}

func readEntries(path string) ([]api.JournalEntry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return parse(path, file)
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
			entries, err := readEntries(path)
			if err != nil {
				warn(fmt.Sprintf("warning: an unfinished repair may be missed, because a journal cannot be read: %v", err))
			}
			all = append(all, entries...)
		}
	}
	// Appending to some other file would damage it, so this one must be a journal.
	if info, err := os.Stat(chosen); err == nil && info.Mode().IsRegular() {
		entries, err := readEntries(chosen)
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
func ChangedFiles(entries []api.JournalEntry) bool {
	return slices.ContainsFunc(entries, func(e api.JournalEntry) bool { return e.Target != nil && evidence.IsFile(*e.Target) })
}
