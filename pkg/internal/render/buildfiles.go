package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
)

// buildFiles is the disk as one run of kustomize sees it. Kustomizations are edited as they are read, so that nothing is written.
type buildFiles struct {
	filesys.FileSystem
	side *side
	job  job
	uses *uses
	// folder is where the build starts, on disk.
	folder string
	// made are the files that hold the objects of charts.
	made map[string]madeFile
	// missing is the first part that was left out, and refused the first file that may not be read.
	missing, refused error
	// onlyDeployers leaves out the edits that fail without their object. No other kind can be trusted then.
	onlyDeployers bool
}

type madeFile struct {
	objects []object
	// kustomization is the file that names the chart.
	kustomization string
}

func (b *buildFiles) standsIn(path string) bool {
	return path == filepath.Join(b.folder, kustomizationFiles[0]) && !b.job.Named && b.side.kustomizationFile(b.job.Folder) == ""
}

// CleanedAbs also knows the files that are not on disk.
func (b *buildFiles) CleanedAbs(path string) (filesys.ConfirmedDir, string, error) {
	if _, isMade := b.made[path]; isMade || b.standsIn(path) {
		return filesys.ConfirmedDir(filepath.Dir(path)), filepath.Base(path), nil
	}
	folder, name, err := b.FileSystem.CleanedAbs(path)
	if slices.Contains(kustomizationFiles, filepath.Base(path)) && name != filepath.Base(path) && err == nil {
		// Under the name of its target it would escape editing.
		return filesys.ConfirmedDir(realPath(filepath.Dir(path))), filepath.Base(path), nil
	}
	return folder, name, err
}

// ReadFile is the only way in which kustomize reads.
func (b *buildFiles) ReadFile(path string) ([]byte, error) {
	if made, isMade := b.made[path]; isMade {
		var documents [][]byte
		for _, o := range made.objects {
			documents = append(documents, o.JSON)
		}
		return append([]byte("---\n"), bytes.Join(documents, []byte("\n---\n"))...), nil
	}
	if b.standsIn(path) {
		return b.edit(path, &types.Kustomization{})
	}
	if !b.isClone(path) {
		b.uses.files[b.side.fromDisk(path)] = true
		if err := b.side.confine(path); err != nil && !b.job.Named && exists(path) {
			b.refused = cmp.Or(b.refused, err)
			return nil, err
		}
	}
	content, err := b.FileSystem.ReadFile(path)
	var k types.Kustomization
	if err != nil || !slices.Contains(kustomizationFiles, filepath.Base(path)) || k.Unmarshal(content) != nil {
		return content, err // kustomize says what is wrong with it.
	}
	k.FixKustomization()
	// Flux takes an empty kustomization at its path, and prunes everything. Anywhere else, kustomize refuses one.
	if mayBeFlux := filepath.Dir(path) == b.folder && b.job.LoadsAnyFile; k.CheckEmpty() != nil && !mayBeFlux {
		return content, nil
	}
	return b.edit(path, &k)
}

func (b *buildFiles) mayFetch() bool { return b.job.Named || b.side.EnableRemoteBases }

// isClone reports a file of a remote base.
func (b *buildFiles) isClone(path string) bool {
	relative, err := filepath.Rel(realPath(os.TempDir()), realPath(path))
	return b.mayFetch() && err == nil && cloneFolder.MatchString(filepath.ToSlash(relative))
}

var cloneFolder = regexp.MustCompile(`^kustomize-\d+/`)

func (b *buildFiles) edit(path string, k *types.Kustomization) ([]byte, error) {
	if filepath.Dir(path) == b.folder {
		layOver(k, b.job.Kustomize)
	}
	// This gives each object its file. It also keeps a kustomization valid when all its resources have been left out.
	k.BuildMetadata = append(k.BuildMetadata, types.OriginAnnotations)
	if b.onlyDeployers {
		dropFragileEdits(k)
	}
	if i := slices.IndexFunc(references(k), isRemote); i >= 0 && !b.mayFetch() {
		b.missing = cmp.Or(b.missing, errRemote(references(k)[i]))
		k.Resources, k.Components = slices.DeleteFunc(k.Resources, isRemote), slices.DeleteFunc(k.Components, isRemote)
		if slices.ContainsFunc(references(k), isRemote) {
			return nil, b.missing
		}
	}
	for _, plugin := range plugins(k) {
		if err := b.checkPlugin([]byte(plugin)); err != nil {
			b.missing = cmp.Or(b.missing, err)
			return nil, err
		}
	}
	b.inflateCharts(path, k)
	return yaml.Marshal(k)
}

//nolint:staticcheck // Repositories still have the deprecated fields.
func dropFragileEdits(k *types.Kustomization) {
	k.Patches = slices.DeleteFunc(k.Patches, func(patch types.Patch) bool { return patch.Target == nil || isRemote(patch.Path) })
	k.PatchesStrategicMerge, k.PatchesJson6902, k.Replacements, k.Replicas, k.Vars = nil, nil, nil, nil, nil
	k.ConfigMapGenerator, k.SecretGenerator = nil, nil
}

