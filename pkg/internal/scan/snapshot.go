package scan

import (
	"compress/gzip"
	"context"
	"errors"
	"io"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/source/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Recording is a scan, with all that it has read.
type Recording struct {
	*check.Scan
	runner   check.Runner
	recorder *dump.Recorder
}

// Record is Run that can become a snapshot.
func Record(ctx context.Context, runner *check.Runner, filter Filter) (*Recording, error) {
	r := &Recording{runner: *runner, recorder: dump.Record(runner.Source, nil)}
	r.runner.Source = r.recorder
	var err error
	r.Scan, err = Run(ctx, &r.runner, filter)
	return r, err
}

// RecordedKinds are in every snapshot, whichever rules ran.
func RecordedKinds() []*state.Kind {
	return append(check.SourceKinds(), state.Events.Kind, state.NodeLeases.Kind)
}

// Extend adds what planning and `inspect` read, so that the snapshot can answer those too.
func (r *Recording) Extend(ctx context.Context, catalog check.Catalog, progress func(string)) error {
	session := &repair.Session{Runner: &r.runner, Catalog: catalog, Progress: progress, Log: progress}
	if _, err := session.Plan(ctx, r.Scan); err != nil {
		return err
	}
	return ListAll(ctx, r.recorder, r.Looks[0], RecordedKinds())
}

// Save writes the snapshot, compressed.
func (r *Recording) Save(w io.Writer) error {
	compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
	return errors.Join(r.recorder.Save(compressed), compressed.Close())
}
