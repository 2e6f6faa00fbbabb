package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
)

// scanFlags are shared by every command that scans.
type scanFlags struct {
	source sourceFlags
	output outputFlags
	gate   gateFlags
}

func (f *scanFlags) register(a *app, cmd *cobra.Command) {
	f.source.register(a, cmd)
	f.output.register(cmd)
	f.gate.register(a, cmd)
}

func (f *scanFlags) load(a *app, cmd *cobra.Command) error {
	if err := errors.Join(f.output.validate(), oneStdin(cmd), f.output.spare(f.gate.ignoreFile), f.output.spare(f.source.from...), f.output.spare(f.source.evidence...)); err != nil {
		return err
	}
	return f.gate.load(cmd.Context(), a, &f.source)
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	var fleet fleetFlags
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "Find problems in the cluster, and change nothing",
		Long: `Checks the whole cluster, and reports each problem with its evidence. It never
changes anything.

With -n, it reports only the findings that involve that namespace. It still
reads the whole cluster, because the evidence may be in another namespace.`,
		Example: `  # Scan the current cluster
  kubectl safety scan

  # Show the evidence and the advice for one namespace
  kubectl safety scan -n shop -o wide

  # Run only some rules, and print JSON
  kubectl safety scan --rules volume,identity.duplicate -o json

  # Scan several clusters
  kubectl safety scan --contexts 'prod-*'

  # Scan a snapshot or a dump instead of a cluster
  kubectl safety scan --from incident.json.gz`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.load(a, cmd); err != nil {
				return err
			}
			if fleet.chosen(cmd) {
				return a.scanFleet(cmd, &f, &fleet)
			}
			t, err := a.open(cmd, &f.source)
			if err != nil {
				return err
			}
			filter := f.gate.filter(a, t)
			filter.Preview = a.preview(cmd, t)
			filter.ReportOnly = true
			result, err := scan.Run(cmd.Context(), t.Runner, filter)
			if err != nil {
				return err
			}
			found := result.Report // The cluster's records can be collected while this is written.
			if err := a.writeReport(&f.output, found, a.reportOptions(cmd)); err != nil {
				return err
			}
			return exitFor(f.gate.thresholds(a).Verdict(found))
		},
	}
	f.register(a, cmd)
	fleet.register(a, cmd)
	cmd.Flags().String(clusterLabelFlag, "", clusterLabelUsage)
	showFirst(cmd, "output", "rules", "from", "kubelets")
	return cmd
}

// preview returns what shows the findings so far while a scan waits for its second check. It is nil if nobody waits at a terminal.
func (a *app) preview(cmd *cobra.Command, t *target) func([]check.Finding) {
	if !a.progress.terminal || t.config == nil || t.Settle == 0 {
		return nil
	}
	return func(findings []check.Finding) {
		a.progress.clear()
		_ = report.WritePreview(a.ErrOut, findings, a.reportOptionsFor(cmd, a.ErrOut)) // The report follows either way.
	}
}
