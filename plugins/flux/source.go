package flux

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	json "github.com/go-json-experiment/json/v1"
	gitignore "github.com/monochromegane/go-gitignore"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var sourceReaders = deploy.SourceReaders.Provide(
	deploy.SourceReader{Group: kustomizations.Group, Kind: kustomizations.Name, Read: sourcesOfKustomization},
	deploy.SourceReader{Group: helmReleases.Group, Kind: helmReleases.Name, Read: sourcesOfHelmRelease},
)

// sourceReference points at a source, or at a ConfigMap or Secret with values or variables.
type sourceReference struct {
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	Optional   bool   `json:"optional"`
	ValuesKey  string `json:"valuesKey"`
	TargetPath string `json:"targetPath"`
}

// sourceObject is any of the kinds that a sourceReference points at.
type sourceObject struct {
	Data map[string]string `json:"data"`
	Spec struct {
		sourceChart
		URL    string  `json:"url"`
		Ignore *string `json:"ignore"`
		Ref    struct {
			Tag    string `json:"tag"`
			SemVer string `json:"semver"`
			Commit string `json:"commit"`
			Name   string `json:"name"`
			Digest string `json:"digest"`
		} `json:"ref"`
	} `json:"spec"`
}

// find returns nil if the input lacks the object.
func (r sourceReference) find(namespace string, in deploy.Repository) *sourceObject {
	name := reference{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}.from(namespace).Identity()
	var found sourceObject
	if json.Unmarshal(in.Find(name), &found) != nil {
		return nil
	}
	return &found
}

// sourceFolder is a folder of the input that a source holds.
type sourceFolder struct {
	top, path string
	// ignore is the source's own list of files to leave out.
	ignore string
}

// locate finds a path of a source in the input.
func (r sourceReference) locate(namespace, within string, in deploy.Repository) (folder sourceFolder, ok bool) {
	if r.Kind == "ExternalArtifact" {
		if r, within, ok = r.copiedFrom(namespace, within, in); !ok {
			return folder, false
		}
	}
	url := ""
	if source := r.find(namespace, in); source != nil && r.Kind == gitRepositories.Name {
		ref := source.Spec.Ref
		if ref.Tag+ref.SemVer+ref.Commit != "" || strings.HasPrefix(ref.Name, "refs/tags/") {
			return folder, false // The files at hand are not those of that version.
		}
		// A variable that could not be filled in may stand for any repository.
		if !strings.Contains(path.Base(source.Spec.URL), "${") {
			url = source.Spec.URL
		}
		if source.Spec.Ignore != nil {
			folder.ignore = *source.Spec.Ignore
		}
	}
	// Every source has a top folder. Only the one that `flux bootstrap` makes is known to be this repository.
	if url == "" && path.Join("/", within) == "/" && r.Name != "flux-system" {
		return folder, false
	}
	folder.top, ok = in.Top(url, within)
	folder.path = filepath.Join(folder.top, within)
	return folder, ok
}

// sourceGenerator is an ArtifactGenerator, which cuts a repository into artifacts.
type sourceGenerator struct {
	Spec struct {
		Sources []struct {
			sourceReference
			Alias string `json:"alias"`
		} `json:"sources"`
		Artifacts []struct {
			Name string `json:"name"`
			Copy []struct {
				From string `json:"from"`
				To   string `json:"to"`
			} `json:"copy"`
		} `json:"artifacts"`
	} `json:"spec"`
}

