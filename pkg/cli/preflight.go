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
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

const retryPause = 5 * time.Second

type preflightFlags struct {
	scanFlags
	files, kustomizations, drain []string
	offline, includeExisting     bool
	sourceContext                string
	wait                         time.Duration
}

func (a *app) preflightCommand() *cobra.Command {
	var f preflightFlags
	cmd := &cobra.Command{
		Use:   "preflight",
		Short: "Gate manifests, a drain or the cluster as it is",
		Long: `Judges what a change would bring about or touch, before it is made. Without -f,
-k or --drain it judges the cluster as it is. It never prompts or writes. The
first line says PASS, FAIL or INCOMPLETE.
-n is the namespace of manifests that name none.`,
		Example: `  kubectl safety preflight -f manifests/
  kubectl safety preflight -k overlays/prod
  helm template shop ./chart | kubectl safety preflight -f - --offline
  kubectl safety preflight -f volumes.yaml --source-context old
  kubectl safety preflight --drain node-3 --wait 10m`,
		Args: arguments(),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.preflight(cmd, &f) },
	}
	f.register(a, cmd)
	flags := cmd.Flags()
	registerFiles(cmd, &f.files)
	flags.StringArrayVarP(&f.kustomizations, "kustomize", "k", nil, "A folder with a kustomization, to render as kubectl does (repeatable)")
	flags.StringSliceVar(&f.drain, "drain", nil, "Judge draining these nodes (repeatable)")
	flags.BoolVar(&f.offline, "offline", false, "Judge the manifests alone, without a cluster")
	flags.BoolVar(&f.includeExisting, "include-existing", false, "Also gate on findings that the change does not touch")
	flags.StringVar(&f.sourceContext, "source-context", "", "The cluster that the manifests' volumes are moved from")
	flags.DurationVar(&f.wait, "wait", 0, "Try again for this long until the gate opens")
	complete(cmd, "drain", a.completeNodes)
	complete(cmd, "source-context", a.completeContexts)
	return cmd
}

func registerFiles(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVarP(files, "filename", "f", nil, "A manifest file, folder or archive; - is stdin (repeatable)")
	cmd.Flags().BoolP("recursive", "R", true, "Folders are always read whole")
	_ = cmd.Flags().MarkHidden("recursive")
}

func (f *preflightFlags) hasManifests() bool { return len(f.files)+len(f.kustomizations) > 0 }

func (f *preflightFlags) validate() error {
	switch {
	case slices.Contains(slices.Concat(f.files, f.kustomizations, f.drain), ""):
		return errors.New("-f, -k or --drain is empty; give it a value, or drop it")
	case (f.offline || f.sourceContext != "") && !f.hasManifests():
		return errors.New("--offline and --source-context are about manifests; add -f FILE")
	case f.offline && (len(f.drain) > 0 || f.includeExisting || len(f.source.from) > 0):
		return errors.New("--offline reads no cluster, which --drain, --include-existing and --from need; drop one of them")
	case f.wait < 0:
		return errors.New("--wait cannot be negative")
	case f.wait > 0 && (f.offline || len(f.source.from) > 0) && f.sourceContext == "":
		return errors.New("--wait needs a live cluster, because files do not change; drop it")
	}
	return nil
}

func (f *preflightFlags) origins() []check.Origin {
	var origins []check.Origin
	for origin, judged := range map[check.Origin]bool{check.FromCluster: !f.offline, check.FromManifest: f.hasManifests(), check.FromDrain: len(f.drain) > 0} {
		if judged {
			origins = append(origins, origin)
		}
	}
	return origins
}

// gate is one run of preflight.
type gate struct {
	*app
	*preflightFlags
	*target
	// old is the cluster of --source-context, or nil.
	old       check.Source
	manifests *check.Manifests
}

func (a *app) preflight(cmd *cobra.Command, f *preflightFlags) error {
	if err := errors.Join(f.validate(), emptyFlags(cmd, "drain", "source-context"), f.output.spare(f.files...), f.load(a, cmd)); err != nil {
		return err
	}
	t, err := a.prepare(cmd, &f.source, f.origins()...)
	if err != nil {
		return err
	}
	g := &gate{app: a, preflightFlags: f, target: t}
	if err := g.open(cmd); err != nil {
		return err
	}
	for deadline := time.Now().Add(f.wait); ; {
		r, err := g.judge(cmd.Context())
		if err != nil {
			return err
		}
		verdict := f.gate.verdict(a, r)
		if verdict == nil || !time.Now().Before(deadline) {
			r.Verdict = verdictWord(verdict)
			if err := a.writeReport(&f.output, r, a.reportOptions(cmd)); err != nil {
				return err
			}
			return verdict
		}
		a.progress.log(fmt.Sprintf("the gate is closed (%s); trying again for %s", closedBy(r), time.Until(deadline).Round(time.Second)))
		if err := kube.Sleep(cmd.Context(), min(retryPause, time.Until(deadline))); err != nil {
			return err
		}
	}
}

