package execute

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/sync/errgroup"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube/login"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// writeTimeout allows for the 10 s that the server spends on a refused eviction.
	writeTimeout = 20 * time.Second
	writers      = 8
)

// request is one write, for one job or for several that patch the same object.
type request struct {
	action check.Action
	target state.Ref
	write  check.Write
	// replaces is what each job's part overwrites, by finding.
	replaces map[string]json.RawMessage
	jobs     []*plan.Job

	result api.WriteResult
	err    error
}

func join(requests []*request, j *plan.Job, write *check.Write) []*request {
	step := j.Step()
	i := slices.IndexFunc(requests, func(r *request) bool {
		return r.action == check.Patch && step.Action == check.Patch && r.target == step.Target && r.write.Version == write.Version
	})
	if i < 0 {
		i, requests = len(requests), append(requests, &request{action: step.Action, target: step.Target, write: *write, replaces: map[string]json.RawMessage{}})
	} else {
		requests[i].write.Patch = slices.Concat(requests[i].write.Patch, write.Patch)
	}
	requests[i].jobs = append(requests[i].jobs, j)
	if write.Replaces != nil {
		requests[i].replaces[j.Finding.ID] = write.Replaces
	}
	return requests
}

// send journals requests, sends each once, and journals the replies.
func (x *executor) send(ctx context.Context, requests []*request, h *hold) error {
	if len(requests) == 0 {
		return nil
	}
	if err := x.journalIntend(requests); err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(writers)
	for _, r := range requests {
		group.Go(func() error {
			r.result = api.Rejected
			if r.err = errors.Join(context.Cause(ctx), h.usable()); r.err != nil {
				return r.err
			}
			x.sendOne(ctx, r, h)
			return nil
		})
	}
	err := group.Wait()
	for _, r := range requests {
		for _, j := range r.jobs {
			if r.result.MayHaveApplied() && !x.dryRun && !announces(j.Step()) {
				j.Wrote = true
			}
		}
		if r.result == api.Applied && !x.dryRun && !evidence.IsFile(r.target) {
			x.written = append(x.written, r)
		}
		if h != nil && r.result == api.Uncertain {
			h.inDoubt = true
		}
	}
	return errors.Join(err, x.journalResult(requests))
}

func (x *executor) sendOne(ctx context.Context, r *request, h *hold) {
	if evidence.IsFile(r.target) {
		r.result, r.err = x.sendFile(r)
		return
	}
	call, err := x.build(r)
	if err != nil {
		r.err = err
		return
	}
	limit := writeTimeout
	if h != nil {
		limit = lockedWriteTimeout
	}
	call.Query = url.Values{"timeout": {limit.String()}}
	if r.action == check.Patch || r.action == check.Create {
		call.Query.Set("fieldManager", kube.Name)
	}
	if x.dryRun {
		call.Query.Set("dryRun", metav1.DryRunAll)
	}
	// A write that has begun is seen through, so that the journal can say how it ended.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
	defer cancel()
	r.err = x.client.Do(ctx, call, discard)
	r.result = resultOf(r.err)
}

func discard(response *http.Response) error {
	_, _ = io.Copy(io.Discard, response.Body) // The status has already said that it worked.
	return nil
}

func resultOf(err error) api.WriteResult {
	failed, replied := errors.AsType[*kube.Error](err)
	switch {
	case err == nil:
		return api.Applied
	case login.Failed(err):
		return api.Rejected // It was never sent.
	case !replied:
		return api.Uncertain
	case failed.Status != nil && failed.Status.Details != nil && slices.ContainsFunc(failed.Status.Details.Causes,
		func(cause metav1.StatusCause) bool { return cause.Type == policyv1.DisruptionBudgetCause }):
		return api.OverBudget
	case strings.Contains(failed.Message, "more than one PodDisruptionBudget"):
		return api.Rejected
	case failed.Code >= 500:
		return api.Uncertain
	}
	// A failed test in a JSON patch is a 422 that only a fresh read can explain.
	if slices.Contains([]int{http.StatusConflict, http.StatusUnprocessableEntity, http.StatusNotFound, http.StatusTooManyRequests}, failed.Code) {
		return api.Conflicted
	}
	return api.Rejected
}