// copiedFrom traces a path in an ExternalArtifact back to the folder that was copied there whole.
func (r sourceReference) copiedFrom(namespace, within string, in deploy.Repository) (sourceReference, string, bool) {
	name := state.Identity{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator", Namespace: cmp.Or(r.Namespace, namespace)}
	for _, name.Name = range in.Names(name.Group, name.Kind, name.Namespace) {
		var generator sourceGenerator
		_ = json.Unmarshal(in.Find(name), &generator) // One that cannot be read copies nothing.
		for _, artifact := range generator.Spec.Artifacts {
			for _, copied := range artifact.Copy {
				rest, isBelow := strings.CutPrefix(path.Join("@artifact", within)+"/", path.Clean(copied.To)+"/")
				from, isWhole := strings.CutSuffix(copied.From, "**")
				for _, source := range generator.Spec.Sources {
					if folder, isItsSource := strings.CutPrefix(from, "@"+source.Alias+"/"); artifact.Name == r.Name && isBelow && isWhole && isItsSource {
						source.Namespace = cmp.Or(source.Namespace, name.Namespace)
						return source.sourceReference, path.Join(folder, rest), true
					}
				}
			}
		}
	}
	return r, "", false
}

// sourceMetadata is what Flux puts on each object.
type sourceMetadata struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
}

func (m sourceMetadata) edits() types.Kustomization {
	edits := types.Kustomization{CommonAnnotations: m.Annotations}
	if len(m.Labels) > 0 {
		edits.Labels = []types.Label{{Pairs: m.Labels}}
	}
	return edits
}

type sourceKustomization struct {
	Source                  sourceReference `json:"sourceRef"`
	Path                    string          `json:"path"`
	TargetNamespace         string          `json:"targetNamespace"`
	NamePrefix              string          `json:"namePrefix"`
	NameSuffix              string          `json:"nameSuffix"`
	Components              []string        `json:"components"`
	IgnoreMissingComponents bool            `json:"ignoreMissingComponents"`
	Patches                 []types.Patch   `json:"patches"`
	Images                  []types.Image   `json:"images"`
	Metadata                sourceMetadata  `json:"commonMetadata"`
	PostBuild               *struct {
		Substitute map[string]any    `json:"substitute"`
		From       []sourceReference `json:"substituteFrom"`
	} `json:"postBuild"`
}

func sourcesOfKustomization(deployer []byte, namespace string, in deploy.Repository) ([]deploy.Source, bool) {
	var object struct {
		Spec sourceKustomization `json:"spec"`
	}
	if json.Unmarshal(deployer, &object) != nil {
		return nil, false
	}
	spec := object.Spec
	folder, ok := spec.Source.locate(namespace, spec.Path, in)
	if !ok {
		return nil, false
	}
	edits := spec.Metadata.edits()
	edits.Namespace, edits.NamePrefix, edits.NameSuffix = spec.TargetNamespace, spec.NamePrefix, spec.NameSuffix
	edits.Patches, edits.Images, edits.Resources = spec.Patches, spec.Images, folder.resources(in)
	for _, component := range spec.Components {
		if !spec.IgnoreMissingComponents || len(in.Files(filepath.Join(folder.path, component))) > 0 {
			edits.Components = append(edits.Components, component)
		}
	}
	source := deploy.Source{Folder: folder.path, Kustomize: &edits, LoadsAnyFile: true, Namespace: spec.TargetNamespace}
	if variables := spec.variables(namespace, in); len(variables.Values) > 0 || variables.Incomplete {
		source.Substitute, source.Variables = variables.substitute, state.DigestOf(check.JSON(variables))
	}
	return []deploy.Source{source}, true
}

// sourceIgnored is the YAML that Flux leaves out of every Git source.
const sourceIgnored = ".github/\n.circleci/\n.travis.yml\n.gitlab-ci.yml\nappveyor.yml\n.drone.yml\ncloudbuild.yaml\ncodeship-services.yml\ncodeship-steps.yml\n" +
	".goreleaser.yml\n.sops.yaml\n.flux.yaml\n"

