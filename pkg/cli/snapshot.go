package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/output"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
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
	if t.namespace != "" {
		a.progress.log("a snapshot records the whole cluster; give -n to `scan --from` instead")
	}
	recording, err := scan.Record(cmd.Context(), t.Runner, scan.Filter{})
	if err == nil {
		err = recording.Extend(cmd.Context(), a.Catalog, a.progress.show)
	}
	if err != nil {
		return err
	}
	if path == input.Stdin {
		err = recording.Save(a.Out)
	} else {
		err = output.File(path, 0o600, recording.Save)
	}
	if err != nil {
		return err
	}
	r := recording.Report
	a.progress.log(fmt.Sprintf("recorded %s on %s; read it with: %s",
		text.Count(r.Examined["pods"], "pod"), text.Count(r.Examined["nodes"], "node"), check.Command("kubectl", "safety", "scan", "--from", path)[2:]))
	if i := slices.IndexFunc(r.Coverage, func(c check.Coverage) bool { return c.Status == check.Incomplete }); i >= 0 {
		a.progress.log("the snapshot is incomplete: " + r.Coverage[i].Reason)
		return exit{code: exitIncomplete}
	}
	return nil
}
