// Package journal writes and reads the record of repairs, by which a killed run is finished and a release is undone.
package journal

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Writer is the record of one run. A nil Writer, that of a dry run, records nothing.
type Writer struct {
	file    *os.File
	cluster string
}

// Path is the journal's file.
func (l *Writer) Path() string { return l.file.Name() }

// Close ends the run's record.
func (l *Writer) Close() error { return l.file.Close() }

// folderOf is where the runs on one cluster are kept, one file each.
func folderOf(cluster state.Cluster) (string, error) {
	root, err := rootFolder()
	return filepath.Join(root, filepath.Base("/"+cluster.UID)), err
}

func rootFolder() (string, error) {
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

// Open appends to a file, or with an empty path starts one in the state directory.
func Open(path string, cluster state.Cluster) (*Writer, error) {
	if path == "" {
		folder, err := folderOf(cluster)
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
	return &Writer{file: file, cluster: cluster.UID}, nil
}

func journalError(err error) error {
	return fmt.Errorf("cannot write the journal, and nothing is changed without one: %w; choose another path with --journal", err)
}

// Append returns once the entries are on disk.
func (l *Writer) Append(entries ...api.JournalEntry) error {
	if l == nil || len(entries) == 0 {
		return nil
	}
	var lines bytes.Buffer
	for _, e := range entries {
		e.APIVersion, e.Kind, e.Time, e.Cluster = api.Version, api.JournalEntryKind, state.At(time.Now()), l.cluster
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