func verdictWord(verdict error) string {
	switch closed, _ := errors.AsType[exit](verdict); closed.code {
	case exitFindings:
		return "FAIL"
	case exitIncomplete:
		return "INCOMPLETE"
	}
	return "PASS"
}

func closedBy(r *check.Report) string {
	if len(r.Findings) == 0 {
		return "the scan is incomplete"
	}
	return fmt.Sprintf("%s, such as %s %s", text.Count(len(r.Findings), "finding"), r.Findings[0].Rule, r.Findings[0].Subject)
}

// open reads the manifests first, so that a broken one is reported whatever the cluster's state.
func (g *gate) open(cmd *cobra.Command) error {
	ctx := cmd.Context()
	if g.hasManifests() || len(g.drain) > 0 {
		// A change reaches as far as it reaches, whatever -n says.
		g.Settings.Change, g.namespace = &check.Change{Proposed: state.New(0), Drain: g.drain, Offline: g.offline}, ""
	}
	if g.hasManifests() {
		if c, err := g.connection(); err == nil && !g.offline && len(g.source.from) == 0 {
			g.defaultNamespace = c.namespace
		}
		var count check.Manifests
		proposed, err := interruptible(ctx, func() (proposed *state.State, err error) {
			proposed, count, err = dump.ReadManifests(dump.ManifestOptions{
				Paths: g.files, Kustomizations: g.kustomizations, Stdin: g.In, Schema: g.Schema, Namespace: g.defaultNamespace,
			})
			return proposed, err
		})
		if err != nil {
			return err
		}
		g.Settings.Change.Proposed, g.manifests = proposed, &count
	}
	if g.offline {
		g.Source = dump.Nothing(g.Schema)
	} else if err := g.connect(cmd, &g.source, g.target); err != nil {
		return err
	}
	if g.sourceContext == "" {
		return nil
	}
	c, err := g.otherConnection(g.sourceContext, &clientcmd.ConfigOverrides{})
	if err == nil {
		g.old, err = live.Connect(ctx, live.Options{Config: c.config, Context: c.context, Schema: g.Schema, ChunkSize: g.source.chunkSize})
	}
	if err != nil {
		return fmt.Errorf("--source-context: %w", err)
	}
	if uid := g.old.Cluster().UID; uid != "" && uid == g.Source.Cluster().UID {
		return fmt.Errorf("--source-context %s is the cluster that is being judged; choose the new one with --context", g.sourceContext)
	}
	return nil
}

func (g *gate) judge(ctx context.Context) (*check.Report, error) {
	change := g.Settings.Change
	if g.old != nil {
		change.Source = state.New(g.old.Now())
		if err := scan.ListAll(ctx, g.old, change.Source, check.SourceKinds()); err != nil {
			return nil, fmt.Errorf("--source-context: %w", err)
		}
	}
	if err := g.checkDrained(ctx); err != nil {
		return nil, err
	}
	result, err := g.Scan(ctx)
	if err != nil {
		return nil, err
	}
	if change != nil && !g.includeExisting {
		result.KeepTouched(change)
		result.ExcuseOtherNamespaces(change, g.Catalog)
	}
	result.Report.Manifests = g.manifests
	g.gate.filter(g.app, g.target).Apply(result.Report)
	return result.Report, nil
}

// checkDrained refuses a mistyped node, which would have no pods and so pass.
func (g *gate) checkDrained(ctx context.Context) error {
	var problem error
	_, err := check.Resolve(ctx, g.Source, g.NewState(), func(v *state.View) {
		problem = nil
		for _, node := range g.drain {
			if _, presence := state.Nodes.Get(v, "", node); presence == state.Absent {
				problem = fmt.Errorf("--drain %s: there is no such node; see `kubectl get nodes`", node)
			} else if gaps := v.Gaps(); len(gaps) > 0 && problem == nil {
				problem = fmt.Errorf("--drain %s: cannot tell whether there is such a node: %s", node, gaps[0])
			}
		}
	})
	return errors.Join(err, problem)
}