// build adds the preconditions that every write carries.
func (x *executor) build(r *request) (kube.Request, error) {
	kind := x.Runner.Schema.Kind(r.target.APIVersion, r.target.Kind)
	if err := r.admissible(kind); err != nil {
		return kube.Request{}, fmt.Errorf("a safety check forbids this request: %w", err)
	}
	call := kube.Request{Method: http.MethodPost, Path: kube.Path(kind, r.target.Namespace, r.target.Name), ContentType: "application/json"}
	var body []byte
	switch r.action {
	case check.Patch:
		if len(r.write.Annotations) > 0 {
			// A JSON patch would have to know whether the object has any annotations, and records keep only a few.
			merge := metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: types.UID(r.target.UID), Annotations: r.write.Annotations}}
			call.Method, call.ContentType, body = http.MethodPatch, string(types.MergePatchType), check.JSON(merge)
			break
		}
		tests := []check.PatchOp{{Op: "test", Path: "/metadata/uid", Value: check.JSON(r.target.UID)}}
		if !r.write.Version.IsZero() {
			tests = append(tests, check.PatchOp{Op: "test", Path: "/metadata/resourceVersion", Value: check.JSON(r.write.Version.String())})
		}
		if r.write.Subresource != "" {
			call.Path += "/" + r.write.Subresource
		}
		call.Method, call.ContentType, body = http.MethodPatch, string(types.JSONPatchType), check.JSON(slices.Concat(tests, r.write.Patch))
	case check.Delete:
		call.Method, body = http.MethodDelete, check.JSON(x.deleteOptions(r))
	case check.Evict:
		call.Path += "/eviction"
		body = check.JSON(policyv1.Eviction{
			TypeMeta:   metav1.TypeMeta{APIVersion: "policy/v1", Kind: "Eviction"},
			ObjectMeta: metav1.ObjectMeta{Namespace: r.target.Namespace, Name: r.target.Name}, DeleteOptions: x.deleteOptions(r),
		})
	default:
		call.Path, body = kube.Path(kind, r.target.Namespace, ""), r.write.Object
	}
	call.Body = bytes.NewReader(body)
	return call, nil
}

func (x *executor) deleteOptions(r *request) *metav1.DeleteOptions {
	options := &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(types.UID(r.target.UID))}}
	if !r.write.Version.IsZero() {
		options.Preconditions.ResourceVersion = new(r.write.Version.String())
	}
	if state.Pods.Is(r.target) {
		// A grace period of 0, even the pod's own, would be a force delete.
		options.GracePeriodSeconds = new(max(r.write.GraceSeconds, minGraceSeconds))
	}
	// A DELETE with a body ignores its query.
	if x.dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	return options
}

const minGraceSeconds = 1

// admissible is the list of what no rule may do, whatever it proposes.
func (r *request) admissible(kind *state.Kind) error {
	switch {
	case kind == nil:
		return fmt.Errorf("the kind of %s is not known", r.target)
	case r.action != check.Create && r.target.UID == "":
		return fmt.Errorf("it would write to %s without a UID precondition", r.target)
	case r.action == check.Delete && slices.Contains([]*state.Kind{state.Volumes.Kind, state.Claims.Kind, state.Nodes.Kind, state.Namespaces.Kind}, kind):
		return fmt.Errorf("it would delete %s", r.target)
	case r.write.Subresource == "status":
		return errors.New("it would edit a status")
	}
	for _, op := range r.write.Patch {
		switch {
		case op.Op == "test":
		case strings.Count(op.Path, "/") < 2, strings.HasPrefix(op.Path, "/status"), strings.HasPrefix(op.Path, "/metadata/finalizers"):
			return fmt.Errorf("it would edit %q", op.Path)
		case op.Path == "/spec/persistentVolumeReclaimPolicy" && string(op.Value) != `"Retain"`:
			return errors.New("it would set a reclaim policy other than Retain")
		}
	}
	return nil
}
