package execute

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/gofrs/flock"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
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
	working, stop := context.WithTimeoutCause(ctx, workLimit, &lockError{error: fmt.Errorf("the checks took too long while %s was locked", lock.Name)})
	defer stop()
	return work(working, nil)
}

// sendFile creates or removes one file, beside the lock that its step holds.
func (x *executor) sendFile(r *request) (api.WriteResult, error) {
	path, locks := r.target.Name, r.jobs[0].Step().Locks
	if !x.Local || len(locks) != 1 || !evidence.IsFile(locks[0]) || filepath.Dir(locks[0].Name) != filepath.Dir(path) {
		return api.Rejected, fmt.Errorf("a safety check forbids changing %s without the lock of its directory", path)
	}
	switch {
	case x.dryRun:
		return api.Applied, nil
	case r.action == check.Delete:
		return removeFile(path, r.write.Version.String())
	case r.action == check.Create:
		return createFile(path, r.write.Object)
	}
	return api.Rejected, fmt.Errorf("a safety check forbids the action %s on a file", r.action)
}

func removeFile(path, version string) (api.WriteResult, error) {
	content, readErr := os.ReadFile(path)
	info, statErr := os.Lstat(path)
	if err := errors.Join(readErr, statErr); err != nil {
		return api.Conflicted, err
	}
	if !info.Mode().IsRegular() || evidence.FileVersion(content, info.ModTime()) != version {
		return api.Conflicted, errors.New("the file has changed")
	}
	if err := os.Remove(path); err != nil {
		return api.Rejected, err
	}
	return api.Applied, nil
}

func createFile(path string, quoted json.RawMessage) (api.WriteResult, error) {
	var content string
	if err := json.Unmarshal(quoted, &content); err != nil {
		return api.Rejected, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return api.Conflicted, err
	}
	_, err = file.WriteString(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return api.Uncertain, err
	}
	return api.Applied, nil
}
