package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/sanitize"
)

func (a *app) sanitizeCommand() *cobra.Command {
	var files []string
	var sourceContext string
	cmd := &cobra.Command{
		Use:   "sanitize -f FILE",
		Short: "Make exported PVs and PVCs safe to apply to another cluster",
		Long: `Prints exported manifests, with their PVs and PVCs changed so that they are safe
to apply to another cluster. The order, the comments and all other objects are
kept. Each change is explained on stderr. The command needs no cluster, and
changes no file.`,
		Example: `  kubectl safety sanitize -f export.yaml > safe.yaml
  kubectl get pv,pvc -A -o yaml | kubectl safety sanitize -f - > safe.yaml`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(files) == 0 || slices.Contains(files, "") {
				return errors.New("name the exported manifests with -f FILE, or -f - for stdin")
			}
			result, err := interruptible(cmd.Context(), func() (*sanitize.Result, error) { return sanitize.Files(files, a.In) })
			if err != nil {
				return err
			}
			if _, err := a.Out.Write(result.Text); err != nil {
				return err
			}
			a.explainSanitized(result, sourceContext)
			return nil
		},
	}
	registerFiles(cmd, &files)
	cmd.Flags().StringVar(&sourceContext, "source-context", "", "The context of the old cluster. It is only used in the printed commands that set the reclaim policy to Retain")
	complete(cmd, "source-context", a.completeContexts)
	hideClusterFlags(cmd)
	hide(cmd, "color")
	return cmd
}

func (a *app) explainSanitized(result *sanitize.Result, sourceContext string) {
	for _, note := range result.Notes {
		a.progress.log(note)
	}
	for _, warning := range result.Warnings {
		a.progress.log("warning: " + warning)
	}
	if len(result.Unretained) == 0 {
		return
	}
	fmt.Fprintln(a.ErrOut, "\nIn the OLD cluster, before you delete anything there, run:")
	var old check.Settings
	if sourceContext != "" {
		old.Connection = []string{"--context=" + sourceContext}
	}
	for _, name := range result.Unretained {
		a.progress.log("  " + string(old.SetRetain(name).Command))
	}
}
