package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/watch"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/watch/events"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// watchGrace is how long a watch that is told to end may take to print its last events. It is less than graceOf gives.
const watchGrace = 7 * time.Second

type watchFlags struct {
	source sourceFlags
	gate   gateFlags
	format choice

	listen, clusterLabel string
	record, recordLimit  string
	kubeletInterval      time.Duration
	events               bool
}

func (a *app) watchCommand() *cobra.Command {
	var f watchFlags
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Keep watching the cluster, and report findings as they change",
		Long: `Watches the cluster, and prints each finding when it opens, changes or is
resolved. It uses the same rules and evidence as scan. If something can no
longer be checked, a line on stderr says "lost coverage", and the findings stay
open. Ctrl-C and --timeout stop the command with exit code 0.

It changes nothing in the cluster, except that --events creates Events.`,
		Example: `  # Print findings as they open and resolve
  kubectl safety watch

  # Save a snapshot whenever a finding opens
  kubectl safety watch --record incidents/ -o json

  # Serve Prometheus metrics
  kubectl safety watch --listen 127.0.0.1:9090 --cluster-label prod`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.watch(cmd, &f) },
	}
	flags := cmd.Flags()
	f.source.registerLive(a, cmd)
	f.gate.registerIgnoreFile(cmd)
	f.format.registerShort(cmd, flags, "output", "o", "The output format", "table", "wide", "json")
	flags.StringVar(&f.listen, "listen", "", "Serve /metrics and /healthz on this HOST:PORT")
	flags.StringVar(&f.clusterLabel, clusterLabelFlag, "", clusterLabelUsage)
	flags.StringVar(&f.record, "record", "", "Save a snapshot in this directory whenever a finding opens")
	flags.StringVar(&f.recordLimit, "record-limit", "500Mi", "When the snapshots of --record exceed this size, delete the oldest")
	flags.DurationVar(&f.kubeletInterval, "kubelet-interval", time.Minute, "How often to query each kubelet")
	flags.BoolVar(&f.events, "events", false, "Create an Event on the objects of each finding")
	showFirst(cmd, "output", "listen", "events", "record")
	return cmd
}

func (f *watchFlags) validate() error {
	if f.kubeletInterval < time.Second {
		return errors.New("--kubelet-interval must be at least 1s; to query no kubelets, use --kubelets=off")
	}
	return nil
}

// recordings returns nil without --record.
func (f *watchFlags) recordings() (*watch.Recordings, error) {
	limit, err := resource.ParseQuantity(f.recordLimit)
	if err != nil || limit.Sign() <= 0 {
		return nil, fmt.Errorf("--record-limit %s is not a size; write it as 500Mi or 2Gi", f.recordLimit)
	}
	if f.record == "" {
		return nil, nil
	}
	recordings := &watch.Recordings{Dir: f.record, Limit: limit.Value()}
	if err := recordings.Prepare(); err != nil {
		return nil, fmt.Errorf("--record: %w; name a directory that you may write to", err)
	}
	return recordings, nil
}

func (a *app) watch(cmd *cobra.Command, f *watchFlags) error {
	if err := cmp.Or(f.validate(), emptyFlags(cmd, "listen", "record"), f.gate.load(cmd.Context(), a, &f.source)); err != nil {
		return err
	}
	t, err := a.prepare(cmd, &f.source, check.FromCluster)
	if err != nil {
		return err
	}
	connect, err := a.reconnecting(&f.source, t.Schema)
	if err != nil {
		return err
	}
	options := a.reportOptions(cmd)
	watcher := &watch.Watcher{
		Runner: *t.Runner, Filter: scan.Filter{Namespace: t.namespace, Ignored: f.gate.ignored}, Catalog: a.Catalog,
		Connect: connect, KubeletInterval: f.kubeletInterval, Status: watch.NewStatus(f.clusterLabel, t.Rules),
		Emit: func(event api.Event) error { return report.WriteEvent(a.Out, f.format.value, event, options) },
		Log:  func(line string) { a.progress.log(state.At(time.Now()).String() + "  " + line) },
	}
	if watcher.Recordings, err = f.recordings(); err != nil {
		return err
	}
	if f.events {
		watcher.Events = events.NewPublisher(t.Rules, t.namespace, watcher.Log)
	}
	if f.listen != "" {
		listener, err := listen(f.listen)
		if err != nil {
			return fmt.Errorf("--listen: %w; give a free HOST:PORT of this machine, such as 127.0.0.1:9090", err)
		}
		server := watcher.Status.Server()
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		watcher.Log(fmt.Sprintf("serving http://%s/metrics", listener.Addr()))
	}
	return runWatcher(cmd.Context(), watcher)
}

// runWatcher lets Ctrl-C and --timeout end a watch with exit 0, even if nobody reads its output.
func runWatcher(ctx context.Context, watcher *watch.Watcher) error {
	ended := make(chan error, 2)
	go func() { ended <- watcher.Run(ctx) }()
	afterEnd(ctx, watchGrace, func() { ended <- nil })
	return <-ended
}

// listen keeps 0.0.0.0 to IPv4, where Go would also open every IPv6 address.
func listen(address string) (net.Listener, error) {
	if given, err := netip.ParseAddrPort(address); err == nil && given.Addr().Is4() {
		return net.Listen("tcp4", address)
	}
	return net.Listen("tcp", address)
}

// reconnecting returns a function that connects with the kubeconfig as it then is.
// It keeps to today's context, whichever has become the current one.
func (a *app) reconnecting(f *sourceFlags, schema *state.Schema) (func(context.Context) (*live.Source, error), error) {
	c, err := a.connection()
	if err != nil {
		return nil, err
	}
	raw, err := a.kubeconfig().RawConfig()
	*a.kube.Context = cmp.Or(*a.kube.Context, raw.CurrentContext)
	first := true
	return func(ctx context.Context) (*live.Source, error) {
		if !first {
			if renewed, err := a.resolve(a.kube.ToRawKubeConfigLoader()); err == nil {
				c = renewed
			}
		}
		first = false
		return f.dial(ctx, c, schema, nil)
	}, err
}
