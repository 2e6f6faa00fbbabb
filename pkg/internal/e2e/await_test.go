package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// awaitAge waits until a time that the API has recorded is some way behind. Rules compare such times, in whole seconds.
func (w *world) awaitAge(timestamp string, age time.Duration) {
	w.t.Helper()
	at, err := time.Parse(time.RFC3339, timestamp)
	must(w.t, err)
	w.Await(fmt.Sprintf("%s to be %s ago", timestamp, age), func() bool { return time.Since(at) > age })
}

// awaitRights waits until the authorizer's cache has a binding, by asking for a right that the role gives.
func (w *world) awaitRights(role fx.Object, namespace string) {
	w.t.Helper()
	var rules []rbacv1.PolicyRule
	must(w.t, json.Unmarshal([]byte(fx.JSON(role["rules"])), &rules))
	if len(rules) == 0 {
		return
	}
	// The last is the least likely to be in another role too.
	rule := rules[len(rules)-1]
	resource, subresource, _ := strings.Cut(rule.Resources[0], "/")
	review := fx.New("authorization.k8s.io/v1", "SubjectAccessReview", "").With(
		"metadata: null, spec: {user: %s, resourceAttributes: {verb: %q, group: %q, resource: %q, subresource: %q, namespace: %q, name: %q}}",
		testcluster.Guest, rule.Verbs[0], rule.APIGroups[0], resource, subresource, namespace, strings.Join(rule.ResourceNames[:min(1, len(rule.ResourceNames))], ""))
	w.Await("role "+role.Name()+" to take effect", func() bool {
		answer, err := w.TryCreate(review)
		return err == nil && answer.Field("status", "allowed") == true
	})
}
