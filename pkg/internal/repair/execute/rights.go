package execute

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// access is one right, as the API server is asked about it.
type access struct{ verb, group, resource, subresource, namespace, name string }

func (a access) String() string {
	resource := strings.TrimSuffix(a.resource+"."+a.group, ".")
	return strings.TrimSpace(fmt.Sprintf("%s %s %s", a.verb, path.Join(resource, a.subresource), state.Key(a.namespace, a.name)))
}

// checkRights drops the jobs that could be begun, but not finished. If the
// first write is the one that is forbidden, it fails by itself and changes nothing.
func (x *executor) checkRights(ctx context.Context, jobs []*plan.Job) {
	for _, j := range jobs {
		if j.Outcome != "" {
			continue
		}
		if writes := x.writesOf(j.Repair); len(writes) > 1 {
			if first, err := x.firstDenied(ctx, writes); err != nil {
				j.Stop("the repair was not started, because the permissions for its steps could not be checked: " + err.Error())
			} else if first > 0 {
				j.Stop(fmt.Sprintf("the repair was not started, because it is forbidden to %s, which a later step needs; `kubectl safety rbac --repair` prints the permissions", writes[first]))
			}
		}
	}
}

// writesOf returns the right that each write needs, in order. The Leases of the first write are taken before it, so they are left out.
func (x *executor) writesOf(repair *check.Repair) []access {
	var writes []access
	var held []state.Ref
	for _, step := range repair.Steps {
		if step.Action == check.Wait || evidence.IsFile(step.Target) {
			continue
		}
		if len(writes) == 0 {
			held = step.Locks
		}
		for _, lock := range step.Locks {
			if !slices.Contains(held, lock) {
				writes = append(writes, x.accessFor(check.Patch, lock))
			}
		}
		writes = append(writes, x.accessFor(step.Action, step.Target))
	}
	return writes
}

func (x *executor) accessFor(action check.Action, target state.Ref) access {
	a := access{verb: string(action), namespace: target.Namespace, name: target.Name}
	if kind := x.Runner.Schema.Kind(target.APIVersion, target.Kind); kind != nil {
		a.group, a.resource = kind.Group, kind.Resource
	}
	switch action {
	case check.Evict:
		a.verb, a.subresource = "create", "eviction"
	case check.Create:
		a.name = "" // RBAC does not know the name of what is created.
	}
	return a
}

// firstDenied returns an index, or -1. It asks without the name first, so that one answer serves a whole pool.
func (x *executor) firstDenied(ctx context.Context, writes []access) (int, error) {
	for i, named := range writes {
		everyName := named
		everyName.name = ""
		allowed, err := x.may(ctx, everyName)
		if err == nil && !allowed {
			allowed, err = x.may(ctx, named)
		}
		if err != nil || !allowed {
			return i, err
		}
	}
	return -1, nil
}

func (x *executor) may(ctx context.Context, a access) (bool, error) {
	if allowed, asked := x.allowed[a]; asked {
		return allowed, nil
	}
	var review authorizationv1.SelfSubjectAccessReview
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: a.verb, Group: a.group, Resource: a.resource, Subresource: a.subresource, Namespace: a.namespace, Name: a.name,
	}
	for attempt := 1; ; attempt++ {
		err := x.review(ctx, &review)
		if err == nil {
			x.allowed[a] = review.Status.Allowed
		}
		if err == nil || attempt == reviewAttempts || kube.Sleep(ctx, time.Duration(attempt)*200*time.Millisecond) != nil {
			return review.Status.Allowed, err
		}
	}
}

// reviewAttempts is more than one, because a review stores nothing.
const reviewAttempts = 3

func (x *executor) review(ctx context.Context, review *authorizationv1.SelfSubjectAccessReview) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return x.client.Do(ctx, kube.Request{
		Method: http.MethodPost, Path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", ContentType: "application/json",
		Body: bytes.NewReader(check.JSON(review)),
	}, kube.Into(review))
}
