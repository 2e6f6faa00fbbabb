package cli

import (
	"bytes"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
)

func (a *app) demoCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Scan and plan a recorded incident; needs no cluster",
		Long:  "Runs the real rules and the real planner on a snapshot of a test cluster with\nall four hazards.",
		Example: `  kubectl safety demo
  kubectl safety demo -o wide`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := output.validate(); err != nil {
				return err
			}
			return a.demo(cmd, &output)
		},
	}
	output.register(cmd)
	return cmd
}

func (a *app) demo(cmd *cobra.Command, output *outputFlags) error {
	t, err := a.prepare(cmd, &sourceFlags{}, check.FromCluster)
	if err != nil {
		return err
	}
	if t.Source, err = dump.Load(dump.Options{Paths: []string{input.Stdin}, Stdin: bytes.NewReader(a.Demo), Schema: t.Schema}); err != nil {
		return err
	}
	t.Uncited = true
	result, err := scan.Run(cmd.Context(), t.Runner, scan.Filter{})
	if err != nil {
		return err
	}
	options := a.reportOptions(cmd)
	options.Command, options.FailOn = "", check.Warning
	if err := a.writeReport(output, result.Report, options); err != nil || !output.forPeople() {
		return err
	}
	session := &plan.Session{Runner: t.Runner, Catalog: a.Catalog, Args: []string{"repair"}, Progress: a.progress.show, Log: a.progress.log}
	p, err := session.Plan(cmd.Context(), result)
	if err != nil {
		return err
	}
	fmt.Fprintln(a.Out)
	return report.WritePlan(a.Out, output.format.value, &p.Plan, options)
}
