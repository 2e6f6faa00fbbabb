package multus

import (
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// environments tells which manifests of a repository are never applied to the same cluster.
type environments struct {
	manifests *check.Manifests
	// rivals remembers, for two files or folders, whether they define the same object.
	rivals map[[2]string]bool
}

func newEnvironments(manifests *check.Manifests) environments {
	return environments{manifests, map[[2]string]bool{}}
}

var (
	environmentsFolder = regexp.MustCompile(`^(clusters|environments|envs|overlays)$`)
	environmentName    = regexp.MustCompile(`(^|[-_.])(prod|production|stage|staging|dev|development|test|qa|uat)($|[-_.])`)
)

// differ compares the files or folders at which the paths of two manifests part. It is false if one is nil.
func (e environments) differ(a, b *check.Manifest) bool {
	if a == nil || b == nil {
		return false
	}
	first, second := strings.Split(placeOf(a), "/"), strings.Split(placeOf(b), "/")
	for i := range min(len(first), len(second)) {
		if first[i] == second[i] {
			continue
		}
		one, other := strings.Join(first[:i+1], "/"), strings.Join(second[:i+1], "/")
		return namedAsEnvironments(one, other) || e.defineSameObject(one, other)
	}
	return false
}

func namedAsEnvironments(one, other string) bool {
	areFiles := path.Ext(one) == ".yaml" || path.Ext(one) == ".yml" || path.Ext(one) == ".json"
	if areFiles {
		return false // prod-net.yaml and test-net.yaml are as likely two networks of one cluster.
	}
	return environmentsFolder.MatchString(path.Base(path.Dir(one))) ||
		environmentName.MatchString(path.Base(one)) && environmentName.MatchString(path.Base(other))
}

// defineSameObject does not count a Namespace, which several applications of one cluster may each bring along.
func (e environments) defineSameObject(one, other string) bool {
	pair := [2]string{one, other}
	if known, asked := e.rivals[pair]; asked {
		return known
	}
	e.rivals[pair] = false
	for _, manifest := range e.manifests.All {
		if !isUnder(manifest, one) || state.Namespaces.Is(manifest.Ref()) {
			continue
		}
		for _, namesake := range e.manifests.Named(manifest.Ref()) {
			e.rivals[pair] = e.rivals[pair] || isUnder(namesake, other)
		}
	}
	return e.rivals[pair]
}

func isUnder(manifest *check.Manifest, place string) bool {
	return strings.HasPrefix(placeOf(manifest)+"/", place+"/")
}

// placeOf is the kustomization or chart of a manifest, or else its file. Two overlays may take one object from the same file.
func placeOf(manifest *check.Manifest) string {
	if manifest.Unit != "" || manifest.Source() == nil {
		return filepath.ToSlash(manifest.Unit)
	}
	return filepath.ToSlash(filepath.Clean(manifest.Source().File))
}

func folderOf(manifest *check.Manifest) string {
	if manifest.Unit != "" {
		return placeOf(manifest)
	}
	return path.Dir(placeOf(manifest))
}
