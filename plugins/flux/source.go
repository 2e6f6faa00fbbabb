package flux

import (
	"cmp"
	"path"
	"path/filepath"
	"strings"

	json "github.com/go-json-experiment/json/v1"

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