// resources lists what Flux applies from a folder without a kustomization: each YAML file, and each subfolder that has one.
func (f sourceFolder) resources(in deploy.Repository) []string {
	files := in.Files(f.path)
	kustomized := map[string]bool{}
	for _, file := range files {
		if slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(file)) {
			kustomized[path.Dir(file)] = true
		}
	}
	if kustomized["."] {
		return nil
	}
	patterns := cmp.Or(f.ignore, sourceIgnored) + "\n" + string(in.Read(filepath.Join(f.top, ".sourceignore")))
	ignored := gitignore.NewGitIgnoreFromReader(f.top, strings.NewReader(patterns))
	var resources []string
	for _, file := range files {
		resource, isIgnored := file, ignored.Match(filepath.Join(f.path, file), false)
		for folder := path.Dir(file); folder != "."; folder = path.Dir(folder) {
			isIgnored = isIgnored || ignored.Match(filepath.Join(f.path, folder), true)
			if kustomized[folder] {
				resource = folder
			}
		}
		if isYAML := path.Ext(file) == ".yaml" || path.Ext(file) == ".yml"; !isIgnored && (isYAML || resource != file) {
			resources = append(resources, "./"+resource)
		}
	}
	return slices.Compact(resources)
}

// sourceVariables are those of a postBuild.
type sourceVariables struct {
	Values map[string]string
	// Incomplete means that there are more, in a Secret or in a ConfigMap that is not in the input.
	Incomplete bool
}

func (k sourceKustomization) variables(namespace string, in deploy.Repository) sourceVariables {
	variables := sourceVariables{Values: map[string]string{}}
	if k.PostBuild == nil {
		return variables
	}
	for _, from := range k.PostBuild.From {
		if found := from.find(namespace, in); found != nil {
			maps.Copy(variables.Values, found.Data)
		} else {
			variables.Incomplete = true
		}
	}
	for name, value := range k.PostBuild.Substitute {
		variables.Values[name] = fmt.Sprint(value)
	}
	return variables
}

// sourceHoldsData are the kinds whose names decide what becomes of data.
var sourceHoldsData = []string{
	state.Claims.Name, state.Volumes.Name, state.StatefulSets.Name, state.Namespaces.Name, kustomizations.Name, helmReleases.Name,
}

// substitute fills in variables as Flux does. One that is not known, and has no default, stays as it is written.
func (v sourceVariables) substitute(object []byte) ([]byte, error) {
	var header state.Header
	const key = "kustomize.toolkit.fluxcd.io/substitute"
	if !bytes.Contains(object, []byte("$")) || json.Unmarshal(object, &header) == nil && says(&header.Meta, key, "disabled") {
		return object, nil
	}
	// Flux works on YAML, where a variable can become a number.
	text, err := yaml.JSONToYAML(object)
	if err != nil {
		return nil, err
	}
	filled, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		value, isKnown := v.Values[name]
		if !isKnown && v.Incomplete && !regexp.MustCompile(`\$\{`+regexp.QuoteMeta(name)+`:?[-=]`).Match(text) {
			value = "${" + name + "}"
		}
		return strings.ReplaceAll(value, "\n", ""), true
	})
	if err == nil {
		object, err = yaml.YAMLToJSON([]byte(filled))
	}
	if err != nil {
		return nil, fmt.Errorf("its variables cannot be filled in (%w); correct them, or write $$ for a dollar sign", err)
	}
	if json.Unmarshal(object, &header) == nil && slices.Contains(sourceHoldsData, header.Kind) && strings.Contains(header.Key(), "${") {
		return object, fmt.Errorf("the name of this %s has a variable from a Secret, or from a ConfigMap that is not in the input; set it under postBuild.substitute", header.Kind)
	}
	return object, nil
}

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
	if h.TargetNamespace != "" {
		name = h.TargetNamespace + "-" + name
	}
	name = cmp.Or(h.ReleaseName, name)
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
	const remedy = "; render it yourself, and give -f the output"
	for _, from := range h.ValuesFrom {
		if from.Kind == "Secret" {
			return "it takes values from Secret " + from.Name + ", and no Secret is read" + remedy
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
