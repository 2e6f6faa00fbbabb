package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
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
	return f.gate.load(a)
}

func (a *app) scanCommand() *cobra.Command {
	var f scanFlags
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "Report hazards; never writes",
		Long: `Reports the hazards of the whole cluster. It never writes.
-n keeps the findings that involve a namespace, and never narrows the evidence.`,
		Example: `  kubectl safety scan
  kubectl safety scan -n shop -o wide
  kubectl safety scan --rules volume,identity.duplicate -o json
  kubectl safety scan --from incident.json.gz`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := f.load(a, cmd); err != nil {
				return err
			}
			t, err := a.open(cmd, &f.source)
			if err != nil {
				return err
			}
			scan, err := a.scan(cmd.Context(), &f, t)
			if err != nil {
				return err
			}
			if err := a.writeReport(&f.output, scan.Report, a.reportOptions(cmd)); err != nil {
				return err
			}
			return f.gate.verdict(a, scan.Report)
		},
	}
	f.register(a, cmd)
	return cmd
}

func (a *app) scan(ctx context.Context, f *scanFlags, t *target) (*check.Scan, error) {
	scan, err := t.Scan(ctx)
	if err != nil {
		return nil, err
	}
	for _, proof := range evidence.All(scan.Looks[0].View()) {
		scan.Report.NodeEvidence = append(scan.Report.NodeEvidence, proof.Name)
	}
	f.gate.apply(a, t, scan.Report)
	if t.namespace != "" && len(scan.Report.Findings) == 0 && unpopulated(scan.Looks[0], t.namespace) {
		a.progress.log("warning: namespace " + t.namespace + " has no pods; check -n")
	}
	return scan, nil
}

// unpopulated catches a mistyped namespace, which would otherwise look healthy.
func unpopulated(look *state.State, namespace string) bool {
	read, _ := look.Read(state.Need{Verb: state.List, Kind: state.Pods.Kind})
	return read.Covers(namespace) &&
		!slices.ContainsFunc(look.Objects(state.Pods.Kind), func(pod state.Object) bool { return pod.Metadata().Namespace == namespace })
}
