package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/collect/machine"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const defaultChunkSize = 5000

// sourceFlags say what to read, and which rules to run on it.
type sourceFlags struct {
	rules, skip    []string
	from, probe    []string
	evidence       []string
	poweredOff     []string
	assumeComplete bool
	allNamespaces  bool
	kubelets       choice
	access         accessFlags
	settle         time.Duration
	chunkSize      int
}

func (f *sourceFlags) register(a *app, cmd *cobra.Command) {
	f.registerLive(a, cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.from, "from", nil, "Read this snapshot, dump, directory or archive instead of a cluster. Use - for stdin. You can repeat this flag")
	flags.StringArrayVar(&f.evidence, "evidence", nil, "Also read the output of `kubectl safety collect` from this file, directory or archive. Use - for stdin. You can repeat this flag")
	flags.BoolVar(&f.assumeComplete, "assume-complete", false, "Treat the files given to --from as the whole cluster")
}

// registerLive leaves out the flags that read files.
func (f *sourceFlags) registerLive(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	a.registerRules(cmd, &f.rules, &f.skip)
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Report on all namespaces, even with -n. This is the default without -n")
	flags.StringSliceVar(&f.probe, "probe-apiserver", nil, "Check whether API servers have a stale pod cache. Give auto to find the servers, or a HOST:PORT. You can repeat this flag")
	flags.DurationVar(&f.settle, "settle", 15*time.Second, "How long to wait before a finding that may be transient is checked again")
	flags.IntVar(&f.chunkSize, "chunk-size", defaultChunkSize, "How many objects to fetch in one request. 0 fetches each list at once")
	f.kubelets.register(cmd, flags, "kubelets", "Whether to query kubelets for the pods that they run, which finds duplicate pods. With require, every kubelet must answer", "auto", "require", "off")
	f.access.register(cmd)
	flags.StringSliceVar(&f.poweredOff, "powered-off", nil, "Confirm that the machines of these nodes are powered off, and will stay off")
	complete(cmd, "powered-off", a.completeNodes)
}

func (a *app) registerRules(cmd *cobra.Command, only, skip *[]string) {
	cmd.Flags().StringSliceVar(only, "rules", nil, "Run only these rules or plugins. `kubectl safety explain` lists them")
	cmd.Flags().StringSliceVar(skip, "skip", nil, "Do not run these rules or plugins")
	complete(cmd, "rules", a.completeRules)
	complete(cmd, "skip", a.completeRules)
}

func (f *sourceFlags) validate() error {
	switch {
	case f.settle < 0 || f.chunkSize < 0:
		return errors.New("--settle and --chunk-size cannot be negative")
	case f.assumeComplete && len(f.from) == 0:
		return errors.New("--assume-complete applies only to files; add --from, or remove the flag")
	case len(f.probe) > 0 && len(f.from) > 0:
		return errors.New("--probe-apiserver needs a live cluster; remove either this flag or --from")
	}
	for _, server := range f.probe {
		if host, port, err := net.SplitHostPort(server); server != "auto" && (err != nil || host == "" || port == "") {
			return fmt.Errorf("--probe-apiserver %s: give auto or HOST:PORT, such as 10.0.0.5:6443", server)
		}
	}
	return nil
}

// target is an opened source with its rules.
type target struct {
	*scan.Runner
	// config is nil for files.
	config *rest.Config
	// judgesManifests means that there is a change to objects.
	judgesManifests bool
	// types are the kinds that files have.
	types []state.Type
	// local means that the source also reads this machine.
	local bool
	// namespace is an explicit -n; defaultNamespace is where a bare name is looked for.
	namespace, defaultNamespace string
}

// runner selects the rules that judge these origins. It has no source yet.
func (a *app) runner(f *sourceFlags, origins ...check.Origin) (*scan.Runner, error) {
	rules, err := a.Catalog.Select(f.rules, f.skip)
	rules = slices.DeleteFunc(rules, func(rule *check.Rule) bool { return !slices.ContainsFunc(origins, rule.Judges) })
	runner := &scan.Runner{Schema: a.Catalog.Schema(), Rules: rules, Settle: f.settle, Strict: f.kubelets.value == "require"}
	runner.Named, runner.PoweredOff = f.rules, f.poweredOff
	guard.Reads().AddTo(runner.Schema)
	return runner, err
}

