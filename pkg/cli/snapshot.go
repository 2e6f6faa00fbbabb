package cli

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/output"
	"github.com/kubectl-safety/kubectl-safety/pkg/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/source/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

func (a *app) snapshotCommand() *cobra.Command {
	var f sourceFlags
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Record the cluster for a later --from",
		Long: `Records what a scan reads: objects, kubelet answers, follow-up reads and both
checks. The file is gzip, mode 0600, and holds no Secrets or environment values.
FILE may be - for stdout. Exits 3 if some read failed, with the file written.`,
		Example: `  kubectl safety snapshot incident.json.gz
  kubectl safety scan --from incident.json.gz`,
		Args: arguments("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error { return a.snapshot(cmd, &f, args[0]) },
	}
	f.register(a, cmd)
	_, _ = cmd.Flags().MarkHidden("from"), cmd.Flags().MarkHidden("assume-complete")
	return cmd
}

func (a *app) snapshot(cmd *cobra.Command, f *sourceFlags, path string) error {
	switch {
	case len(f.from) > 0:
		return errors.New("a snapshot is taken of a live cluster; drop --from")
	case path == input.Stdin && isTerminal(a.Out):
		return errors.New("a snapshot is compressed; name a file, or redirect stdout")
	}
	if err := writable(path); err != nil {
		return err
	}
	t, err := a.open(cmd, f)
	if err != nil {
		return err
	}
	var scan *check.Scan
	var scanErr error
	write := func(w io.Writer) error {
		compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		scan, scanErr = a.record(cmd.Context(), t, compressed)
		return errors.Join(scanErr, compressed.Close())
	}
	if path == input.Stdin {
		err = write(a.Out)
	} else if err = output.File(path, 0o600, write); scanErr != nil {
		return scanErr
	}
	if err != nil {
		return err
	}
	a.progress.log(fmt.Sprintf("recorded %s on %s; read it with: %s",
		text.Count(scan.Report.Examined["pods"], "pod"), text.Count(scan.Report.Examined["nodes"], "node"), check.Command("kubectl", "safety", "scan", "--from", path)[2:]))
	if i := slices.IndexFunc(scan.Report.Coverage, func(c check.Coverage) bool { return c.Status == check.Incomplete }); i >= 0 {
		a.progress.log("the snapshot is incomplete: " + scan.Report.Coverage[i].Reason)
		return exit{code: exitIncomplete}
	}
	return nil
}

// record scans and plans, so that the snapshot can answer both, and adds what `inspect` reads.
func (a *app) record(ctx context.Context, t *target, w io.Writer) (*check.Scan, error) {
	recorder := dump.Record(t.Source, w)
	t.Source = recorder
	scan, err := t.Scan(ctx)
	if err != nil {
		return nil, err
	}
	session := &repair.Session{Runner: t.Runner, Catalog: a.Catalog, Progress: a.progress.show, Log: a.progress.log}
	if _, err := session.Plan(ctx, scan); err != nil {
		return nil, err
	}
	if err := listAll(ctx, recorder, scan.Looks[0], recordedKinds()); err != nil {
		return nil, err
	}
	return scan, recorder.Close()
}

// recordedKinds are in every snapshot, whichever rules ran.
func recordedKinds() []*state.Kind {
	return append(check.SourceKinds(), state.Events.Kind, state.NodeLeases.Kind)
}
