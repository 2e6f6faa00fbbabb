package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/journal"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
)

func (a *app) journalCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "journal [FILE]",
		Short: "List past repairs, or show the changes of one",
		Long: `Lists the repairs that you have made from this computer. For each, it shows the
time, the user, what the user confirmed, and the result. With FILE, it also
shows every change in that journal. It needs no cluster.`,
		Example: `  kubectl safety journal
  kubectl safety journal repair.jsonl`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path, format := strings.Join(args, ""), output.format.value
			if path != "" && format == "table" {
				format = "wide"
			}
			history, err := interruptible(cmd.Context(), func() (*api.History, error) { return journal.ReadHistory(path) })
			if err != nil && (history == nil || len(history.Repairs) == 0) {
				return err
			}
			// One damaged journal does not hide the others.
			return errors.Join(err, report.WriteHistory(a.Out, format, history, a.reportOptions(cmd)))
		},
	}
	output.registerPlain(cmd)
	hideClusterFlags(cmd)
	return cmd
}
