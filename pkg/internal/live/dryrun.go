package live

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// dryRunTimeout is longer than the API server waits for a webhook.
const dryRunTimeout = 40 * time.Second

// dryRun asks whether the API server would create an object. A refusal is an answer.
func (s *Source) dryRun(ctx context.Context, answer *state.Answer, request kube.Request, parse func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	err := s.client.Do(ctx, asDryRun(request, answer.Object), parse)

	failed, replied := errors.AsType[*kube.Error](err)
	switch {
	case !replied, failed.Status == nil:
		return err
	case failed.Status.Reason == metav1.StatusReasonAlreadyExists:
		answer.Read = state.Read{Outcome: state.NameTaken}
	case failed.Code == http.StatusForbidden && strings.Contains(failed.Message, "cannot create resource"):
		// RBAC and admission both answer with 403, and only the words tell them apart.
		reason := "forbidden to create " + path.Base(request.Path) + ", which a dry run needs"
		answer.Read = state.Read{Outcome: state.Forbidden, Cause: state.CauseForbidden, Reason: reason}
	case refusedByAdmission(failed):
		answer.Read = state.Read{Outcome: state.NotAdmitted, Reason: secret.FromProse(failed.Message)}
	default:
		return err
	}
	return nil
}

// asDryRun turns a request into the creation of a JSON object that is not stored. That is the one POST which a reader may send.
func asDryRun(request kube.Request, object string) kube.Request {
	request.Method = http.MethodPost
	request.Query = url.Values{"dryRun": {metav1.DryRunAll}}
	request.ContentType = "application/json"
	request.Body = strings.NewReader(object)
	return request
}

// refusedByAdmission includes a webhook that is down, which would stop a controller's request too.
func refusedByAdmission(failed *kube.Error) bool {
	switch failed.Code {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity:
		return true
	}
	return strings.Contains(failed.Message, "webhook")
}
