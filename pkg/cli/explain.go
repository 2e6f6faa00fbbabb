package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
)

func (a *app) explainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [RULE|PLUGIN|TERM]",
		Short: "List the rules, or explain a rule or a term",
		Example: `  kubectl safety explain
  kubectl safety explain volume
  kubectl safety explain identity.duplicate
  kubectl safety explain ghost
  kubectl safety explain terms`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeRules,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			switch word := strings.ToLower(strings.Join(args, "")); {
			case word == "terms":
				return report.WriteTerms(a.Out, report.Terms(), a.reportOptions(cmd))
			case slices.Contains(report.Terms(), word):
				return report.WriteTerms(a.Out, []string{word}, a.reportOptions(cmd))
			}
			rules := a.Catalog.Rules()
			if len(args) > 0 {
				if rules, err = a.Catalog.Match(args[0]); err != nil {
					return err
				}
			}
			if len(rules) == 1 {
				return report.WriteRule(a.Out, rules[0], a.reportOptions(cmd))
			}
			return report.WriteRules(a.Out, rules, a.reportOptions(cmd))
		},
	}
	hideClusterFlags(cmd)
	return cmd
}