// prepare checks the flags, and makes a target without a source.
func (a *app) prepare(cmd *cobra.Command, f *sourceFlags, origins ...check.Origin) (*target, error) {
	runner, err := a.runner(f, origins...)
	if err := cmp.Or(f.validate(), f.access.load(), err); err != nil {
		return nil, err
	}
	if len(runner.Rules) == 0 {
		return nil, fmt.Errorf("none of these rules runs in `%s`; `kubectl safety explain RULE` says which command runs a rule", cmd.Name())
	}
	for _, name := range f.rules {
		if !a.runsAnyOf(name, origins) {
			return nil, fmt.Errorf("--rules %s does not run in this `%s`; remove it, or see `kubectl safety explain %[1]s`", name, cmd.Name())
		}
	}
	t := &target{Runner: runner, defaultNamespace: "default", judgesManifests: slices.Contains(origins, check.FromManifest)}
	t.Settings = settingsOf(cmd)
	if namespace := a.explicitNamespace(); namespace != "" {
		t.defaultNamespace = namespace
		if !f.allNamespaces {
			t.namespace = namespace
		}
	}
	return t, nil
}

// runsAnyOf reports that a rule, or some rule of a plugin, judges one of these origins.
func (a *app) runsAnyOf(name string, origins []check.Origin) bool {
	rules, _ := a.Catalog.Match(name)
	return slices.ContainsFunc(rules, func(rule *check.Rule) bool { return slices.ContainsFunc(origins, rule.Judges) })
}

func (a *app) open(cmd *cobra.Command, f *sourceFlags) (*target, error) {
	t, err := a.prepare(cmd, f, check.FromCluster)
	if err != nil {
		return nil, err
	}
	return t, a.connect(cmd, f, t)
}

// connect gives a target its source. Node evidence is read first, because the pods that it lists are confirmed in the API afterwards.
func (a *app) connect(cmd *cobra.Command, f *sourceFlags, t *target) error {
	documents, err := interruptible(cmd.Context(), func() ([]*evidence.Document, error) { return machine.Load(f.evidence, a.In) })
	if err != nil {
		return fmt.Errorf("--evidence: %w", err)
	}
	if err := a.connectCluster(cmd, f, t); err != nil || len(documents) == 0 {
		return err
	}
	t.Source = machine.WithEvidence(t.Source, documents)
	return nil
}

func (a *app) connectCluster(cmd *cobra.Command, f *sourceFlags, t *target) error {
	if a.inDemo {
		return a.connectToDemo(t)
	}
	noKubelets := f.kubelets.value == "off"
	if len(f.from) > 0 {
		a.progress.show("reading files")
		loaded, err := interruptible(cmd.Context(), func() (*dump.Dump, error) {
			return dump.Load(dump.Options{
				Paths: f.from, Stdin: a.In, Schema: t.Schema, AssumeComplete: f.assumeComplete, NoKubelets: noKubelets,
				ForManifests: t.judgesManifests && len(t.Settings.Draining()) == 0,
			})
		})
		if err != nil {
			return err
		}
		t.Source, t.Files, t.types = loaded, loaded.Files, loaded.Types
		return nil
	}
	c, err := a.connection()
	if err != nil {
		return err
	}
	t.config, t.defaultNamespace = c.config, c.namespace
	t.Source, err = f.dial(cmd.Context(), c, t.Schema, a.progress.show)
	return err
}

// dial connects to a live cluster. Progress may be nil.
func (f *sourceFlags) dial(ctx context.Context, c connection, schema *state.Schema, progress func(string)) (*live.Source, error) {
	return live.Connect(ctx, live.Options{
		Config: c.config, Context: c.context, Schema: schema, Namespace: c.namespace, Kubelets: f.access.options(c.inPod),
		ChunkSize: f.chunkSize, NoKubelets: f.kubelets.value == "off", Probe: f.probe, Progress: progress,
	})
}
