// Package cli is the command line. It turns flags into the options of a workflow, and its result into output and an exit code.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// Program is what a binary is built from.
type Program struct {
	// Catalog is the plugins, in the order of their findings' reference.
	Catalog check.Catalog
	Version string
	// Demo is nil for a program without that command.
	Demo *Demo
}

// The exit codes, which are a public contract.
const (
	exitFindings   = 1
	exitError      = 2
	exitIncomplete = 3
	exitUnrepaired = 4
)

// exit ends a run with a code. Without a cause, the report has said why.
type exit struct {
	code  int
	cause error
}

func (e exit) Error() string { return fmt.Sprintf("exit %d", e.code) }

// app is what every command shares.
type app struct {
	Program
	genericiooptions.IOStreams
	kube *genericclioptions.ConfigFlags
	// kubeconfig is read once, because it may be a pipe.
	kubeconfig func() clientcmd.ClientConfig
	color      choice
	timeout    time.Duration
	progress   *progress
	// inDemo means that the demo's snapshot stands in for the cluster.
	inDemo bool
}

// Main runs the process's command line, and exits.
func (p Program) Main() {
	code := p.Run(untilInterrupted(), os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	briefly(login.StopAll)
	os.Exit(code)
}

// Run runs one command line, and returns its exit code.
func (p Program) Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{Program: p, IOStreams: streams, progress: newProgress(streams.ErrOut)}
	root := a.rootCommand()
	root.SetArgs(args)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stuck := make(chan struct{})
	root.PersistentPreRun = func(cmd *cobra.Command, _ []string) {
		if a.timeout > 0 {
			time.AfterFunc(a.timeout, func() {
				cancel(fmt.Errorf("the command did not finish within --timeout %s; raise the limit, or choose fewer --rules", a.timeout))
			})
		}
		afterEnd(ctx, graceOf(cmd), func() { close(stuck) })
	}
	ended := make(chan int, 1)
	go func() { ended <- a.execute(ctx, root) }()
	select {
	case code := <-ended:
		return code
	case <-stuck:
		briefly(func() {
			fmt.Fprintf(a.ErrOut, "error: %v. The command had to be stopped, perhaps because a pipe is blocked, so its output may be incomplete\n", context.Cause(ctx))
		})
		return exitError
	}
}

// Parse checks the command, the flags and the number of arguments of a command line, and runs nothing.
func (p Program) Parse(args []string) error {
	cmd, rest, err := (&app{Program: p}).rootCommand().Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if help, _ := cmd.Flags().GetBool("help"); help {
		return nil
	}
	return errors.Join(cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateRequiredFlags())
}

// execute runs the command, prints its error, and returns its exit code.
func (a *app) execute(ctx context.Context, root *cobra.Command) int {
	cmd, err := root.ExecuteContextC(ctx)
	a.progress.clear()
	if err == nil {
		return 0
	}
	ending := endingOf(err)
	if ending.cause != nil {
		message := settingsOf(cmd).WithFlags(withoutCredentials(cmd, ending.cause.Error()))
		fmt.Fprintln(a.ErrOut, "error:", text.Safe(text.OneLine(message)))
	}
	return ending.code
}

func endingOf(err error) exit {
	if ending, ok := errors.AsType[exit](err); ok {
		return ending
	}
	if failure, ok := errors.AsType[repair.Failure](err); ok {
		return exit{code: exitUnrepaired, cause: failure.Cause}
	}
	return exit{code: exitError, cause: err}
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "safety",
		Short: "Find and repair the problems that Kubernetes hides behind Running",
		Long: `Finds the problems that Kubernetes hides behind "Running": a pod that runs on
two nodes, leaked or duplicate IPs, a ReadWriteOnce volume that is mounted
twice, and pods that started before their CNI plugin. It also explains stuck
pods, and stops a deploy that would delete your data. It repairs nothing until
you confirm.

Exit codes:
  0  There is no warning and no critical finding.
  1  There is a warning or a critical finding, or a repair was not made.
  2  The command could not run.
  3  Nothing was found, but something could not be checked.
  4  A repair failed.`,
		Example: `  # See what it does, without a cluster
  kubectl safety demo

  # Find problems, and then repair them
  kubectl safety scan
  kubectl safety repair

  # Check a change before you deploy it
  kubectl safety preflight -f manifests/`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl safety"},
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetUsageFunc(writeUsage)
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})

	a.kube = genericclioptions.NewConfigFlags(false)
	a.kubeconfig = sync.OnceValue(a.kube.ToRawKubeConfigLoader)
	a.kube.CacheDir = nil // Nothing is cached.
	a.kube.AddFlags(root.PersistentFlags())
	root.PersistentFlags().DurationVar(&a.timeout, "timeout", 0, "How long the whole command may take. 0 means no limit")
	a.color.register(root, root.PersistentFlags(), "color", "When to use color", "auto", "always", "never")
	complete(root, "namespace", a.completeNamespaces)
	complete(root, "context", a.completeContexts)
	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
		}
		root.AddCommand(commands...)
	}
	group("Find problems:", a.scanCommand(), a.watchCommand(), a.inspectCommand(), a.collectCommand(), a.snapshotCommand())
	group("Repair problems:", a.repairCommand(), a.undoCommand(), a.journalCommand(), a.probeCommand())
	group("Prevent problems:", a.preflightCommand(), a.sanitizeCommand(), a.policyCommand())
	learn := []*cobra.Command{a.explainCommand(), a.rbacCommand(), a.versionCommand(), completionCommand()}
	if a.Demo != nil {
		learn = slices.Insert(learn, 0, a.demoCommand())
	}
	group("Learn and set up:", learn...)
	return root
}
