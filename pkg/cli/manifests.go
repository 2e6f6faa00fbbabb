package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/render"
)

const loadAnyFile = "LoadRestrictionsNone"

// renderFlags say how the manifests are rendered, and what they were before.
type renderFlags struct {
	render.Settings
	loadRestrictor choice
}

func (f *renderFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.Base, "base", nil, "A file, directory or pipe with the manifests before the change. You can repeat this flag")
	flags.StringVar(&f.BaseRef, "base-ref", "", "The git revision before the change. The paths of -f and -k are compared with that revision")
	flags.BoolVar(&f.EnableHelm, "enable-helm", false, "Run helm to fetch and render charts")
	flags.BoolVar(&f.EnableRemoteBases, "enable-remote-bases", false, "Fetch the remote bases of kustomizations that are found under -f. With -k they are always fetched")
	flags.StringVar(&f.ReleaseName, "release-name", "", "The release name for a chart that no HelmRelease or Application in the manifests refers to. The default is the name of the chart")
	f.loadRestrictor.register(cmd, flags, "load-restrictor", "Whether a kustomization may read files outside its directory", "LoadRestrictionsRootOnly", loadAnyFile)
}

func (f *renderFlags) hasBase() bool { return len(f.Base) > 0 || f.BaseRef != "" }

func (f *renderFlags) validate(hasManifests bool) error {
	switch {
	case slices.Contains(f.Base, ""):
		return errors.New("--base is empty; give it a value, or remove it")
	case len(f.Base) > 0 && f.BaseRef != "":
		return errors.New("--base and --base-ref both give the earlier manifests; remove one of them")
	case f.hasBase() && !hasManifests:
		return errors.New("--base and --base-ref are compared with manifests; add -f PATH or -k DIRECTORY")
	}
	return nil
}

// readChange gives the target the change that the flags describe, if any. The count is nil without manifests.
func (a *app) readChange(ctx context.Context, f *preflightFlags, t *target) (*api.Manifests, error) {
	if !f.hasManifests() && len(f.drain) == 0 && !f.removals.removes() {
		return nil, nil
	}
	change := &check.Change{Proposed: check.NoManifests(), Drain: f.drain, Offline: f.offline}
	t.Settings.Change = change
	t.namespace = "" // A change reaches as far as it reaches, whatever -n says.
	if !f.hasManifests() {
		return nil, nil
	}
	options := dump.ManifestOptions{
		Paths: f.files, Kustomizations: f.kustomizations, Stdin: a.In, Schema: t.Schema, Settings: f.rendering.Settings,
		Namespace: t.defaultNamespace, NamespaceChosen: a.explicitNamespace() != "",
	}
	options.LoadsAnyFile = f.rendering.loadRestrictor.value == loadAnyFile
	if usesKubeconfig := !f.offline && len(f.source.from) == 0 && !a.inDemo; usesKubeconfig {
		// A broken kubeconfig is reported later, after a broken manifest.
		if c, err := a.connection(); err == nil {
			options.Namespace = c.namespace
		}
	}
	defer muteKustomize()()
	done := make(chan struct{})
	// After an interrupt there are temporary files to remove.
	defer briefly(func() { <-done })
	read, err := interruptible(ctx, func() (dump.Change, error) {
		defer close(done)
		return dump.ReadChange(ctx, options)
	})
	change.Proposed, change.Base = read.Proposed, read.Base
	return &read.Count, err
}

// muteKustomize drops its advice on deprecated fields, which names no file and would come once for each kustomization.
// Our own output goes to the streams that the app holds.
func muteKustomize() (restore func()) {
	stderr := os.Stderr
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	if err != nil {
		return func() {}
	}
	os.Stderr = null
	return func() {
		os.Stderr = stderr
		null.Close()
	}
}
