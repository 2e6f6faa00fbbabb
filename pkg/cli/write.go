package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
)

// writeFlags are shared by every command that can write.
type writeFlags struct {
	yes           bool
	dryRun        choice
	journal       string
	verifyTimeout time.Duration
}

func (f *writeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, "Confirm without a terminal")
	f.dryRun.register(cmd, flags, "dry-run", "Only show the plan, or also have the server judge each first change", "none", "client", "server")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.StringVar(&f.journal, "journal", "", "Append the journal to this file instead of one in your state directory")
	flags.DurationVar(&f.verifyTimeout, "verify-timeout", 5*time.Minute, "How long each step may take to show its outcome")
}

func (a *app) session(cmd *cobra.Command, t *target, f *writeFlags) *repair.Session {
	return &repair.Session{
		Runner: t.Runner, Catalog: a.Catalog, Config: t.config, Namespace: t.namespace, Local: t.local,
		Unattended: f.yes, VerifyTimeout: f.verifyTimeout, JournalPath: f.journal, Progress: a.progress.show, Log: a.progress.log,
		Args: append([]string{cmd.Name()}, givenFlags(cmd, except("powered-off", "fence", "rebooted", "accept-uninspected", "keep", "plan"))...),
	}
}

// run takes a plan through showing, confirming and applying.
type run struct {
	*app
	cmd     *cobra.Command
	write   *writeFlags
	output  *outputFlags
	session *repair.Session
	// showOnly means that nothing is to be sent.
	showOnly bool
	// person is nil unless someone is there to be asked.
	person *repair.Terminal
}

func (a *app) newRun(cmd *cobra.Command, write *writeFlags, output *outputFlags, session *repair.Session) *run {
	r := &run{app: a, cmd: cmd, write: write, output: output, session: session, showOnly: write.dryRun.value == "client" || session.Config == nil}
	if !write.yes && isTerminal(a.In) && isTerminal(a.ErrOut) {
		r.person = repair.NewTerminal(a.In, a.ErrOut)
	}
	return r
}

// planAndAsk plans again for as long as the person's attestations lift blocks.
func (r *run) planAndAsk(makePlan func() (*repair.Plan, error)) (*repair.Plan, error) {
	for {
		plan, err := makePlan()
		r.progress.clear()
		if err != nil || r.person == nil || r.showOnly || r.write.dryRun.value == "server" {
			return plan, err
		}
		if got, err := r.person.Attest(r.cmd.Context(), r.session, plan); !got || err != nil {
			return plan, err
		}
	}
}

// execute shows a plan, and applies it if that is confirmed. rescan may be nil.
func (r *run) execute(plan *repair.Plan, rescan func() (*check.Scan, error)) error {
	options := r.reportOptions(r.cmd)
	if err := r.show(plan, options); err != nil {
		return err
	}
	attempted := !r.showOnly && len(plan.Runnable()) > 0
	var err error
	if attempted {
		err = r.confirmAndApply(plan, options)
	}
	if err == nil && plan.Journal != "" && rescan != nil {
		if err = r.carryOn(plan, options, rescan); err != nil {
			err = fmt.Errorf("the repairs ran, but what follows them did not: %w", err)
		}
	}
	if err != nil && plan.Journal != "" && (r.output.forPeople() || r.output.format.value == "json" || r.output.format.value == "yaml") {
		plan.Report = nil // It is from before the writes.
	}
	err = errors.Join(err, r.conclude(plan, options, attempted))
	if plan.Has(repair.Failed) {
		return exit{exitUnrepaired, err}
	}
	return err
}

func (r *run) show(plan *repair.Plan, options report.Options) error {
	if !r.output.forPeople() {
		return nil
	}
	return report.WritePlan(r.Out, r.output.format.value, plan, options)
}

// carryOn scans again. After a fence it also frees what the node held, and waits for its pods to run elsewhere.
func (r *run) carryOn(plan *repair.Plan, options report.Options, rescan func() (*check.Scan, error)) error {
	ctx := r.cmd.Context()
	after, err := rescan()
	if err != nil {
		return err
	}
	if plan.Report = after.Report; !plan.Fenced() {
		return nil
	}
	followUp, err := r.planAndAsk(func() (*repair.Plan, error) { return r.session.PlanFollowUp(ctx, plan, after) })
	if err != nil {
		return err
	}
	if len(followUp.Repairs)+len(followUp.Blocked) > 0 {
		r.progress.log("The fence is set. Next, what the node's pods held can be freed.")
		if err = r.show(followUp, options); err == nil && len(followUp.Runnable()) > 0 {
			err = r.confirmAndApply(followUp, options)
		}
		if plan.Join(followUp); err != nil {
			return err
		}
	}
	waited, err := r.session.AwaitRecovery(ctx, plan)
	if err == nil && (waited || followUp.Journal != "") {
		if after, err = rescan(); err == nil {
			plan.Report = after.Report
		}
	}
	return err
}

func (r *run) confirmAndApply(plan *repair.Plan, options report.Options) error {
	ctx, serverSide := r.cmd.Context(), r.write.dryRun.value == "server"
	if !r.write.yes && !serverSide {
		if r.person == nil {
			return errors.New("nothing was changed, because there is no terminal to ask; read the plan, then add --yes")
		}
		// Nobody may confirm a plan that went into a pipe.
		if !r.output.forPeople() || !isTerminal(r.Out) {
			if err := report.WritePlan(r.ErrOut, "table", plan, options); err != nil {
				return err
			}
		}
		fmt.Fprintln(r.ErrOut)
		if err := r.person.Confirm(ctx, plan); err != nil || len(plan.Runnable()) == 0 {
			return err
		}
	}
	return r.session.Apply(ctx, plan, serverSide)
}

func (r *run) conclude(plan *repair.Plan, options report.Options, attempted bool) error {
	r.progress.clear()
	write := func(w io.Writer, format string, options report.Options) error {
		return report.WritePlan(w, format, plan, options)
	}
	err := r.output.writeFiles(options, write)
	switch {
	case !r.output.forPeople():
		return errors.Join(err, write(r.Out, r.output.format.value, options))
	case attempted && len(plan.Runnable()) < len(plan.Repairs):
		return errors.Join(err, report.WriteOutcome(r.Out, plan, options))
	}
	return err
}
