package live

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"

// fetchHeader asks for an object of any kind without its content.
func (s *Source) fetchHeader(ctx context.Context, answer *state.Answer, discovered *discoveries) error {
	kind, err := s.kindOf(ctx, answer.Type, discovered)
	if err != nil || kind == nil {
		return err
	}
	namespace := answer.Namespace
	if !kind.Namespaced {
		namespace = ""
	}
	if answer.Name == "" || kind.Namespaced && namespace == "" || len(rest.IsValidPathSegmentName(answer.Name))+len(rest.IsValidPathSegmentName(namespace)) > 0 {
		return nil // No object has such a name.
	}
	var reply json.RawMessage
	err = s.get(ctx, objectTimeout, kube.Request{Path: kube.Path(kind, namespace, answer.Name), Accept: onlyMetadata}, kube.Into(&reply))
	if kube.Missing(err, answer.Name) {
		return nil
	} else if err != nil {
		return err
	}
	if answer.Header, err = s.options.Schema.HeaderOf(answer.Type, reply); err == nil {
		answer.Header.Resource = kind.Resource
	}
	return err
}

// discoveries holds, by API version, a function that lists its resources once for a batch of reads.
type discoveries struct{ sync.Map }

// kindOf finds a type at a version that the cluster serves, or returns nil if there is none.
func (s *Source) kindOf(ctx context.Context, wanted state.Type, discovered *discoveries) (*state.Kind, error) {
	if kind := s.options.Schema.Kind(wanted.APIVersion, wanted.Kind); kind != nil && !kind.Custom() {
		return kind, nil
	}
	group, versions := wanted.Group(), []string{"v1"}
	if group != "" {
		var known bool
		if len(rest.IsValidPathSegmentName(group)) > 0 {
			return nil, nil
		} else if versions, known = s.versionsOf(ctx, group); !known {
			return nil, fmt.Errorf("the API server does not say whether it serves %s", group)
		}
	}
	for _, version := range versions {
		kind := &state.Kind{Group: group, Version: version, Name: wanted.Kind}
		resources, err := s.resourcesOf(ctx, kind, discovered)
		if err != nil {
			return nil, err
		}
		isIt := func(resource metav1.APIResource) bool {
			return resource.Kind == wanted.Kind && !strings.Contains(resource.Name, "/")
		}
		if i := slices.IndexFunc(resources, isIt); i >= 0 {
			kind.Resource, kind.Namespaced = resources[i].Name, resources[i].Namespaced
			return kind, nil
		}
	}
	return nil, nil
}

func (s *Source) resourcesOf(ctx context.Context, kind *state.Kind, discovered *discoveries) ([]metav1.APIResource, error) {
	path := "/apis/" + kind.APIVersion()
	if kind.Group == "" {
		path = "/api/v1"
	}
	stored, _ := discovered.LoadOrStore(path, sync.OnceValues(func() ([]metav1.APIResource, error) {
		var list metav1.APIResourceList
		err := s.get(ctx, connectTimeout, kube.Request{Path: path}, kube.Into(&list))
		return list.APIResources, err
	}))
	once, _ := stored.(func() ([]metav1.APIResource, error))
	return once()
}
