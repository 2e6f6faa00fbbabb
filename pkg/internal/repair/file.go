package repair

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// underFileLock is underLocks for an allocator on this node, which takes flock(2). The kernel releases that if we die.
func (x *executor) underFileLock(ctx context.Context, lock state.Ref, work func(context.Context, *hold) error) error {
	if !x.Local {
		return &lockError{error: errors.New("a file can be changed only by `repair --local`"), final: true}
	}
	file := flock.New(lock.Name)
	defer func() { _ = file.Close() }()
	waiting, stopWaiting := context.WithTimeout(ctx, acquireLimit)
	defer stopWaiting()
	// The allocator makes its folder in the same way, if someone has removed it.
	err := os.MkdirAll(filepath.Dir(lock.Name), 0o755)
	if err == nil {
		_, err = file.TryLockContext(waiting, time.Millisecond)
	}
	if err != nil {
		return cmp.Or[error](context.Cause(ctx), &lockError{error: fmt.Errorf("cannot lock %s: %w", lock.Name, err), final: true})
	}
	working, stop := context.WithTimeoutCause(ctx, workLimit, &lockError{error: fmt.Errorf("the checks under lock %s took too long", lock.Name)})
	defer stop()
	return work(working, nil)
}

// sendFile creates or removes one file, beside the lock that its step holds.
func (x *executor) sendFile(r *request) (verdict, error) {
	path, locks := r.target.Name, r.jobs[0].step().Locks
	if !x.Local || len(locks) != 1 || !evidence.IsFile(locks[0]) || filepath.Dir(locks[0].Name) != filepath.Dir(path) {
		return rejected, fmt.Errorf("refusing on principle: a change to %s without its folder's lock", path)
	}
	switch {
	case x.dryRun:
		return applied, nil
	case r.action == check.Delete:
		return removeFile(path, r.write.Version)
	case r.action == check.Create:
		return createFile(path, r.write.Object)
	}
	return rejected, fmt.Errorf("refusing on principle: to %s a file", r.action)
}

func removeFile(path, version string) (verdict, error) {
	content, readErr := os.ReadFile(path)
	info, statErr := os.Lstat(path)
	if err := errors.Join(readErr, statErr); err != nil {
		return conflicted, err
	}
	if !info.Mode().IsRegular() || evidence.FileVersion(content, info.ModTime()) != version {
		return conflicted, errors.New("the file has changed")
	}
	if err := os.Remove(path); err != nil {
		return rejected, err
	}
	return applied, nil
}

func createFile(path string, quoted json.RawMessage) (verdict, error) {
	var content string
	if err := json.Unmarshal(quoted, &content); err != nil {
		return rejected, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return conflicted, err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return uncertain, err
	}
	return applied, nil
}

// ChangedFiles reports a journal of `repair --local`, which can be undone only on its node.
func ChangedFiles(journal string) bool {
	entries, _ := readJournal(journal) // PlanUndo says what is wrong with it.
	return slices.ContainsFunc(entries, func(e entry) bool { return e.Target != nil && evidence.IsFile(*e.Target) })
}
