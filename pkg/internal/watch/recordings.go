package watch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report/output"
)

// Recordings is the folder of --record.
type Recordings struct {
	Dir string
	// Limit is the most bytes that our files there may take.
	Limit int64
}

// recordingName sorts by time, and keeps us from deleting a file that is not ours.
var recordingName = regexp.MustCompile(`^safety-\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{16}\.json\.gz$`)

// Prepare makes the folder, and fails now if nothing could be saved there later.
func (r *Recordings) Prepare() error {
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return err
	}
	trial, err := os.CreateTemp(r.Dir, ".safety-*")
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func (r *Recordings) save(opened api.Event, write func(io.Writer) error) (string, error) {
	var snapshot bytes.Buffer
	if err := write(&snapshot); err != nil {
		return "", err
	}
	if err := r.makeRoom(int64(snapshot.Len())); err != nil {
		return "", err
	}
	path := filepath.Join(r.Dir, fmt.Sprintf("safety-%s-%s.json.gz", opened.Time.Std().Format("20060102T150405.000Z"), opened.Finding.ID))
	err := output.File(path, 0o600, func(w io.Writer) error {
		_, err := snapshot.WriteTo(w)
		return err
	})
	if err != nil {
		return "", err
	}
	return path, nil
}

// makeRoom deletes the oldest recordings.
func (r *Recordings) makeRoom(size int64) error {
	if size > r.Limit {
		return fmt.Errorf("the snapshot has %d bytes; raise --record-limit", size)
	}
	entries, err := os.ReadDir(r.Dir)
	if err != nil {
		return err
	}
	for _, entry := range slices.Backward(entries) {
		info, err := entry.Info()
		if err != nil || !recordingName.MatchString(entry.Name()) {
			continue
		}
		if size += info.Size(); size > r.Limit {
			if err := os.Remove(filepath.Join(r.Dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}
