package flux

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	gitignore "github.com/monochromegane/go-gitignore"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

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
