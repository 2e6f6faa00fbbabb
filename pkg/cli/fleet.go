package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/glob"
)

// fleetFlags turn a scan into one of several clusters.
type fleetFlags struct {
	all         bool
	patterns    []string
	concurrency int
}

// oneClusterFlags would give every context the same server, credentials or files.
var oneClusterFlags = []string{
	"context", "cluster", "user", "server", "token", "username", "password", "client-certificate", "client-key",
	"certificate-authority", "tls-server-name", "from", "evidence", clusterLabelFlag,
}

func (f *fleetFlags) register(a *app, cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.all, "all-contexts", false, "Scan every context of the kubeconfig")
	cmd.Flags().StringSliceVar(&f.patterns, "contexts", nil, "Scan the contexts that match these patterns, in which * matches any text")
	cmd.Flags().IntVar(&f.concurrency, "concurrency", 16, "How many contexts to scan at the same time")
	complete(cmd, "contexts", a.completeContexts)
}

func (f *fleetFlags) chosen(cmd *cobra.Command) bool { return f.all || cmd.Flags().Changed("contexts") }

func (f *fleetFlags) validate(cmd *cobra.Command, shared *scanFlags) error {
	if i := slices.IndexFunc(oneClusterFlags, cmd.Flags().Changed); i >= 0 {
		return fmt.Errorf("--%s applies to one cluster, so it cannot be used with --contexts or --all-contexts; remove one of them", oneClusterFlags[i])
	}
	switch {
	case f.all && len(f.patterns) > 0:
		return errors.New("--all-contexts and --contexts cannot be used together; remove one of them")
	case !f.all && len(f.patterns) == 0, slices.Contains(f.patterns, ""):
		return errors.New("--contexts is empty; name the contexts, or use --all-contexts")
	case f.concurrency < 1:
		return errors.New("--concurrency must be at least 1")
	case slices.ContainsFunc(shared.source.probe, func(server string) bool { return server != "auto" }):
		return errors.New("--probe-apiserver HOST:PORT would send the credentials of every cluster to that server; use auto")
	case shared.gate.baseline.One != nil:
		return errors.New("the --baseline is a report of one cluster; use the JSON of an earlier scan with --contexts or --all-contexts")
	}
	return nil
}

// contexts refuses a pattern that matches nothing, because that cluster would pass unseen.
func (f *fleetFlags) contexts(a *app) ([]string, error) {
	raw, err := a.kubeconfig().RawConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be read: %w; fix it, or name another with --kubeconfig", err)
	}
	known := slices.Sorted(maps.Keys(raw.Contexts))
	if len(known) == 0 {
		return nil, noCluster(0, "")
	}
	if f.all {
		return known, nil
	}
	var chosen []string
	for _, pattern := range f.patterns {
		matching := slices.DeleteFunc(slices.Clone(known), func(name string) bool { return !glob.Pattern(pattern).Matches(name) })
		if len(matching) == 0 {
			return nil, fmt.Errorf("--contexts %s matches no context; `kubectl config get-contexts` lists them", pattern)
		}
		chosen = append(chosen, matching...)
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

func (a *app) scanFleet(cmd *cobra.Command, f *scanFlags, fleet *fleetFlags) error {
	if err := fleet.validate(cmd, f); err != nil {
		return err
	}
	shared, err := a.prepare(cmd, &f.source, check.FromCluster)
	if err != nil {
		return err
	}
	contexts, err := fleet.contexts(a)
	if err != nil {
		return err
	}
	open := func(ctx context.Context, name string) (*scan.Runner, scan.Filter, error) {
		c, err := a.otherConnection(name, a.fleetOverrides())
		if err != nil {
			return nil, scan.Filter{}, err
		}
		login.WithoutPrompts(c.config, "several clusters are being scanned")
		t := &target{Runner: new(*shared.Runner), namespace: shared.namespace}
		t.Settings.Connection = append(slices.Clip(t.Settings.Connection), "--context="+name)
		source, err := f.source.dial(ctx, c, t.Schema, nil)
		if err != nil {
			return nil, scan.Filter{}, err
		}
		context.AfterFunc(ctx, source.Close)
		t.Source = source
		filter := f.gate.filter(a, t)
		filter.Warn = func(warning string) { a.progress.log(name + ": " + warning) }
		return t.Runner, filter, nil
	}
	result := scan.Fleet{Contexts: contexts, Concurrency: fleet.concurrency, Open: open, Progress: a.progress.show}.Scan(cmd.Context())
	err = a.write(&f.output, a.reportOptions(cmd), func(w io.Writer, format string, options report.Options) error {
		return report.WriteFleet(w, format, result, options)
	})
	if err != nil {
		return err
	}
	return exitFor(f.gate.thresholds(a).FleetVerdict(result))
}

// fleetOverrides are kubectl's flags that mean the same in every cluster.
func (a *app) fleetOverrides() *clientcmd.ConfigOverrides {
	overrides := &clientcmd.ConfigOverrides{Timeout: *a.kube.Timeout}
	overrides.Context.Namespace = *a.kube.Namespace
	overrides.ClusterInfo.InsecureSkipTLSVerify, overrides.ClusterInfo.DisableCompression = *a.kube.Insecure, *a.kube.DisableCompression
	overrides.AuthInfo.Impersonate, overrides.AuthInfo.ImpersonateUID = *a.kube.Impersonate, *a.kube.ImpersonateUID
	overrides.ClusterInfo.ProxyURL = *a.kube.ProxyURL
	overrides.AuthInfo.ImpersonateGroups = *a.kube.ImpersonateGroup
	overrides.AuthInfo.ImpersonateUserExtra = map[string][]string{}
	for _, extra := range *a.kube.ImpersonateUserExtra {
		if key, value, ok := strings.Cut(extra, "="); ok {
			overrides.AuthInfo.ImpersonateUserExtra[key] = append(overrides.AuthInfo.ImpersonateUserExtra[key], value)
		}
	}
	return overrides
}
