// Command kubectl-safety finds and repairs the faults that Kubernetes hides behind "Running".
package main

import (
	"context"
	_ "embed"
	"errors"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth"

	"github.com/kubectl-safety/kubectl-safety/pkg/cli"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

// version is set by the release build.
var version string

//go:embed demo.jsonl
var demo []byte

func main() {
	paceCollector(time.Now())
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	program := cli.Program{Catalog: all.Plugins(), Version: version, Demo: demo}
	os.Exit(program.Run(untilInterrupted(), os.Args[1:], genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}

// untilInterrupted ends at the first signal, which leaves time to release a Lease. A second one kills.
func untilInterrupted() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		<-signals
		cancel(errors.New("interrupted"))
		// `timeout` signals the process and then its group. That is one request, not an order to leave a Lease held.
		time.Sleep(time.Second)
		signal.Stop(signals)
	}()
	return ctx
}
