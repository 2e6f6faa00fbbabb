// Package render turns paths into the objects that would be applied. It renders kustomizations and charts,
// follows deployers to their sources, and does the same for the base of a change.
package render

import (
	"context"
	"io"
	"os"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// MaxObjects bounds memory, because every object is kept. It is far more than anyone applies at once.
const MaxObjects = 200_000

// Settings are the user's choices on how to render.
type Settings struct {
	// EnableHelm allows running helm, and letting it fetch charts.
	EnableHelm bool
	// EnableRemoteBases allows fetching them for a kustomization that the user has not named.
	EnableRemoteBases bool
	// LoadsAnyFile is kustomize's LoadRestrictionsNone.
	LoadsAnyFile bool
	// ReleaseName is for charts that nothing gives one. The default is the chart's name.
	ReleaseName string
	// Base holds the paths of the manifests as they were. BaseRef is the git revision that has them instead.
	Base    []string
	BaseRef string
}

// Options say what to read.
type Options struct {
	Settings
	// Paths are files, folders and archives; Kustomizations are folders to render.
	Paths, Kustomizations []string
	Stdin                 io.Reader
	// Namespace is that of objects which name none.
	Namespace string
	Readers   []deploy.SourceReader
	// Check refuses an object that could not be applied. It is called from several goroutines.
	Check func(input.Object) error
}

// Result is one side of a change.
type Result struct {
	Objects  []Object
	Failures []check.RenderFailure
	// PassedOver counts the files in folders that gave no objects.
	PassedOver int
}

// Object is a manifest, with where it comes from. The fields are those of check.Manifest.
type Object struct {
	input.Object
	Unit     string
	Deployer state.Ref
	// Deploys marks a kind that a plugin follows, and Rendered one whose objects are all in the result.
	Deploys, Rendered bool
	// Namespace is what its deployer gives it if it names none.
	Namespace                  string
	ReleaseAssumed, OddlyNamed bool
	// NamespaceFromFlag means that the namespace which it names is only Options.Namespace, filled in by a chart.
	NamespaceFromFlag bool
}

// run is what both sides of a change share.
type run struct {
	Options
	ctx context.Context
	// scratch is a temporary folder. Nothing else is written to.
	scratch string
	pulled  memo[deploy.RemoteChart, pulledChart]
}

// Read renders the input, and its base. The base is nil if the options name none.
func Read(ctx context.Context, options Options) (proposed, base *Result, err error) {
	r := &run{Options: options, ctx: ctx}
	if options.EnableHelm || options.BaseRef != "" {
		if r.scratch, err = os.MkdirTemp("", "kubectl-safety-"); err != nil {
			return nil, nil, err
		}
		defer func() { _ = os.RemoveAll(r.scratch) }() // The verdict does not depend on it.
		r.scratch = realPath(r.scratch)
	}
	now, before, err := r.sides()
	if err != nil {
		return nil, nil, err
	}
	if err := now.load(); err != nil {
		return nil, nil, err
	}
	if before == nil {
		nameUnits(&now.tree, now)
		return now.result(&now.tree, func(*node) bool { return false }), nil, nil
	}
	if err := before.load(); err != nil {
		return nil, nil, err
	}
	return compare(now, before)
}
