package live

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// fetchObject is the confirming GET. Without a resourceVersion it always
// reaches etcd, so even a cache that lost an event cannot answer it.
func (s *Source) fetchObject(ctx context.Context, answer *state.Answer, kind *state.Kind) error {
	if answer.Name == "" || kind.Namespaced && answer.Namespace == "" ||
		len(rest.IsValidPathSegmentName(answer.Name))+len(rest.IsValidPathSegmentName(answer.Namespace)) > 0 {
		return fmt.Errorf("%q is not a valid name", state.Key(answer.Namespace, answer.Name))
	}
	var object state.Object
	err := s.get(ctx, objectTimeout, kube.Request{Path: kube.Path(kind, answer.Namespace, answer.Name)}, func(response *http.Response) error {
		object = kind.New()
		return kube.Into(object)(response)
	})
	switch {
	case kube.Missing(err, answer.Name):
		return nil
	case err != nil:
		return err
	case object.Metadata().Name != answer.Name:
		return fmt.Errorf("the reply is not the %s that was requested", kind.Name)
	}
	s.options.Schema.Prune(object)
	state.NewSharer().Share(object)
	answer.Objects = []state.Object{object}
	return nil
}
