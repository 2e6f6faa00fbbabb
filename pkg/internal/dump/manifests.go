package dump

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// maxManifests bounds memory, because every object is kept. It is far more than anyone applies at once.
const maxManifests = 200_000

// ManifestOptions says what is about to be applied.
type ManifestOptions struct {
	// Paths are files, folders and archives; Kustomizations are folders to render.
	Paths, Kustomizations []string
	Stdin                 io.Reader
	Schema                *state.Schema
	// Namespace is that of objects which name none.
	Namespace string
	// NamespaceChosen means that the user has named it, and that it is not just a default.
	NamespaceChosen bool
}

// ReadManifests reads objects that are about to be applied. They lose their UID and
// status, as they would on create. Namesakes are all kept, because all are applied.
func ReadManifests(options ManifestOptions) (*check.Manifests, api.Manifests, error) {
	m := &manifests{ManifestOptions: options, objects: map[*state.Kind][]state.Object{}}
	for _, path := range options.Paths {
		if err := m.readAll(path, func() error { return input.WalkManifests(path, options.Stdin, m.readFile) }); err != nil {
			return nil, m.count, err
		}
	}
	for _, folder := range options.Kustomizations {
		if err := m.readAll(folder, func() error { return m.readKustomization(folder) }); err != nil {
			return nil, m.count, err
		}
	}
	if m.count.Unrendered > 0 && !m.hasSubstance() {
		return nil, m.count, fmt.Errorf("nothing could be judged, because %s only stands for other objects; render it first, as with `helm template`, `flux build` or `oc process`, and pass the output",
			m.firstUnrendered)
	}
	proposed := state.New(0)
	for _, kind := range append(slices.Clone(options.Schema.Kinds), state.CustomWorkloads.Kind) {
		proposed.Apply(state.Answer{Need: state.Need{Verb: state.List, Kind: kind}, Read: state.Read{Outcome: state.Complete}, Objects: m.objects[kind]})
	}
	return check.NewManifests(proposed, m.all), m.count, nil
}

type manifests struct {
	ManifestOptions
	objects         map[*state.Kind][]state.Object
	all             []*check.Manifest
	count           api.Manifests
	firstUnrendered string
}

// readAll refuses a path that gives nothing.
func (m *manifests) readAll(path string, read func() error) error {
	before := m.count.Read
	if err := read(); err != nil || m.count.Read > before {
		return err
	}
	return fmt.Errorf("%s holds no Kubernetes objects; check the command that renders it", input.Name(path))
}

func (m *manifests) readFile(file input.File) error {
	if isKustomizationFile(file) {
		return errKustomization(file.Name)
	}
	before := m.count.Read
	err := file.ReadManifest(func(object input.Object) error { return m.add(object, file.Named) })
	if m.count.Read == before {
		m.count.PassedOver++
	}
	return err
}

// hasSubstance reports something that a rule could fail. A Namespace or a ConfigMap beside a HelmRelease is not.
func (m *manifests) hasSubstance() bool {
	kinds := []*state.Kind{state.Pods.Kind, state.Volumes.Kind, state.CustomWorkloads.Kind}
	for _, kind := range state.WorkloadKinds() {
		kinds = append(kinds, kind.Kind)
	}
	return slices.ContainsFunc(kinds, func(kind *state.Kind) bool { return len(m.objects[kind]) > 0 })
}

func (m *manifests) add(object input.Object, named bool) error {
	var head struct {
		Meta json.RawMessage `json:"metadata"`
	}
	_ = json.Unmarshal(object.JSON, &head) // What is no object has no metadata.
	isValues := object.APIVersion != "v1" && !strings.Contains(object.APIVersion, "/") && (object.Kind == "" || head.Meta == nil)
	switch {
	case isKustomization(object):
		return errKustomization(object.At.File)
	case !named && (isValues || isChart(object)):
		return nil
	case object.Kind == "":
		return errors.New("this document has no kind, so it is no Kubernetes object; render it first, or leave it out")
	case object.APIVersion == "":
		return fmt.Errorf("this %s has no apiVersion; add it", object.Kind)
	}
	if m.count.Read++; m.count.Read > maxManifests {
		return fmt.Errorf("there are more than %d objects; check fewer at a time, or give a dump to --from", maxManifests)
	}
	kind := m.Schema.Kind(object.APIVersion, object.Kind)
	manifest, err := m.describe(object, kind)
	if err != nil {
		return err
	}
	m.all = append(m.all, manifest)
	if kind == nil {
		return m.addCustom(object)
	}
	record := kind.New()
	if err := object.Decode(record); err != nil {
		return err
	}
	m.Schema.Prune(record)
	m.keep(kind, record, object)
	manifest.Record = record
	m.count.Judged++
	return nil
}

// isChart reports Helm's own files, whose apiVersion may be v1.
func isChart(object input.Object) bool {
	return object.Kind == "" && slices.Contains([]string{"Chart.yaml", "Chart.lock"}, filepath.Base(object.At.File))
}

func (m *manifests) keep(kind *state.Kind, record state.Object, from input.Object) {
	asCreated(record)
	meta := record.Metadata()
	meta.Source = new(from.At)
	if meta.Name == "" {
		meta.Name = fmt.Sprintf("(generated-%d)", m.count.Read)
	}
	if !kind.Namespaced {
		meta.Namespace = ""
	} else if meta.Namespace == "" {
		meta.Namespace = m.Namespace
	}
	m.objects[kind] = append(m.objects[kind], record)
}

func asCreated(record state.Object) {
	meta := record.Metadata()
	meta.UID, meta.ResourceVersion, meta.Created, meta.Deleted = "", "", 0, 0
	switch r := record.(type) {
	case *state.Pod:
		r.Status = state.PodStatus{}
	case *state.Volume:
		r.Status.Phase = ""
	case *state.Claim:
		r.Status.Phase = ""
	}
}
