package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// Demo is a recorded cluster, and the commands that `demo` runs on it.
type Demo struct {
	Snapshot []byte
	// Scenes starts with a scan, whose report is what -o json and --report give.
	Scenes []Scene
}

// Scene is one command of a demo.
type Scene struct {
	Title string
	// Command is what follows "kubectl safety". It is split at spaces.
	Command string
	// PipedFrom is the command that is shown as the source of Stdin. It is not run.
	PipedFrom string
	Stdin     []byte
}

func (s Scene) commandLine() string {
	if s.PipedFrom != "" {
		return s.PipedFrom + " | kubectl safety " + s.Command
	}
	return "kubectl safety " + s.Command
}

func (a *app) demoCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Show what this tool does, on a recorded cluster",
		Long: `Runs scan, repair, inspect and preflight on a recording of a test cluster, and
prints the main part of their output. It needs no cluster, and changes nothing.

-o wide prints all of the output. The other formats have only the scan.`,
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
	hideClusterFlags(cmd)
	return cmd
}

func (a *app) demo(cmd *cobra.Command, output *outputFlags) error {
	// Only the scan writes the files of --report.
	flags := givenFlags(cmd, only("output", "color", "report"))
	if !output.forPeople() {
		return a.play(cmd.Context(), a.Demo.Scenes[0], flags)
	}
	for i, scene := range a.Demo.Scenes {
		if i > 0 {
			fmt.Fprintln(a.Out)
			flags = givenFlags(cmd, only("output", "color"))
		}
		fmt.Fprintf(a.Out, "# %d. %s\n$ %s\n", i+1, scene.Title, scene.commandLine())
		if err := a.play(cmd.Context(), scene, flags); err != nil {
			return err
		}
	}
	return nil
}

// play runs a scene's real command. Its findings are expected, so only an error fails the demo.
func (a *app) play(ctx context.Context, scene Scene, flags []string) error {
	player := &app{Program: a.Program, IOStreams: a.IOStreams, progress: a.progress, inDemo: true}
	player.In = bytes.NewReader(scene.Stdin)
	root := player.rootCommand()
	root.SetArgs(append(strings.Fields(scene.Command), flags...))
	if player.execute(ctx, root) == exitError {
		return exit{code: exitError}
	}
	return nil
}

// connectToDemo gives a target the recorded cluster, in place of a real one.
func (a *app) connectToDemo(t *target) (err error) {
	t.Uncited = true
	t.Source, err = dump.Load(dump.Options{Paths: []string{input.Stdin}, Stdin: bytes.NewReader(a.Demo.Snapshot), Schema: t.Schema})
	return err
}
