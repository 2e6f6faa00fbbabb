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
		Short: "Put released addresses back",
		Long: `Puts the addresses that a repair released back, where they are still free.
Nothing else is safe to reverse. Exits 1 if something was not put back.`,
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
	here.register(cmd, "On a node, as root; a journal of repair --local implies it")
	output.registerPlain(cmd)
	return cmd
}
