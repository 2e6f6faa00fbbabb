package deploy

import (
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// SourceReaders is where a plugin says how the objects of its deployers are rendered.
var SourceReaders = state.NewSlot[SourceReader]()

// SourceReader tells where the deployers of one kind get their objects from.
type SourceReader struct {
	Group, Kind string
	// Read takes a deployer's JSON and its namespace. It returns the sources that are at hand, and reports whether those are all.
	Read func(deployer []byte, namespace string, in Repository) (sources []Source, whole bool)
}

// Repository is the input, as a SourceReader sees it. Its paths are absolute.
type Repository interface {
	// Top returns the top folder of the repository at a URL, if a path from there is within the input.
	// The URL is empty if it is not known.
	Top(url, path string) (string, bool)
	// Files lists the files below a folder, relative to it and with forward slashes.
	Files(folder string) []string
	// Read returns a file, or nil.
	Read(file string) []byte
	// Find returns the JSON of an object, or nil. Of several environments it picks the deployer's. It finds no Secret.
	Find(state.Identity) []byte
	// Names lists the objects of a kind in a namespace.
	Names(group, kind, namespace string) []string
}

// Source says how to render some objects. It is a chart if Helm is set, a kustomization if Kustomize is, and otherwise Files and Objects.
type Source struct {
	// Folder is empty if the source is not in the input.
	Folder string
	Helm   *HelmSource
	// Kustomize is laid over the folder's kustomization, and stands in for a missing one.
	Kustomize *types.Kustomization
	// LoadsAnyFile lets a kustomization read files outside its folder, as long as they are in the repository.
	LoadsAnyFile bool
	// Files are plain manifests.
	Files []string
	// Objects are ready as they are, in JSON.
	Objects [][]byte
	// Namespace is that of the objects which name none. It is empty if that is not known.
	Namespace string
	// Obstacle says why the source cannot be rendered, with the next step. Its files still count as the deployer's.
	Obstacle string

	// Substitute, if set, rewrites the JSON of each rendered object. One that it returns with an error is kept.
	Substitute func(object []byte) ([]byte, error) `json:"-"`
	// Variables is equal wherever Substitute does the same.
	Variables state.Digest
}

// HelmSource is a release of the chart in a Source's folder, or of one in a chart repository.
type HelmSource struct {
	Remote  RemoteChart
	Release string
	// Values are in rising precedence. Set and SetString, as helm's flags of those names, come after them.
	Values         []HelmValues
	Set, SetString []string
	// NeverUpgrades is for a tool that renders every deploy as an install.
	NeverUpgrades bool
	// IncludeCRDs, NoHooks, KubeVersion and APIVersions are the flags of `helm template`.
	IncludeCRDs, NoHooks bool
	KubeVersion          string
	APIVersions          []string
	// PostRenderers are applied to the output, in order.
	PostRenderers []types.Kustomization
}

// RemoteChart is what `helm pull` takes. An OCI repository's URL may end in the chart's name, and Name is then empty.
type RemoteChart struct{ URL, Name, Version string }

// HelmValues is one layer of values: a file in the repository, a file in a remote chart, or YAML.
type HelmValues struct {
	File, InChart, Inline string
	// Optional means that a missing file is passed over.
	Optional bool
}
