package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/repair"
)

func (a *app) undoCommand() *cobra.Command {
	var write writeFlags
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "undo JOURNAL",
		Short: "Put released addresses back",
		Long: `Puts the addresses that a repair released back, where they are still free.
Nothing else is safe to reverse. Exits 1 if something was not put back.`,
		Example: "  kubectl safety undo repair.jsonl",
		Args:    arguments("JOURNAL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := emptyFlags(cmd, "namespace"); err != nil {
				return err
			}
			t, err := a.open(cmd, &sourceFlags{chunkSize: defaultChunkSize})
			if err != nil {
				return err
			}
			session := a.session(cmd, t, &write)
			run := a.newRun(cmd, &write, &output, session)
			plan, err := run.planAndAsk(func() (*repair.Plan, error) { return session.PlanUndo(cmd.Context(), args[0]) })
			if err != nil {
				return err
			}
			if err := run.execute(plan, nil); err != nil || plan.Done() {
				return err
			}
			return exit{code: exitFindings}
		},
	}
	write.register(cmd)
	output.registerPlain(cmd)
	return cmd
}
