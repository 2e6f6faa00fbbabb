package live

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// fetchReading makes a read that a plugin has defined.
func (s *Source) fetchReading(ctx context.Context, answer *state.Answer, reading *check.Reading) error {
	// A name may hold slashes, and comes from the cluster, so it must not climb out of its path.
	parts := strings.Split(answer.Name, "/")
	for i, part := range parts {
		if part == "" || part == "." || part == ".." {
			return fmt.Errorf("%q is not a valid name", answer.Name)
		}
		parts[i] = url.PathEscape(part)
	}
	request := kube.Request{Path: reading.Path(strings.Join(parts, "/")), Accept: reading.Accept}
	parse := func(response *http.Response) (err error) {
		answer.Data, err = reading.Parse(http.MaxBytesReader(nil, response.Body, maxPageBytes))
		return err
	}
	if answer.Object != "" {
		return s.dryRun(ctx, answer, request, parse)
	}
	var err error
	if page, ofKubelet := kube.KubeletPageAt(request.Path); ofKubelet {
		err = s.getKubelet(ctx, objectTimeout, page, request.Accept, parse)
	} else {
		err = s.get(ctx, objectTimeout, request, parse)
	}
	if kube.Missing(err, path.Base(answer.Name)) {
		answer.Outcome = state.NotServed
		return nil
	}
	return err
}
