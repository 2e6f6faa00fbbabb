package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// removalFlags say what a change deletes, where the marks in the cluster do not.
type removalFlags struct {
	partial, prune, force bool
	deleted, uninstalled  []string
}

func (f *removalFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.partial, "partial", false, "Treat the manifests as only a part of their release, so that objects missing from them do not count as deleted")
	flags.BoolVar(&f.prune, "prune", false, "Treat objects that were removed since --base or --base-ref as deleted, even if no deploy tool manages them")
	flags.BoolVar(&f.force, "force", false, "Check the manifests as `kubectl replace --force` would apply them")
	flags.StringArrayVar(&f.deleted, "delete", nil, "Check what deleting TYPE/NAME, or the objects in a file, would do. You can repeat this flag")
	flags.StringArrayVar(&f.uninstalled, "uninstall", nil, "Check what `helm uninstall` would do. Give a file with the output of `helm get manifest`, or - for stdin. You can repeat this flag")
}

func (f *removalFlags) removes() bool { return len(f.deleted)+len(f.uninstalled) > 0 }

func (f *removalFlags) validate(hasManifests, hasBase bool) error {
	switch {
	case slices.Contains(slices.Concat(f.deleted, f.uninstalled), ""):
		return errors.New("--delete or --uninstall is empty; give it a value, or remove it")
	case (f.partial || f.force) && !hasManifests:
		return errors.New("--partial and --force apply only to manifests; add -f FILE")
	case f.prune && !hasBase:
		return errors.New("--prune needs the earlier manifests; add --base PATH or --base-ref REF")
	}
	return nil
}

// isObjectName tells TYPE/NAME from a file.
func isObjectName(value string) bool {
	_, err := os.Stat(value)
	kind, name, _ := strings.Cut(value, "/")
	isFileName := slices.ContainsFunc([]string{".yaml", ".yml", ".json"}, func(extension string) bool { return strings.HasSuffix(name, extension) })
	return err != nil && kind != "" && name != "" && !strings.Contains(name, "/") && !isFileName
}

// addRemovals completes the target's change. It needs the source, which knows what a TYPE means.
func (a *app) addRemovals(ctx context.Context, f *removalFlags, t *target) error {
	change := t.Settings.Change
	if change == nil {
		return nil
	}
	change.Partial, change.Prune, change.Force = f.partial, f.prune, f.force
	change.Namespace = a.explicitNamespace()
	read := func(paths []string) (*check.Manifests, error) {
		return interruptible(ctx, func() (*check.Manifests, error) {
			manifests, _, err := dump.ReadManifests(dump.ManifestOptions{
				Paths: paths, Stdin: a.In, Schema: t.Schema, Namespace: t.defaultNamespace, NamespaceChosen: a.explicitNamespace() != "",
			})
			return manifests, err
		})
	}
	var err error
	if change.Uninstalled, err = read(f.uninstalled); err != nil {
		return fmt.Errorf("--uninstall: %w", err)
	}
	inFiles, err := read(slices.DeleteFunc(slices.Clone(f.deleted), isObjectName))
	if err != nil {
		return fmt.Errorf("--delete: %w", err)
	}
	if failures := slices.Concat(inFiles.Failures, change.Uninstalled.Failures); len(failures) > 0 {
		return fmt.Errorf("%s could not be rendered: %s", failures[0].Unit, failures[0].Reason)
	}
	deleted := inFiles.All
	for _, value := range f.deleted {
		if isObjectName(value) {
			object, err := findObject(ctx, t, value)
			if err != nil {
				return fmt.Errorf("--delete %s: %w", value, err)
			}
			deleted = append(deleted, object)
		}
	}
	change.Deleted = check.NewManifests(inFiles.State, deleted)
	return nil
}

// findObject refuses a mistyped name, which would delete nothing and so pass.
func findObject(ctx context.Context, t *target, value string) (*check.Manifest, error) {
	if t.Settings.Offline() {
		return nil, errors.New("an object name can only be looked up in a cluster; remove --offline, or name a file")
	}
	resource, name, _ := strings.Cut(value, "/")
	kind, err := kindNamed(t, strings.ToLower(resource))
	if err != nil {
		return nil, fmt.Errorf("there is no such file, and %s is not a known resource type; see `kubectl api-resources`: %w", resource, err)
	}
	ref := state.Ref{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: t.defaultNamespace, Name: name}
	header, presence := (*state.Header)(nil), state.Unknown
	if _, err := source.Resolve(ctx, t.Source, t.NewState(), func(v *state.View) { header, presence = v.Header(ref) }); err != nil {
		return nil, err
	}
	if presence == state.Absent {
		return nil, fmt.Errorf("there is no %s %s in namespace %s; check the name and -n", kind.Kind, name, ref.Namespace)
	}
	// One that may not be read, such as a Secret, can still own a PVC.
	object := &check.Manifest{Header: state.Header{APIVersion: ref.APIVersion, Kind: ref.Kind}}
	object.Namespace, object.Name = ref.Namespace, name
	object.Unshare().Source = &state.Location{}
	if header != nil {
		object.Namespace = header.Namespace
	}
	return object, nil
}

// shortNames stand in for the API server's where there are only files.
var shortNames = map[string]string{
	"pvc": "persistentvolumeclaims", "pv": "persistentvolumes", "ns": "namespaces", "po": "pods", "cm": "configmaps",
	"sts": "statefulsets", "deploy": "deployments", "ds": "daemonsets", "crd": "customresourcedefinitions",
	"hr": "helmreleases", "ks": "kustomizations", "app": "applications", "appset": "applicationsets",
}

// kindNamed reads a type as kubectl does.
func kindNamed(t *target, resource string) (schema.GroupVersionKind, error) {
	if t.config != nil {
		client, err := discovery.NewDiscoveryClientForConfig(t.config)
		if err != nil {
			return schema.GroupVersionKind{}, err
		}
		cached := memory.NewMemCacheClient(client)
		mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(cached), cached, nil)
		return mapper.KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, known := range append(slices.Clone(t.types), state.Type{APIVersion: "v1", Kind: state.Namespaces.Name}) {
		mapper.Add(schema.FromAPIVersionAndKind(known.APIVersion, known.Kind), meta.RESTScopeNamespace)
	}
	return mapper.KindFor(schema.ParseGroupResource(cmp.Or(shortNames[resource], resource)).WithVersion(""))
}
