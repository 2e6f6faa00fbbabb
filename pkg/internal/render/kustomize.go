package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resource"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// schemaInUse guards kustomize's OpenAPI schema. Builds can share it only while it is loaded, and the built-in one.
var schemaInUse sync.RWMutex

func runKustomize(files filesys.FileSystem, folder string, loadsAnyFile, mayChangeSchema bool) (rendered []*resource.Resource, err error) {
	if mayChangeSchema {
		schemaInUse.Lock()
		defer schemaInUse.Unlock()
		openapi.ResetOpenAPI()
		defer openapi.ResetOpenAPI()
	} else {
		schemaInUse.RLock()
		defer schemaInUse.RUnlock()
		openapi.Schema()
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize crashed: %v", cause)
		}
	}()
	// The defaults run no plugin, no function and no helm.
	options := krusty.MakeDefaultOptions()
	if loadsAnyFile {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	resources, err := krusty.MakeKustomizer(options).Run(files, folder)
	if err != nil {
		return nil, err
	}
	return resources.Resources(), nil
}

// kustomize renders a folder. Where a remote base or a chart is not to be had, it returns the other objects with the error.
func (s *side) kustomize(j job, u *uses) ([]object, error) {
	files := &buildFiles{FileSystem: filesys.MakeFsOnDisk(), side: s, job: j, uses: u, folder: j.Folder, made: map[string]madeFile{}}
	isURL := !filepath.IsAbs(j.Folder)
	if !isURL {
		files.folder = realPath(s.onDisk(j.Folder))
	}
	if err := files.checkPlugins(); err != nil {
		return nil, err
	}
	build := func() ([]*resource.Resource, error) {
		return runKustomize(files, files.folder, j.LoadsAnyFile || s.LoadsAnyFile, u.mayChangeSchema || isURL)
	}
	rendered, err := build()
	if err != nil && files.missing != nil {
		// A patch may be for what was left out. The deployers beside it still tell what becomes of other folders.
		files.onlyDeployers = true
		rendered, err = build()
	}
	switch {
	case err == nil:
	case files.missing != nil && !missingFile.MatchString(err.Error()):
		return nil, files.missing // The error may only follow from that.
	default:
		return nil, s.explain(err, files.refused)
	}
	var objects []object
	for _, r := range rendered {
		origin, _ := r.GetOrigin() // A patch may have replaced all annotations.
		if err := r.SetOrigin(nil); err != nil {
			return nil, err
		}
		content, err := r.MarshalJSON()
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w; correct its YAML", r.GetKind(), r.GetName(), err)
		}
		o := newObject(input.Object{JSON: content})
		if files.onlyDeployers && s.readerOf(o) == nil {
			continue
		}
		if !isURL {
			o.At = files.locate(o, origin)
		}
		objects = append(objects, o)
	}
	return objects, files.missing
}

// wrapping is what kustomize says at each level on the way to the cause.
var wrapping = regexp.MustCompile(`^.*(recursed accumulation of path '[^']*'|accumulating resources|accumulating components|accumulateDirectory): `)

// missingFile matches the report of a listed file that is not there.
var missingFile = regexp.MustCompile(`lstat (.+?): no such file or directory`)

func (s *side) explain(err, refused error) error {
	message := text.OneLine(err.Error())
	switch {
	case refused != nil:
		return fmt.Errorf("%w; name the kustomization with -k if you trust it", refused)
	case strings.Contains(message, "must specify --enable-helm"):
		return errors.New("it has a HelmChartInflationGenerator as a plugin, which is not run; move the chart to helmCharts")
	case strings.Contains(message, "external plugins disabled"):
		return errors.New("it needs a kustomize plugin, and plugins are not run; render it yourself, and give the output to -f")
	}
	if missing := missingFile.FindStringSubmatch(message); missing != nil {
		return fmt.Errorf("it lists %s, which does not exist; correct the path", s.shown(s.fromDisk(missing[1])))
	}
	remedy := "`kubectl kustomize` must be able to render it"
	if strings.Contains(message, "is not in or below") {
		remedy = "add --load-restrictor LoadRestrictionsNone if that is intended"
	}
	return fmt.Errorf("%s; %s", quotable(s.reword(wrapping.ReplaceAllString(message, ""))), remedy)
}

// layOver edits a kustomization as a deployer does before it builds.
func layOver(k, edits *types.Kustomization) {
	k.Namespace = cmp.Or(edits.Namespace, k.Namespace)
	k.NamePrefix = cmp.Or(edits.NamePrefix, k.NamePrefix)
	k.NameSuffix = cmp.Or(edits.NameSuffix, k.NameSuffix)
	k.Resources = append(k.Resources, edits.Resources...)
	k.Components = append(k.Components, edits.Components...)
	k.Patches = append(k.Patches, edits.Patches...)
	k.Images = append(k.Images, edits.Images...)
	k.Replicas = append(k.Replicas, edits.Replicas...)
	k.Labels = append(k.Labels, edits.Labels...)
	if k.CommonAnnotations == nil {
		k.CommonAnnotations = map[string]string{}
	}
	maps.Copy(k.CommonAnnotations, edits.CommonAnnotations)
}

// postRender applies a kustomization to objects.
func postRender(objects []object, edits types.Kustomization) ([]object, error) {
	files := filesys.MakeFsInMemory()
	k := types.Kustomization{BuildMetadata: []string{types.OriginAnnotations}}
	at := map[string]state.Location{}
	for i, o := range objects {
		name := fmt.Sprintf("%d.json", i)
		k.Resources, at[name] = append(k.Resources, name), o.At
		if err := files.WriteFile("/"+name, o.JSON); err != nil {
			return nil, err
		}
	}
	layOver(&k, &edits)
	if slices.ContainsFunc(references(&k), isRemote) {
		return nil, errors.New("a post-renderer names a URL; put the patch inline")
	}
	content, err := yaml.Marshal(k)
	if err := errors.Join(err, files.WriteFile("/"+kustomizationFiles[0], content)); err != nil {
		return nil, err
	}
	rendered, err := runKustomize(files, "/", false, false)
	if err != nil {
		return nil, fmt.Errorf("a post-renderer failed: %s; correct its patches", quotable(err.Error()))
	}
	var patched []object
	for _, r := range rendered {
		var from input.Object
		if origin, _ := r.GetOrigin(); origin != nil {
			from.At = at[origin.Path]
		}
		if err := r.SetOrigin(nil); err != nil {
			return nil, err
		}
		if from.JSON, err = r.MarshalJSON(); err != nil {
			return nil, err
		}
		patched = append(patched, newObject(from))
	}
	return patched, nil
}