func errRemote(url string) error {
	return fmt.Errorf("it needs %s, which is not fetched; add --enable-remote-bases", secret.FromURLs(url))
}

// pluginURL matches a URL in the fields from which built-in plugins load files.
var pluginURL = regexp.MustCompile(`(?i)\b(?:paths?|files|envs?|targetFilePath)["']?\s*:[\s\["'-]*(?:[^\s:]+[\s,"'-]+)*(?:[\w.-]+=)?(https?://[^\s"',\]]+)`)

func (b *buildFiles) checkPlugin(settings []byte) error {
	if match := pluginURL.FindSubmatch(settings); match != nil && !b.mayFetch() {
		return errRemote(string(match[1]))
	}
	return nil
}

func (b *buildFiles) checkPlugins() error {
	for _, file := range b.uses.pluginFiles {
		settings, _ := b.side.read(file) // kustomize reports a file that cannot be read.
		if err := b.checkPlugin(settings); err != nil {
			return err
		}
	}
	return nil
}

// inflateCharts replaces helmCharts with their objects. Left to itself, kustomize would unpack charts into the work tree,
// and would let the kustomization choose helm's flags and its folder of plugins.
func (b *buildFiles) inflateCharts(path string, k *types.Kustomization) {
	file := b.side.fromDisk(path)
	for i, chart := range k.HelmCharts {
		source, err := b.chartSource(filepath.Dir(file), k, chart)
		var objects []object
		if err == nil {
			objects, err = b.side.renderRelease(source)
		}
		if err != nil {
			b.missing = cmp.Or(b.missing, fmt.Errorf("chart %s: %w", chart.Name, err))
			continue
		}
		name := fmt.Sprintf(".helm-chart-%d.yaml", i)
		b.made[filepath.Join(filepath.Dir(path), name)] = madeFile{objects: objects, kustomization: file}
		k.Resources = append(k.Resources, name)
	}
	k.HelmCharts, k.HelmGlobals = nil, nil
}

func (b *buildFiles) chartSource(folder string, k *types.Kustomization, chart types.HelmChart) (deploy.Source, error) {
	helm := &deploy.HelmSource{
		Release:     cmp.Or(chart.ReleaseName, chart.NameTemplate, "release-name"),
		IncludeCRDs: chart.IncludeCRDs, NoHooks: chart.SkipHooks, KubeVersion: chart.KubeVersion, APIVersions: chart.ApiVersions,
	}
	source := deploy.Source{Helm: helm, Namespace: cmp.Or(chart.Namespace, k.Namespace, b.namespace())}
	if vendored := vendoredChart(folder, k, chart); b.side.isFolder(vendored) || chart.Repo == "" {
		source.Folder = vendored
	} else {
		helm.Remote = deploy.RemoteChart{URL: chart.Repo, Name: chart.Name, Version: chart.Version}
	}
	if slices.ContainsFunc(append([]string{chart.ValuesFile}, chart.AdditionalValuesFiles...), isRemote) {
		return source, errors.New("the chart's values are at a URL, which is not fetched; put them in the repository")
	}
	hasInline := len(chart.ValuesInline) > 0
	if chart.ValuesFile != "" && (chart.ValuesMerge != "replace" || !hasInline) {
		helm.Values = append(helm.Values, deploy.HelmValues{File: relativeTo(folder, chart.ValuesFile)})
	}
	if hasInline {
		inline, err := yaml.Marshal(chart.ValuesInline)
		if err != nil {
			return source, err
		}
		helm.Values = append(helm.Values, deploy.HelmValues{Inline: string(inline)})
		if chart.ValuesMerge == "merge" {
			// The file wins, and the chart's own is the default file.
			slices.Reverse(helm.Values)
			if chart.ValuesFile == "" {
				helm.Values = append(helm.Values, deploy.HelmValues{InChart: "values.yaml", Optional: true})
			}
		}
	}
	for _, file := range chart.AdditionalValuesFiles {
		helm.Values = append(helm.Values, deploy.HelmValues{File: relativeTo(folder, file)})
	}
	return source, nil
}

// namespace is the one that the outermost kustomization sets, or "".
func (b *buildFiles) namespace() string {
	return cmp.Or(b.job.Kustomize.Namespace, b.side.kustomizationAt(b.job.Folder).Namespace)
}

// vendoredChart is the folder in which kustomize looks for a chart before it pulls it.
func vendoredChart(folder string, k *types.Kustomization, chart types.HelmChart) string {
	home := types.HelmDefaultHome
	if k.HelmGlobals != nil {
		home = cmp.Or(k.HelmGlobals.ChartHome, home)
	}
	if chart.Version != "" && chart.Repo != "" {
		home = filepath.Join(home, chart.Name+"-"+chart.Version)
	}
	return filepath.Join(relativeTo(folder, home), chart.Name)
}
