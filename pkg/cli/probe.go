package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type probeFlags struct {
	write         writeFlags
	output        outputFlags
	image, target string
	evict         bool
}

func (a *app) probeCommand() *cobra.Command {
	var f probeFlags
	cmd := &cobra.Command{
		Use:   "probe POD",
		Short: "Test one pod's mesh redirect, after confirmation",
		Long: `Adds an ephemeral container to a pod, which cannot be removed again. It dials
out, and sees whether the connection reaches the pod's proxy. The answer is
redirected (exit 0), missing (exit 1) or unknown (exit 3). On missing it offers
to evict the pod.`,
		Example: `  kubectl safety probe web-0 -n shop
  kubectl safety probe web-0 -n shop --yes --evict`,
		Args: arguments("POD"),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
			return starting(a.names(cmd.Context(), state.Pods.Kind, ""), typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error { return a.probe(cmd, &f, args[0]) },
	}
	f.write.register(cmd)
	f.output.registerPlain(cmd)
	cmd.Flags().StringVar(&f.image, "image", "busybox:1.37", "An image with sh, nc, grep and sleep")
	cmd.Flags().StringVar(&f.target, "target", "", "The IP:PORT to dial, on which nothing listens (default: a random port of 192.0.2.2)")
	cmd.Flags().BoolVar(&f.evict, "evict", false, "Let --yes also confirm the eviction")
	return cmd
}

func (f *probeFlags) address() (netip.AddrPort, error) {
	if f.target == "" {
		// A documentation address, which no one routes.
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, 2}), uint16(20000+rand.IntN(10000))), nil
	}
	address, err := netip.ParseAddrPort(f.target)
	if err != nil || address.Port() == 0 || address.Addr().IsLoopback() || address.Addr().IsUnspecified() || address.Addr().Zone() != "" {
		return address, fmt.Errorf("--target %s: give IP:PORT, outside the pod; loopback is never redirected", f.target)
	}
	return address, nil
}

func (a *app) probe(cmd *cobra.Command, f *probeFlags, name string) error {
	ctx := cmd.Context()
	address, err := f.address()
	if err := errors.Join(err, emptyFlags(cmd, "namespace")); err != nil {
		return err
	}
	t, err := a.open(cmd, &sourceFlags{chunkSize: defaultChunkSize})
	if err != nil {
		return err
	}
	pod, probe, err := a.findProbe(ctx, t, name, address)
	if err != nil {
		return err
	}
	result := &check.ProbeResult{
		APIVersion: check.APIVersion, Kind: "ProbeResult", Pod: state.Pods.Ref(pod), Rule: probe.Rule.ID, Result: check.Untold, Reason: probe.Obstacle,
	}
	if probe.Obstacle == "" {
		// Plans are part of the conversation; stdout has only the answer.
		aside := *a
		aside.Out = a.ErrOut
		err = aside.newRun(cmd, &f.write, &outputFlags{format: choice{value: "table"}}, a.session(cmd, t, &f.write)).probe(f, pod, probe, result)
	}
	if ending, ok := errors.AsType[exit](err); err != nil && (!ok || ending.cause != nil) {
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

func (a *app) findProbe(ctx context.Context, t *target, name string, address netip.AddrPort) (pod *state.Pod, probe *check.Probe, err error) {
	namespace, name := t.defaultNamespace, strings.TrimPrefix(name, "pod/")
	if before, after, ok := strings.Cut(name, "/"); ok {
		namespace, name = before, after
	}
	views, err := check.Resolve(ctx, t.Source, t.NewState(), func(v *state.View) {
		pod, _ = state.Pods.Get(v, namespace, name)
		probe = nil
		for _, plugin := range a.Catalog {
			if pod != nil && probe == nil && plugin.Probe != nil {
				probe = plugin.Probe(t.Pass(nil, v), pod, address)
			}
		}
	})
	switch {
	case err != nil:
		return nil, nil, err
	case probe == nil && len(views[0].Gaps()) > 0:
		return nil, nil, errors.New(views[0].Gaps()[0])
	case pod == nil:
		return nil, nil, fmt.Errorf("there is no pod %s in namespace %s; check its name, and -n", name, namespace)
	case probe == nil:
		return nil, nil, fmt.Errorf("pod %s is in no mesh that this release knows, so it has no redirect to test", pod.Key())
	case probe.Obstacle == "" && len(views[0].Gaps()) > 0:
		probe.Obstacle = views[0].Gaps()[0]
	}
	return pod, probe, nil
}

func (r *run) probe(f *probeFlags, pod *state.Pod, probe *check.Probe, result *check.ProbeResult) error {
	ctx, runner := r.cmd.Context(), r.session.Runner
	r.progress.log("This adds an ephemeral container to pod " + pod.Key() + ". It cannot be removed afterwards.")
	plan, container, err := r.session.PlanProbe(ctx, pod, probe, f.image)
	if err != nil {
		return err
	}
	result.Reason = "the test was not run to its end"
	if err := r.execute(plan, nil); err != nil || !plan.Done() {
		return err
	}
	var findings []check.Finding
	_, err = check.Resolve(ctx, runner.Source, runner.NewState(), func(v *state.View) {
		pass := runner.Pass(probe.Rule, v)
		if code, err := repair.ProbeExit(v, pod, container); err == nil {
			if result.Result, result.Reason = probe.Judge(pass, code); result.Result == check.Missing {
				pass.Report(probe.Finding(pass))
			}
		}
		findings = pass.Findings()
	})
	if err != nil || len(findings) == 0 {
		return err
	}

	r.progress.log("The redirect is missing: " + result.Reason + ".")
	if plan, err = r.session.PlanOne(ctx, findings[0]); err != nil {
		return err
	}
	r.progress.clear()
	if r.showOnly = f.write.yes && !f.evict; r.showOnly {
		defer r.progress.log("Nothing was evicted. With --yes, that also needs --evict.")
	}
	err = r.execute(plan, nil)
	result.Repaired = plan.Has(repair.Repaired) && plan.Done()
	return err
}
