package flux

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// sourceChart is the spec of a HelmChart.
type sourceChart struct {
	Chart         string          `json:"chart"`
	Version       string          `json:"version"`
	Source        sourceReference `json:"sourceRef"`
	ValuesFiles   []string        `json:"valuesFiles"`
	IgnoreMissing bool            `json:"ignoreMissingValuesFiles"`
}

type sourceHelmRelease struct {
	ReleaseName     string `json:"releaseName"`
	TargetNamespace string `json:"targetNamespace"`
	Chart           struct {
		Spec sourceChart `json:"spec"`
	} `json:"chart"`
	ChartRef      sourceReference   `json:"chartRef"`
	Values        json.RawMessage   `json:"values"`
	ValuesFrom    []sourceReference `json:"valuesFrom"`
	Metadata      *sourceMetadata   `json:"commonMetadata"`
	PostRenderers []struct {
		Kustomize struct {
			Patches []types.Patch `json:"patches"`
			Images  []types.Image `json:"images"`
		} `json:"kustomize"`
	} `json:"postRenderers"`
}

func sourcesOfHelmRelease(deployer []byte, namespace string, in deploy.Repository) ([]deploy.Source, bool) {
	var object struct {
		Meta state.Meta        `json:"metadata"`
		Spec sourceHelmRelease `json:"spec"`
	}
	if json.Unmarshal(deployer, &object) != nil {
		return nil, false
	}
	spec := object.Spec
	source, ok := spec.chart(namespace, in)
	if !ok {
		return nil, false
	}
	source.Namespace = cmp.Or(spec.TargetNamespace, namespace)
	source.Helm.Release = spec.releaseName(object.Meta.Name)
	source.Obstacle = spec.addValues(source.Helm, namespace, in)
	for _, renderer := range spec.PostRenderers {
		source.Helm.PostRenderers = append(source.Helm.PostRenderers, types.Kustomization{Patches: renderer.Kustomize.Patches, Images: renderer.Kustomize.Images})
	}
	if spec.Metadata != nil {
		source.Helm.PostRenderers = append(source.Helm.PostRenderers, spec.Metadata.edits())
	}
	return []deploy.Source{source}, true
}

func (h sourceHelmRelease) releaseName(name string) string {
	name = cmp.Or(h.ReleaseName, defaultReleaseName(h.TargetNamespace, name))
	// Flux shortens a name that Helm would refuse.
	const longest, hashLength = 53, 12
	if len(name) > longest {
		return name[:longest-hashLength-1] + "-" + fmt.Sprintf("%x", sha256.Sum256([]byte(name)))[:hashLength]
	}
	return name
}

// chart returns the source of the chart alone.
func (h sourceHelmRelease) chart(namespace string, in deploy.Repository) (deploy.Source, bool) {
	if h.ChartRef.Name == "" {
		return h.Chart.Spec.source(namespace, in)
	}
	found := h.ChartRef.find(namespace, in)
	switch {
	case found == nil:
	case h.ChartRef.Kind == helmCharts.Name:
		return found.Spec.source(cmp.Or(h.ChartRef.Namespace, namespace), in)
	case h.ChartRef.Kind == ociRepositories.Name:
		ref := found.Spec.Ref
		tag, _, _ := strings.Cut(ref.Tag, "@")
		remote := deploy.RemoteChart{URL: found.Spec.URL, Version: cmp.Or(ref.SemVer, tag)}
		if ref.Digest != "" {
			remote = deploy.RemoteChart{URL: found.Spec.URL + "@" + ref.Digest}
		}
		return deploy.Source{Helm: &deploy.HelmSource{Remote: remote}}, true
	}
	return deploy.Source{}, false
}

func (c sourceChart) source(namespace string, in deploy.Repository) (deploy.Source, bool) {
	helm := &deploy.HelmSource{}
	if c.Source.Kind != "HelmRepository" {
		folder, ok := c.Source.locate(namespace, c.Chart, in)
		for _, file := range c.ValuesFiles {
			helm.Values = append(helm.Values, deploy.HelmValues{File: filepath.Join(folder.top, file), Optional: c.IgnoreMissing})
		}
		return deploy.Source{Folder: folder.path, Helm: helm}, ok
	}
	repository := c.Source.find(namespace, in)
	if repository == nil {
		return deploy.Source{}, false
	}
	helm.Remote = deploy.RemoteChart{URL: repository.Spec.URL, Name: c.Chart, Version: c.Version}
	for _, file := range c.ValuesFiles {
		helm.Values = append(helm.Values, deploy.HelmValues{InChart: file, Optional: c.IgnoreMissing})
	}
	return deploy.Source{Helm: helm}, true
}

// addValues returns why the values are not all known, or "".
func (h sourceHelmRelease) addValues(helm *deploy.HelmSource, namespace string, in deploy.Repository) (obstacle string) {
	const remedy = "; render it yourself, and pass the output to -f"
	for _, from := range h.ValuesFrom {
		if from.Kind == "Secret" {
			return "it takes values from Secret " + from.Name + ", and this tool never reads Secrets" + remedy
		}
		found := from.find(namespace, in)
		if found == nil {
			return "it takes values from ConfigMap " + from.Name + ", which is not in the input" + remedy
		}
		key := cmp.Or(from.ValuesKey, "values.yaml")
		switch values, hasKey := found.Data[key]; {
		case !hasKey:
			return "ConfigMap " + from.Name + " has no key " + key + "; correct valuesKey"
		case from.TargetPath != "":
			helm.Set = append(helm.Set, from.TargetPath+"="+values)
		default:
			helm.Values = append(helm.Values, deploy.HelmValues{Inline: values})
		}
	}
	helm.Values = append(helm.Values, deploy.HelmValues{Inline: string(h.Values)})
	return ""
}
