package argocd

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var sourceReaders = deploy.SourceReaders.Provide(
	deploy.SourceReader{Group: applications.Group, Kind: applications.Name, Read: sourcesOfApplication},
	deploy.SourceReader{Group: applicationSets.Group, Kind: applicationSets.Name, Read: sourcesOfApplicationSet},
)

type sourceApplication struct {
	Meta state.Meta `json:"metadata"`
	Spec struct {
		Source      *sourceSpec  `json:"source"`
		Sources     []sourceSpec `json:"sources"`
		Destination struct {
			Namespace string `json:"namespace"`
		} `json:"destination"`
	} `json:"spec"`
}

type sourceSpec struct {
	RepoURL   string           `json:"repoURL"`
	Revision  string           `json:"targetRevision"`
	Path      string           `json:"path"`
	Chart     string           `json:"chart"`
	Ref       string           `json:"ref"`
	Helm      *sourceHelm      `json:"helm"`
	Kustomize *sourceKustomize `json:"kustomize"`
	Directory *sourceDirectory `json:"directory"`
	Plugin    *struct{}        `json:"plugin"`
}

// sourcePinned matches a commit, a tag such as v1.2, and a range of versions. The files at hand are those of a branch.
var sourcePinned = regexp.MustCompile(`^([0-9a-f]{7,64}|(.*[-/])?v?\d+\.[\d*x].*|v\d+|[<>=~^*].*|refs/tags/.*)$`)

func sourceTop(url, revision, within string, in deploy.Repository) (string, bool) {
	if sourcePinned.MatchString(revision) || strings.HasPrefix(url, "oci://") {
		return "", false
	}
	return in.Top(url, within)
}

func sourcesOfApplication(deployer []byte, _ string, in deploy.Repository) (sources []deploy.Source, whole bool) {
	var app sourceApplication
	if json.Unmarshal(deployer, &app) != nil {
		return nil, false
	}
	if len(app.Spec.Sources) == 0 && app.Spec.Source != nil {
		app.Spec.Sources = []sourceSpec{*app.Spec.Source}
	}
	whole = len(app.Spec.Sources) > 0
	for _, spec := range app.Spec.Sources {
		if spec.Ref != "" && spec.Path == "" && spec.Chart == "" {
			continue // It only lends its files to another source.
		}
		if source, ok := app.source(spec, in); ok {
			sources = append(sources, source)
		} else {
			whole = false
		}
	}
	return sources, whole
}

func (a *sourceApplication) source(spec sourceSpec, in deploy.Repository) (deploy.Source, bool) {
	source := deploy.Source{Namespace: a.Spec.Destination.Namespace}
	if spec.Chart != "" || strings.HasPrefix(spec.RepoURL, "oci://") && spec.Helm != nil {
		a.addHelm(&source, spec, "", in)
		source.Helm.Remote = deploy.RemoteChart{URL: spec.RepoURL, Name: spec.Chart, Version: spec.Revision}
		if !strings.Contains(spec.RepoURL, "://") {
			source.Helm.Remote.URL = "oci://" + spec.RepoURL
		}
		return source, true
	}
	top, ok := sourceTop(spec.RepoURL, spec.Revision, spec.Path, in)
	if !ok {
		return source, false
	}
	source.Folder = filepath.Join(top, spec.Path)
	files := in.Files(source.Folder)
	// Image updaters write their settings to these.
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + a.Meta.Name + ".yaml"} {
		if slices.Contains(files, name) && yaml.Unmarshal(in.Read(filepath.Join(source.Folder, name)), &spec) != nil {
			source.Obstacle = name + " cannot be read; correct its YAML"
		}
	}
	isKustomized := slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return slices.Contains(files, name) })
	switch {
	case spec.Plugin != nil:
		return source, false
	case spec.Helm != nil || spec.Kustomize == nil && slices.Contains(files, "Chart.yaml"):
		a.addHelm(&source, spec, top, in)
	case spec.Kustomize != nil || isKustomized:
		source.Kustomize = cmp.Or(spec.Kustomize, &sourceKustomize{}).edits()
	default:
		cmp.Or(spec.Directory, &sourceDirectory{}).addFiles(&source, files)
	}
	return source, true
}

type sourceHelm struct {
	ReleaseName   string          `json:"releaseName"`
	ValueFiles    []string        `json:"valueFiles"`
	IgnoreMissing bool            `json:"ignoreMissingValueFiles"`
	Values        string          `json:"values"`
	ValuesObject  json.RawMessage `json:"valuesObject"`
	Parameters    []struct {
		Name        string `json:"name"`
		Value       any    `json:"value"`
		ForceString bool   `json:"forceString"`
	} `json:"parameters"`
	FileParameters []struct{} `json:"fileParameters"`
	KubeVersion    string     `json:"kubeVersion"`
	APIVersions    []string   `json:"apiVersions"`
}

const sourceRemedy = "; render it yourself, and pass the output to -f"

