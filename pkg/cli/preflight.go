package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
)

type preflightFlags struct {
	scanFlags
	removals                     removalFlags
	rendering                    renderFlags
	files, kustomizations, drain []string
	offline, includeExisting     bool
	sourceContext                string
	wait                         time.Duration
}

func (a *app) preflightCommand() *cobra.Command {
	var f preflightFlags
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Check a deploy, a deletion or a drain before you make it",
		Long: `Checks what a change would do to the cluster, before you make the change. This
includes the objects that Helm, Argo CD, Flux or kubectl would delete. The first
line of the report says PASS, FAIL or INCOMPLETE. The command never prompts, and
never changes anything.

-n sets the namespace of manifests that have none. If you give no change, the
command checks the cluster as it is.`,
		Example: `  # Check a Helm upgrade against the cluster
  helm template shop ./chart | kubectl safety preflight -f - -n shop

  # Check manifests, or a kustomization
  kubectl safety preflight -f manifests/
  kubectl safety preflight -k overlays/prod

  # Check a pull request without a cluster
  kubectl safety preflight -f . --base-ref origin/main --offline

  # Check a deletion
  kubectl safety preflight --delete namespace/shop

  # Wait until it is safe to drain a node
  kubectl safety preflight --drain node-3 --wait 10m`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.preflight(cmd, &f) },
	}
	f.register(a, cmd)
	f.removals.register(cmd)
	f.rendering.register(cmd)
	flags := cmd.Flags()
	registerFiles(cmd, &f.files)
	flags.StringArrayVarP(&f.kustomizations, "kustomize", "k", nil, "A directory with a kustomization, which is rendered as kubectl renders it. You can repeat this flag")
	flags.StringSliceVar(&f.drain, "drain", nil, "Check what draining these nodes would do. You can repeat this flag")
	flags.BoolVar(&f.offline, "offline", false, "Check only the manifests, and do not connect to a cluster")
	flags.BoolVar(&f.includeExisting, "include-existing", false, "Also fail on existing findings that are unrelated to the change")
	flags.StringVar(&f.sourceContext, "source-context", "", "The context of the cluster that the PVs in the manifests were exported from")
	flags.DurationVar(&f.wait, "wait", 0, "Repeat the check until it passes, for at most this long")
	complete(cmd, "drain", a.completeNodes)
	complete(cmd, "source-context", a.completeContexts)
	showFirst(cmd, "filename", "kustomize", "drain", "base-ref", "offline", "output")
	return cmd
}

func registerFiles(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVarP(files, "filename", "f", nil, "A file, directory or archive with manifests. Use - for stdin. You can repeat this flag")
	cmd.Flags().BoolP("recursive", "R", true, "Directories are always read recursively")
	hide(cmd, "recursive")
}

func (f *preflightFlags) hasManifests() bool { return len(f.files)+len(f.kustomizations) > 0 }

func (f *preflightFlags) validate() error {
	switch {
	case slices.Contains(slices.Concat(f.files, f.kustomizations, f.drain), ""):
		return errors.New("-f, -k or --drain is empty; give it a value, or remove it")
	case f.offline && !f.hasManifests() && !f.removals.removes(), f.sourceContext != "" && !f.hasManifests():
		return errors.New("--offline and --source-context apply only to manifests; add -f FILE")
	case f.offline && (len(f.drain) > 0 || f.includeExisting || len(f.source.from) > 0):
		return errors.New("--drain, --include-existing and --from need a cluster, so they cannot be used with --offline; remove one of the flags")
	case f.wait < 0:
		return errors.New("--wait cannot be negative")
	case f.wait > 0 && (f.offline || len(f.source.from) > 0) && f.sourceContext == "":
		return errors.New("--wait needs a live cluster, because files do not change; remove it")
	}
	return errors.Join(f.rendering.validate(f.hasManifests()), f.removals.validate(f.hasManifests(), f.rendering.hasBase()))
}

func (f *preflightFlags) origins() []check.Origin {
	var origins []check.Origin
	for origin, judged := range map[check.Origin]bool{check.FromCluster: !f.offline, check.FromManifest: f.hasManifests() || f.removals.removes(), check.FromDrain: len(f.drain) > 0} {
		if judged {
			origins = append(origins, origin)
		}
	}
	return origins
}

func (a *app) preflight(cmd *cobra.Command, f *preflightFlags) error {
	if err := errors.Join(f.validate(), emptyFlags(cmd, "drain", "source-context", "base-ref"), f.output.spare(slices.Concat(f.files, f.rendering.Base)...), f.load(a, cmd)); err != nil {
		return err
	}
	t, err := a.prepare(cmd, &f.source, f.origins()...)
	if err != nil {
		return err
	}
	// The manifests are read first, so that a broken one is reported whatever the cluster's state.
	manifests, err := a.readChange(cmd.Context(), f, t)
	if err != nil {
		return err
	}
	if f.offline {
		t.Source = dump.Nothing(t.Schema)
	} else if err := a.connect(cmd, &f.source, t); err != nil {
		return err
	}
	if err := a.addRemovals(cmd.Context(), &f.removals, t); err != nil {
		return err
	}
	preflight := scan.Preflight{Runner: t.Runner, Filter: f.gate.filter(a, t), Gate: f.gate.thresholds(a), Wait: f.wait, Log: a.progress.log}
	preflight.Filter.OnlyTouched = !f.includeExisting
	if f.wait == 0 { // Otherwise each round would show its findings again.
		preflight.Filter.Preview = a.preview(cmd, t)
	}
	if f.sourceContext != "" {
		if preflight.OldCluster, err = a.connectOldCluster(cmd.Context(), f, t); err != nil {
			return err
		}
	}

	r, err := preflight.Run(cmd.Context())
	if err != nil {
		return err
	}
	r.Manifests = manifests
	if err := a.writeReport(&f.output, r, a.reportOptions(cmd)); err != nil {
		return err
	}
	return exitFor(r.Verdict)
}

func (a *app) connectOldCluster(ctx context.Context, f *preflightFlags, t *target) (source.Source, error) {
	c, err := a.otherConnection(f.sourceContext, &clientcmd.ConfigOverrides{})
	if err != nil {
		return nil, fmt.Errorf("--source-context: %w", err)
	}
	old, err := live.Connect(ctx, live.Options{Config: c.config, Context: c.context, Schema: t.Schema, ChunkSize: f.source.chunkSize})
	if err != nil {
		return nil, fmt.Errorf("--source-context: %w", err)
	}
	if uid := old.Cluster().UID; uid != "" && uid == t.Source.Cluster().UID {
		return nil, fmt.Errorf("--source-context %s is the cluster that is being checked; choose the new one with --context", f.sourceContext)
	}
	return old, nil
}
