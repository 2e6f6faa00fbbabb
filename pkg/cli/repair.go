package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
)

type repairFlags struct {
	scanFlags
	write      writeFlags
	node       localFlags
	accept     acceptFlag
	attest     guard.Attestations
	keep, only []string
	save, plan string
	image      string
	maxRepairs int
}

func (a *app) repairCommand() *cobra.Command {
	var f repairFlags
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Plan repairs, and make them after you confirm",
		Long: `Scans the cluster, shows a plan, and asks you to confirm it. Each repair is
checked again just before it runs, and its result is verified afterwards. Every
change is recorded in a journal.

With --yes, a working pod is evicted only after its replacement is Available.
--yes alone never accepts data loss, and never confirms that a machine is off.`,
		Example: `  # Show the plan, and ask before changing anything
  kubectl safety repair

  # Only show the plan
  kubectl safety repair --dry-run

  # Move the pods and volumes off a node that you have powered off
  kubectl safety repair --powered-off node-3 --fence

  # Choose the pod that keeps a volume which is mounted twice
  kubectl safety repair --only 3f9a1c2e --keep shop/db-0

  # Save a plan for review, and apply it later
  kubectl safety repair --save plan.json
  kubectl safety repair --plan plan.json --yes`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.repair(cmd, &f) },
	}
	f.register(a, cmd)
	f.write.register(cmd)
	f.accept.register(cmd)
	f.node.register(cmd, "Make the repairs that change files on this node. Run it on the node, as root")
	flags := cmd.Flags()
	flags.StringVar(&f.save, "save", "", "Write the plan to this file, and apply nothing")
	flags.StringVar(&f.plan, "plan", "", "Make only the repairs of this saved plan")
	flags.StringSliceVar(&f.only, "only", nil, "Repair only the findings with these IDs. A unique prefix of an ID is enough")
	flags.StringVar(&f.image, "image", "", "The image of the pod that checks whether an IP is in use on the network. The default is the image of the IPAM plugin")
	flags.IntVar(&f.maxRepairs, "max-repairs", 25, "The maximum number of repairs in one run. 0 means no limit")
	flags.StringSliceVar(&f.keep, "keep", nil, "The pod, as NAMESPACE/POD, that keeps a volume which is mounted twice")
	flags.BoolVar(&f.attest.Fence, "fence", false, "Add the out-of-service taint to the --powered-off nodes, so that Kubernetes moves their pods and volumes")
	flags.StringSliceVar(&f.attest.Rebooted, "rebooted", nil, "Confirm that these nodes were rebooted after they were fenced, so that their taint can be removed")
	flags.StringSliceVar(&f.attest.Uninspected, "accept-uninspected", nil, "Release IPs, or fence a node, although the kubelets of these nodes cannot be queried. To release IPs, you can also give all")
	for _, flag := range []string{"rebooted", "accept-uninspected"} {
		complete(cmd, flag, a.completeNodes)
	}
	showFirst(cmd, "dry-run", "only", "yes", "powered-off", "fence")
	return cmd
}

func (f *repairFlags) validate() error {
	switch {
	case f.maxRepairs < 0:
		return errors.New("--max-repairs cannot be negative")
	case f.save != "" && f.plan != "":
		return errors.New("--save makes a plan and --plan uses one; give one of them")
	case f.save != "" && (f.write.yes || f.write.dryRun.value == "server"):
		return errors.New("--save applies nothing; remove --yes and --dry-run=server, then use the file with --plan")
	case len(f.source.from) > 0 && (f.write.yes || f.plan != "" || f.write.dryRun.value == "server"):
		return errors.New("a plan from --from can be shown but not applied; remove --from to repair the live cluster")
	case f.node.local && len(f.source.from)+len(f.source.evidence) > 0:
		return errors.New("--local reads this machine and the live cluster; remove --from and --evidence")
	case slices.Contains(f.only, ""):
		return errors.New("--only is empty; give a finding's ID")
	}
	for _, pod := range f.keep {
		if !strings.Contains(pod, "/") {
			return fmt.Errorf("--keep %s: give the pod as NAMESPACE/POD", pod)
		}
	}
	if f.save != "" {
		return writable(f.save)
	}
	return nil
}

func (a *app) repair(cmd *cobra.Command, f *repairFlags) error {
	if err := errors.Join(f.validate(), f.node.validate(), f.load(a, cmd), emptyFlags(cmd, "only", "plan", "save", "rules", "namespace")); err != nil {
		return err
	}
	session, t, err := a.repairSession(cmd, f)
	if err != nil {
		return err
	}
	filter := f.gate.filter(a, t)
	filter.Preview = a.preview(cmd, t)
	scanner := func(ctx context.Context) (*scan.Result, error) {
		result, err := scan.Run(ctx, t.Runner, filter)
		filter.Preview = nil // The later scans only check the outcome.
		return result, err
	}
	p, err := a.newRun(cmd, &f.write, session, a.Out, &f.output).Repair(cmd.Context(), scanner, f.save)
	if err != nil {
		return err
	}
	verdict := f.gate.thresholds(a).Verdict(p.Report)
	if verdict == api.Pass && p.LeavesWork() && f.gate.failOn.value != "never" {
		verdict = api.Fail
	}
	return exitFor(verdict)
}

// emptyFlags refuses a flag that an unset shell variable has emptied, since without it more would be repaired.
func emptyFlags(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && (flag.Value.String() == "" || flag.Value.String() == "[]") {
			return fmt.Errorf("--%s is empty; give it a value, or remove it", name)
		}
	}
	return nil
}

func (a *app) repairSession(cmd *cobra.Command, f *repairFlags) (*plan.Session, *target, error) {
	var saved *api.Plan
	if f.plan != "" {
		var err error
		if saved, err = interruptible(cmd.Context(), func() (*api.Plan, error) { return plan.Load(f.plan, a.In) }); err != nil {
			return nil, nil, err
		}
	}
	t, err := a.open(cmd, &f.source)
	if err != nil {
		return nil, nil, err
	}
	if err := f.node.attach(t); err != nil {
		return nil, nil, err
	}
	if saved != nil {
		if err := plan.Applicable(saved, t.Source.Cluster(), t.Source.Now()); err != nil {
			if f.write.dryRun.value == "client" && f.output.forPeople() {
				a.progress.clear()
				err = errors.Join(err, report.WritePlan(a.Out, f.output.format.value, saved, a.reportOptions(cmd)))
			}
			return nil, nil, err
		}
	}
	t.Settings.Keep = f.keep
	f.attest.PoweredOff = f.source.poweredOff
	f.attest.Accepted = f.accept.kinds
	session := a.session(cmd, t, &f.write)
	session.Attest, session.Only, session.MaxRepairs, session.Saved = f.attest, f.only, f.maxRepairs, saved
	session.SavedPath = f.plan
	session.Image = f.image
	return session, t, nil
}
