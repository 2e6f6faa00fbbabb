package cli

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type probeFlags struct {
	write         writeFlags
	accept        acceptFlag
	output        outputFlags
	image, target string
	evict         bool
}

func (a *app) probeCommand() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe POD",
		Short: "Test whether a pod's traffic goes through its mesh proxy",
		Long: `Adds an ephemeral container to a pod, after you confirm. Kubernetes cannot
remove that container again. The container opens a connection, and checks
whether the connection reaches the pod's mesh proxy.

The result is redirected (exit code 0), missing (1) or unknown (3). If the
redirect is missing, the command offers to replace the pod, as repair would.`,
		Example: `  kubectl safety probe web-0 -n shop
  kubectl safety probe web-0 -n shop --yes --evict`,
		Args: arguments("POD"),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return starting(a.names(cmd.Context(), state.Pods.Kind, ""), typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.probe(cmd, &f, args[0]) },
	}
	f.write.register(cmd)
	f.accept.register(cmd)
	f.output.registerPlain(cmd)
	cmd.Flags().StringVar(&f.image, "image", "busybox:1.37", "The image of the ephemeral container. It needs sh, nc, grep and sleep")
	cmd.Flags().StringVar(&f.target, "target", "", "The IP:PORT to connect to. Nothing may listen there. The default is a random port of 192.0.2.2")
	cmd.Flags().BoolVar(&f.evict, "evict", false, "With --yes, also replace the pod if its redirect is missing")
	showFirst(cmd, "yes", "evict", "image", "output")
	return cmd
}

func (f *probeFlags) address() (netip.AddrPort, error) {
	if f.target == "" {
		// A documentation address, which no one routes.
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, 2}), uint16(20000+rand.IntN(10000))), nil
	}
	address, err := netip.ParseAddrPort(f.target)
	if err != nil || address.Port() == 0 || address.Addr().IsLoopback() || address.Addr().IsUnspecified() || address.Addr().Zone() != "" {
		return address, fmt.Errorf("--target %s: give an IP:PORT outside the pod, because loopback traffic is never redirected", f.target)
	}
	return address, nil
}

func (a *app) probe(cmd *cobra.Command, f *probeFlags, name string) error {
	address, err := f.address()
	if err := errors.Join(err, emptyFlags(cmd, "namespace")); err != nil {
		return err
	}
	t, err := a.open(cmd, &sourceFlags{chunkSize: defaultChunkSize})
	if err != nil {
		return err
	}
	options := repair.ProbeOptions{Namespace: t.defaultNamespace, Name: strings.TrimPrefix(name, "pod/"), Target: address, Image: f.image, Evict: f.evict}
	if namespace, name, ok := strings.Cut(options.Name, "/"); ok {
		options.Namespace, options.Name = namespace, name
	}
	session := a.session(cmd, t, &f.write)
	session.Attest.Accepted = f.accept.kinds
	session.Args = slices.Insert(session.Args, 1, name)
	// Plans are part of the conversation; stdout has only the answer.
	run := a.newRun(cmd, &f.write, session, a.ErrOut, &outputFlags{format: choice{value: "table"}})
	result, err := run.Probe(cmd.Context(), options)
	if endingOf(err).cause != nil {
		return err
	}
	a.progress.clear()
	if writeErr := report.WriteProbe(a.Out, f.output.format.value, result, a.reportOptions(cmd)); writeErr != nil || err != nil {
		return errors.Join(writeErr, err)
	}
	switch {
	case result.Result == check.Untold:
		return exit{code: exitIncomplete}
	case result.Result == check.Missing && !result.Repaired:
		return exit{code: exitFindings}
	}
	return nil
}
