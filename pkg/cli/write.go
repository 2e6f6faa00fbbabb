package cli

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
)

const yesUsage = "Do not ask for confirmation. Without a terminal, nothing is changed unless you give this flag"

// writeFlags are shared by every command that can write.
type writeFlags struct {
	yes           bool
	dryRun        choice
	journal       string
	verifyTimeout time.Duration
}

func (f *writeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&f.yes, "yes", "y", false, yesUsage)
	f.dryRun.register(cmd, flags, "dry-run", "Show the plan, and change nothing. With server, the API server also validates the first change of each repair", "none", "client", "server")
	flags.Lookup("dry-run").NoOptDefVal = "client"
	flags.StringVar(&f.journal, "journal", "", "Append the journal to this file. The default is a file in your state directory")
	flags.DurationVar(&f.verifyTimeout, "verify-timeout", 5*time.Minute, "How long to wait for each step to take effect")
}

func (a *app) session(cmd *cobra.Command, t *target, f *writeFlags) *plan.Session {
	return &plan.Session{
		Runner: t.Runner, Catalog: a.Catalog, Config: t.config, FromFiles: t.config == nil, Namespace: t.namespace, Local: t.local,
		Unattended: f.yes, VerifyTimeout: f.verifyTimeout, JournalPath: f.journal, Progress: a.progress.show, Log: a.progress.log,
		Args:  append([]string{cmd.Name()}, givenFlags(cmd, except("powered-off", "fence", "rebooted", "accept-uninspected", "keep", "accept", "plan", "save"))...),
		Began: t.Source.Now(),
	}
}

// newRun shows plans on out.
func (a *app) newRun(cmd *cobra.Command, write *writeFlags, session *plan.Session, out io.Writer, output *outputFlags) *repair.Run {
	run := &repair.Run{
		Session:      session,
		Display:      planDisplay{out: out, errOut: a.ErrOut, output: output, options: a.reportOptionsFor(cmd, out), progress: a.progress},
		ShowOnly:     write.dryRun.value == "client" || session.Config == nil,
		ServerDryRun: write.dryRun.value == "server",
	}
	if !write.yes {
		run.Person = a.person()
	}
	return run
}

// person is nil unless someone is there to be asked.
func (a *app) person() *repair.Terminal {
	if !isTerminal(a.In) || !isTerminal(a.ErrOut) {
		return nil
	}
	return repair.NewTerminal(a.In, a.ErrOut)
}
