package dump

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/cli-runtime/pkg/resource"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// kustomizationFiles are the names that kustomize looks for.
var kustomizationFiles = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// readKustomization renders a folder as `kubectl apply -k` does.
func (m *manifests) readKustomization(folder string) error {
	rendered, err := resource.NewLocalBuilder().Unstructured().FilenameParam(false, &resource.FilenameOptions{Kustomize: folder}).Flatten().Do().Infos()
	if err != nil {
		return fmt.Errorf("-k %s: %w; `kubectl kustomize` must be able to render it", folder, err)
	}
	at := state.Location{File: folder}
	for _, name := range kustomizationFiles {
		if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
			at.File = filepath.Join(folder, name)
		}
	}
	for _, info := range rendered {
		object := input.Object{JSON: check.JSON(info.Object), At: at}
		object.APIVersion, object.Kind = info.Object.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
		if err := m.add(object, true); err != nil {
			return fmt.Errorf("-k %s: %s: %w", folder, info.Name, err)
		}
	}
	return nil
}

// isKustomizationFile goes by the name, because the file need not state its kind.
func isKustomizationFile(file input.File) bool {
	return slices.Contains(kustomizationFiles, filepath.Base(file.Name))
}

func isKustomization(object input.Object) bool {
	return strings.HasPrefix(object.APIVersion, "kustomize.config.k8s.io/") || object.APIVersion == "" && object.Kind == "Kustomization"
}

func errKustomization(file string) error {
	return fmt.Errorf("%s is a kustomization, so what is applied differs from its files; judge that with `kubectl safety preflight -k %s`", file, check.Shell(filepath.Dir(file)))
}
