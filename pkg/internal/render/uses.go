package render

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
)

var kustomizationFiles = konfig.RecognizedKustomizationFileNames()

// uses is what a source is made from. It is known without rendering, and so also for a source that cannot be rendered.
type uses struct {
	// files need not exist.
	files map[string]bool
	// folders count with all that is in them.
	folders map[string]bool
	// mayChangeSchema means that rendering may replace kustomize's OpenAPI schema, which is global.
	mayChangeSchema bool
	// pluginFiles configure generators and transformers.
	pluginFiles []string
}

func (s *side) usedBy(source deploy.Source) *uses {
	u := &uses{files: map[string]bool{}, folders: map[string]bool{}}
	for _, file := range source.Files {
		u.files[file] = true
	}
	if source.Folder != "" {
		u.files[source.Folder] = true
	}
	switch {
	case source.Helm != nil:
		s.useChart(u, source.Folder)
		for _, values := range source.Helm.Values {
			if values.File != "" {
				u.files[values.File] = true
			}
		}
	case source.Kustomize != nil && filepath.IsAbs(source.Folder):
		s.useFolder(u, source.Folder)
		s.useReferences(u, source.Folder, source.Kustomize)
	}
	return u
}

func (s *side) useFolder(u *uses, folder string) {
	u.files[folder] = true
	folder = s.resolved(folder) // Through a link, it could include itself under ever longer names.
	if u.files[filepath.Join(folder, kustomizationFiles[0])] {
		return
	}
	for _, name := range kustomizationFiles {
		u.files[filepath.Join(folder, name)] = true
	}
	k := s.kustomizationAt(folder)
	if k.broken {
		u.mayChangeSchema = true
		// It may list any of them.
		for _, name := range s.files(folder) {
			u.files[filepath.Join(folder, name)] = true
		}
	}
	s.useReferences(u, folder, &k.Kustomization)
}

func (s *side) useReferences(u *uses, folder string, k *types.Kustomization) {
	u.mayChangeSchema = u.mayChangeSchema || len(k.OpenAPI) > 0
	for _, reference := range references(k) {
		switch path := relativeTo(folder, reference); {
		case isRemote(reference):
			u.mayChangeSchema = u.mayChangeSchema || s.EnableRemoteBases || len(s.Kustomizations) > 0
		case s.isFolder(path):
			s.useFolder(u, path)
		default:
			u.files[path] = true
		}
	}
	for _, plugin := range plugins(k) {
		if path := relativeTo(folder, plugin); s.isFolder(path) {
			for _, name := range s.files(path) {
				u.pluginFiles = append(u.pluginFiles, filepath.Join(path, name))
			}
		} else if s.isFile(path) {
			u.pluginFiles = append(u.pluginFiles, path)
		}
	}
	for _, chart := range k.HelmCharts {
		s.useChart(u, vendoredChart(folder, k, chart))
	}
}

func plugins(k *types.Kustomization) []string {
	return slices.Concat(k.Generators, k.Transformers, k.Validators)
}

// references returns the paths and URLs that a kustomization names.
func references(k *types.Kustomization) []string {
	all := slices.Concat(k.Resources, k.Components, k.Crds, k.Configurations, plugins(k), []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // Repositories still have it.
		all = append(all, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Likewise.
		all = append(all, string(patch))
	}
	for _, replacement := range k.Replacements {
		all = append(all, replacement.Path)
	}
	var generated []types.KvPairSources
	for _, generator := range k.ConfigMapGenerator {
		generated = append(generated, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		generated = append(generated, generator.KvPairSources)
	}
	for _, sources := range generated {
		all = append(all, sources.EnvSources...)
		for _, file := range sources.FileSources {
			all = append(all, file[strings.Index(file, "=")+1:]) // It may be KEY=PATH.
		}
	}
	for _, chart := range k.HelmCharts {
		all = append(append(all, chart.ValuesFile), chart.AdditionalValuesFiles...)
	}
	// Some of these fields also take YAML in place of a path.
	return slices.DeleteFunc(all, func(reference string) bool {
		return reference == "" || strings.Contains(reference, "\n") && !isRemote(reference)
	})
}

// remote matches all that kustomize would download or clone.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|https?:|github\.com[/:]|[a-z][a-z0-9-]*@)`)

func isRemote(reference string) bool { return remote.MatchString(reference) }

// kustomization is what can be made of a folder's file. It is empty if there is none.
type kustomization struct {
	types.Kustomization
	broken bool
}

func (s *side) kustomizationAt(folder string) *kustomization {
	return s.kustomizations.get(folder, func() *kustomization {
		k := &kustomization{}
		if file := s.kustomizationFile(folder); file != "" {
			content, err := s.read(file)
			k.broken = err != nil || yaml.Unmarshal(content, &k.Kustomization) != nil
			k.FixKustomization()
		}
		return k
	})
}

// kustomizationFile is "" for a folder without one.
func (t *tree) kustomizationFile(folder string) string {
	for _, name := range kustomizationFiles {
		if file := filepath.Join(folder, name); t.isFile(file) {
			return file
		}
	}
	return ""
}

// isSameOnBothSides reports that what one side rendered from these files holds for the other.
func (s *side) isSameOnBothSides(u *uses) bool {
	for file := range u.files {
		if s.digest(file) != s.other.digest(file) {
			return false
		}
	}
	for folder := range u.folders {
		if !s.isSameFolder(folder, map[string]bool{}) {
			return false
		}
	}
	return true
}

func (s *side) isSameFolder(folder string, seen map[string]bool) bool {
	resolved := realPath(s.onDisk(folder))
	if seen[resolved] {
		return true
	}
	seen[resolved] = true
	names := s.files(folder)
	return slices.Equal(names, s.other.files(folder)) && !slices.ContainsFunc(names, func(name string) bool {
		path := filepath.Join(folder, name)
		return s.digest(path) != s.other.digest(path) || s.isFolder(path) && !s.isSameFolder(path, seen)
	})
}