// addHelm makes the source a release. top is "" for a chart from a chart repository.
func (a *sourceApplication) addHelm(source *deploy.Source, spec sourceSpec, top string, in deploy.Repository) {
	options := cmp.Or(spec.Helm, &sourceHelm{})
	helm := &deploy.HelmSource{Release: cmp.Or(options.ReleaseName, a.Meta.Name), NeverUpgrades: true, KubeVersion: options.KubeVersion, APIVersions: options.APIVersions}
	source.Helm = helm
	for _, file := range options.ValueFiles {
		values := deploy.HelmValues{Optional: options.IgnoreMissing}
		switch {
		case strings.HasPrefix(file, "$"):
			values.File = a.lentFile(file, in)
		case strings.Contains(file, "://"):
		case top == "":
			values.InChart = file
		case path.IsAbs(file):
			values.File = filepath.Join(top, file)
		default:
			values.File = filepath.Join(source.Folder, file)
		}
		if values.File+values.InChart == "" || strings.Contains(file, "*") {
			source.Obstacle = "one of its valueFiles is a pattern, or is not in the input" + sourceRemedy
		}
		helm.Values = append(helm.Values, values)
	}
	helm.Values = append(helm.Values, deploy.HelmValues{Inline: cmp.Or(string(options.ValuesObject), options.Values)})
	environment := strings.NewReplacer("$ARGOCD_APP_NAMESPACE", source.Namespace, "$ARGOCD_APP_NAME", a.Meta.Name)
	for _, parameter := range options.Parameters {
		value := environment.Replace(fmt.Sprint(cmp.Or(parameter.Value, "")))
		if isList := strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}"); !isList {
			value = strings.NewReplacer(`\,`, `\,`, ",", `\,`).Replace(value)
		}
		if parameter.ForceString {
			helm.SetString = append(helm.SetString, parameter.Name+"="+value)
		} else {
			helm.Set = append(helm.Set, parameter.Name+"="+value)
		}
	}
	if len(options.FileParameters) > 0 {
		source.Obstacle = "it has fileParameters, which are not supported" + sourceRemedy
	}
}

// lentFile finds $REF/PATH among the Application's other sources. It is "" if that is not in the input.
func (a *sourceApplication) lentFile(file string, in deploy.Repository) string {
	ref, within, _ := strings.Cut(file[1:], "/")
	for _, lender := range a.Spec.Sources {
		if lender.Ref != ref {
			continue
		}
		// The file itself may be missing on purpose.
		for _, known := range []string{within, path.Dir(within)} {
			if top, ok := sourceTop(lender.RepoURL, lender.Revision, known, in); ok {
				return filepath.Join(top, within)
			}
		}
	}
	return ""
}

type sourceKustomize struct {
	Namespace            string            `json:"namespace"`
	NamePrefix           string            `json:"namePrefix"`
	NameSuffix           string            `json:"nameSuffix"`
	Components           []string          `json:"components"`
	Patches              []types.Patch     `json:"patches"`
	Images               []string          `json:"images"`
	CommonAnnotations    map[string]string `json:"commonAnnotations"`
	CommonLabels         map[string]string `json:"commonLabels"`
	LabelWithoutSelector bool              `json:"labelWithoutSelector"`
	Replicas             []struct {
		Name  string             `json:"name"`
		Count intstr.IntOrString `json:"count"`
	} `json:"replicas"`
}

// sourceImage matches [OLD=]NAME[:TAG][@DIGEST].
var sourceImage = regexp.MustCompile(`^(?:([^=]+)=)?(.+?)(?::([^:/@]+))?(?:@(.+))?$`)

func (k *sourceKustomize) edits() *types.Kustomization {
	edits := &types.Kustomization{
		Namespace: k.Namespace, NamePrefix: k.NamePrefix, NameSuffix: k.NameSuffix,
		Components: k.Components, Patches: k.Patches, CommonAnnotations: k.CommonAnnotations,
	}
	if len(k.CommonLabels) > 0 {
		edits.Labels = []types.Label{{Pairs: k.CommonLabels, IncludeSelectors: !k.LabelWithoutSelector}}
	}
	for _, replicas := range k.Replicas {
		edits.Replicas = append(edits.Replicas, types.Replica{Name: replicas.Name, Count: int64(replicas.Count.IntValue())})
	}
	for _, image := range k.Images {
		if parts := sourceImage.FindStringSubmatch(image); parts != nil {
			edits.Images = append(edits.Images, types.Image{Name: cmp.Or(parts[1], parts[2]), NewName: parts[2], NewTag: parts[3], Digest: parts[4]})
		}
	}
	return edits
}

type sourceDirectory struct {
	Recurse bool   `json:"recurse"`
	Include string `json:"include"`
	Exclude string `json:"exclude"`
}

func (d *sourceDirectory) addFiles(source *deploy.Source, files []string) {
	for _, file := range files {
		isChosen := (d.Include == "" || sourceMatches(d.Include, file)) && !sourceMatches(d.Exclude, file)
		if !isChosen || !d.Recurse && strings.Contains(file, "/") {
			continue
		}
		switch path.Ext(file) {
		case ".jsonnet":
			source.Obstacle = "it uses Jsonnet, which is not supported" + sourceRemedy
			fallthrough
		case ".yaml", ".yml", ".json", ".libsonnet":
			source.Files = append(source.Files, filepath.Join(source.Folder, file))
		}
	}
}

// sourceMatches takes a pattern such as {*.yaml,env/*}, in which a star also matches slashes.
func sourceMatches(pattern, file string) bool {
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\{`, "(", `\}`, ")", ",", "|", `\[!`, "[^", `\[`, "[", `\]`, "]").Replace(regexp.QuoteMeta(pattern))
	matches, _ := regexp.MatchString("^("+expression+")$", file) // A broken pattern matches nothing.
	return matches
}
