package flux

import (
	"cmp"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var (
	ociRepositories = state.Define[artifact](kind("source", "v1", "OCIRepository", "ocirepositories"))
	gitRepositories = state.Define[artifact](kind("source", "v1", "GitRepository", "gitrepositories"))
	helmCharts      = state.Define[artifact](kind("source", "v1", "HelmChart", "helmcharts"))
)

// artifact is a source at one version. It keeps only digests, because a URL may hold a password.
type artifact struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		URL     state.Digest `json:"url,omitempty"`
		Ref     state.Digest `json:"ref,omitempty"`
		Chart   state.Digest `json:"chart,omitempty"`
		Version state.Digest `json:"version,omitempty"`
	} `json:"spec"`
}

func (a *artifact) Content() state.Digest {
	return a.Spec.URL + a.Spec.Ref + a.Spec.Chart + a.Spec.Version
}

// reference points at a source, a ConfigMap or a Secret.
type reference struct {
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// from completes a reference that an object in a namespace makes.
func (r reference) from(namespace string) state.Ref {
	ref := state.Ref{APIVersion: ociRepositories.APIVersion(), Kind: r.Kind, Namespace: cmp.Or(r.Namespace, namespace), Name: r.Name}
	if r.Kind == state.ConfigMaps.Name || r.Kind == "Secret" {
		ref.APIVersion = "v1"
	}
	return ref
}
