package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/journal"
)

func (a *app) undoCommand() *cobra.Command {
	var write writeFlags
	var output outputFlags
	var here localFlags
	cmd := &cobra.Command{
		Use:   "undo JOURNAL",
		Short: "Restore the IP allocations that a repair released",
		Long: `Restores the IP allocations that a repair released, if the IPs are still free.
No other repair can be undone safely. JOURNAL is the file that the repair named;
"kubectl safety journal" lists them.

It exits with 1 if an allocation was not restored.`,
		Example: "  kubectl safety undo repair.jsonl",
		Args:    arguments("JOURNAL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			// It is read once, because it may be a pipe.
			entries, err := interruptible(cmd.Context(), func() ([]api.JournalEntry, error) { return journal.Read(args[0]) })
			if err != nil {
				return err
			}
			here.local = here.local || journal.ChangedFiles(entries)
			if err := errors.Join(emptyFlags(cmd, "namespace"), here.validate()); err != nil {
				return err
			}
			t, err := a.open(cmd, &sourceFlags{chunkSize: defaultChunkSize})
			if err != nil {
				return err
			}
			if err := here.attach(t); err != nil {
				return err
			}
			p, err := a.newRun(cmd, &write, a.session(cmd, t, &write), a.Out, &output).Undo(cmd.Context(), args[0], entries)
			if err != nil || p.Done() {
				return err
			}
			return exit{code: exitFindings}
		},
	}
	write.register(cmd)
	here.register(cmd, "Restore files on this node, as root. This is the default for a journal of repair --local")
	output.registerPlain(cmd)
	showFirst(cmd, "dry-run", "yes", "output")
	return cmd
}
