package forecast

import (
	"io"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// metaIn lists a namespace, which takes one read however many owners there are.
func metaIn[T state.Object](v *state.View, kind state.Of[T], namespace, name string) (*state.Meta, state.Presence) {
	record, presence := kind.Within(v, namespace, name)
	if presence != state.Present {
		return nil, presence
	}
	return record.Metadata(), presence
}

func metaOfAnyKind(v *state.View, namespace string, ref *state.OwnerRef) (*state.Meta, state.Presence) {
	if ref.APIVersion == "v1" && ref.Kind == "Secret" {
		return nil, state.Unknown // The plugin promises never to read a Secret.
	}
	root := "apis/" + ref.APIVersion
	if ref.APIVersion == "v1" {
		root = "api/v1"
	}
	resources, _ := resourcesOf.Get(v, root)
	resource, served := resources[ref.Kind]
	switch {
	case !served:
		return nil, state.Unknown
	case !resource.Namespaced:
		return &state.Meta{UID: ref.UID}, state.Present // No pod can own it.
	}
	return metadataOf.Get(v, strings.Join([]string{root, "namespaces", namespace, resource.Name, ref.Name}, "/"))
}

type resource struct {
	Name       string `json:"name"`
	Namespaced bool   `json:"namespaced"`
}

// resourcesOf is the discovery of one API version, by kind.
var resourcesOf = check.DefineReading(
	check.Reading{Verb: "api-resources", What: "API resources", Path: apiPath},
	func(reply io.Reader) (map[string]resource, error) {
		var list metav1.APIResourceList
		err := json.NewDecoder(reply).Decode(&list)
		byKind := map[string]resource{}
		for _, served := range list.APIResources {
			if !strings.Contains(served.Name, "/") {
				byKind[served.Kind] = resource{served.Name, served.Namespaced}
			}
		}
		return byKind, err
	})

// metadataOf reads an object without its content, and keeps only its UID and its owners.
var metadataOf = check.DefineReading(
	check.Reading{Verb: "owners", What: "owners", Path: apiPath, Accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"},
	func(reply io.Reader) (*state.Meta, error) {
		var object struct {
			Meta state.Meta `json:"metadata"`
		}
		err := json.NewDecoder(reply).Decode(&object)
		return &state.Meta{UID: object.Meta.UID, Common: &state.Common{Owners: state.ItemsOf(object.Meta.Owners()...)}}, err
	})

func apiPath(name string) string { return "/" + name }
