package dump

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/render"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ManifestOptions says what is about to be applied.
type ManifestOptions struct {
	render.Settings
	// Paths are files, folders and archives; Kustomizations are folders to render.
	Paths, Kustomizations []string
	Stdin                 io.Reader
	Schema                *state.Schema
	// Namespace is that of objects which name none.
	Namespace string
	// NamespaceChosen means that the user has named it, and that it is not just a default.
	NamespaceChosen bool
}

// Change is the manifests that are about to be applied, and those that they replace.
type Change struct {
	// Base is nil if the options name none.
	Proposed, Base *check.Manifests
	// Count is about Proposed.
	Count api.Manifests
}

// ReadManifests is ReadChange for manifests without a base.
func ReadManifests(options ManifestOptions) (*check.Manifests, api.Manifests, error) {
	change, err := ReadChange(context.Background(), options)
	return change.Proposed, change.Count, err
}

// ReadChange reads objects that are about to be applied. They lose their UID and
// status, as they would on create. Namesakes are all kept, because all are applied.
func ReadChange(ctx context.Context, options ManifestOptions) (Change, error) {
	proposed, base, err := render.Read(ctx, render.Options{
		Settings: options.Settings, Paths: options.Paths, Kustomizations: options.Kustomizations, Stdin: options.Stdin,
		Namespace: options.Namespace, Readers: deploy.SourceReaders.In(options.Schema),
		Check: func(object input.Object) error { return newManifests(options).add(render.Object{Object: object}) },
	})
	if err != nil {
		return Change{}, err
	}
	m := newManifests(options)
	var change Change
	if change.Proposed, err = m.addAll(proposed); err != nil {
		return Change{}, err
	}
	if m.firstUnfollowed != "" && !m.hasSubstance() && len(proposed.Failures) == 0 {
		return Change{}, fmt.Errorf("nothing could be checked, because %s only generates other objects; render it first, for example with `helm template` or `oc process`, and pass the output",
			m.firstUnfollowed)
	}
	change.Count = m.count
	if base != nil {
		change.Base, err = newManifests(options).addAll(base)
	}
	return change, err
}

type manifests struct {
	ManifestOptions
	objects map[*state.Kind][]state.Object
	all     []*check.Manifest
	count   api.Manifests
	// firstUnfollowed names an object that stands for others, and is of a kind that no plugin follows.
	firstUnfollowed string
	hasDeployers    bool
	sharer          *state.Sharer
}

func newManifests(options ManifestOptions) *manifests {
	return &manifests{ManifestOptions: options, objects: map[*state.Kind][]state.Object{}, sharer: state.NewSharer()}
}

func (m *manifests) addAll(rendered *render.Result) (*check.Manifests, error) {
	for _, object := range rendered.Objects {
		if err := m.add(object); err != nil {
			return nil, &input.Error{File: object.At.File, Line: object.At.Line, Err: err}
		}
	}
	m.count.PassedOver = rendered.PassedOver
	records := state.New(0)
	for _, kind := range append(slices.Clone(m.Schema.Kinds), state.CustomWorkloads.Kind) {
		records.Apply(state.Answer{Need: state.Need{Verb: state.List, Kind: kind}, Read: state.Read{Outcome: state.Complete}, Objects: m.objects[kind]})
	}
	set := check.NewManifests(records, m.all)
	set.Failures = rendered.Failures
	return set, nil
}

// hasSubstance reports something that a rule could fail. A Namespace or a ConfigMap beside a Template is not.
func (m *manifests) hasSubstance() bool {
	kinds := []*state.Kind{state.Pods.Kind, state.Volumes.Kind, state.CustomWorkloads.Kind}
	for _, kind := range state.WorkloadKinds() {
		kinds = append(kinds, kind.Kind)
	}
	return m.hasDeployers || slices.ContainsFunc(kinds, func(kind *state.Kind) bool { return len(m.objects[kind]) > 0 })
}

func (m *manifests) add(object render.Object) error {
	switch {
	case object.Kind == "":
		return errors.New("this document has no kind, so it is not a Kubernetes object; render it first, or leave it out")
	case object.APIVersion == "":
		return fmt.Errorf("this %s has no apiVersion; add it", object.Kind)
	}
	if m.count.Read++; m.count.Read > render.MaxObjects {
		return render.ErrTooMany
	}
	kind := m.Schema.Kind(object.APIVersion, object.Kind)
	manifest, err := m.describe(object, kind)
	if err != nil {
		return err
	}
	m.all = append(m.all, manifest)
	m.hasDeployers = m.hasDeployers || object.Deploys
	if object.Deploys && !object.Rendered {
		m.count.Unrendered++
	}
	if kind == nil {
		return m.addCustom(object)
	}
	record := kind.New()
	if err := object.Decode(record); err != nil {
		return err
	}
	m.Schema.Prune(record)
	m.sharer.Share(record)
	m.keep(kind, record, object)
	manifest.Record = record
	m.count.Judged++
	return nil
}

func (m *manifests) keep(kind *state.Kind, record state.Object, from render.Object) {
	asCreated(record)
	meta := record.Metadata()
	meta.Unshare().Source = new(from.At)
	if meta.Name == "" {
		meta.Name = fmt.Sprintf("(generated-%d)", m.count.Read)
	}
	if !kind.Namespaced {
		meta.Namespace = ""
	} else if meta.Namespace == "" {
		meta.Namespace = cmp.Or(from.Namespace, m.Namespace)
	}
	m.objects[kind] = append(m.objects[kind], record)
}

func asCreated(record state.Object) {
	meta := record.Metadata()
	meta.UID, meta.ResourceVersion, meta.Created = state.UID{}, state.Version{}, 0
	meta.Unshare().Deleted = 0
	switch r := record.(type) {
	case *state.Pod:
		r.Status = state.PodStatus{}
	case *state.Volume:
		r.Status.Phase = ""
	case *state.Claim:
		r.Status.Phase = ""
	}
}
