package execute

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func (x *executor) identify(ctx context.Context) *api.Operator {
	operator := &api.Operator{Context: x.Runner.Source.Cluster().Context, Attested: x.AttestedFlags(), Unattended: x.Unattended}
	if account, err := user.Current(); err == nil {
		host, _ := os.Hostname()
		operator.Login = account.Username + "@" + host
	}
	var review authenticationv1.SelfSubjectReview
	if x.post(ctx, "/apis/authentication.k8s.io/v1/selfsubjectreviews", check.JSON(review), kube.Into(&review)) == nil {
		operator.User = review.Status.UserInfo.Username
	}
	return operator
}

// auditTimeout keeps the trail from holding up a repair.
const auditTimeout = 3 * time.Second

func (x *executor) post(ctx context.Context, path string, body []byte, read func(*http.Response) error) error {
	ctx, cancel := context.WithTimeout(ctx, auditTimeout)
	defer cancel()
	return x.client.Do(ctx, kube.Request{Method: http.MethodPost, Path: path, ContentType: "application/json", Body: bytes.NewReader(body)}, read)
}

// EventRight lets each write leave an Event. Without it, repairs run all the same.
func EventRight() check.Right { return check.Right{Kind: state.Events.Kind, Verbs: []string{"create"}} }

// leaveEvents runs after a repair, so that no Lease is held meanwhile. It gives up on a namespace that refuses one.
func (x *executor) leaveEvents(ctx context.Context, repair plan.Repair) {
	for _, r := range x.written {
		namespace := cmp.Or(r.target.Namespace, metav1.NamespaceDefault)
		outsideScope := x.Namespace != "" && namespace != x.Namespace
		if !outsideScope && !x.withoutEvents[namespace] {
			x.withoutEvents[namespace] = x.post(ctx, kube.Path(state.Events.Kind, namespace, ""), check.JSON(x.eventOf(r, repair)), discard) != nil
		}
	}
	x.written = nil
}

func (x *executor) eventOf(r *request, repair plan.Repair) corev1.Event {
	operator, now := x.operator, metav1.NewTime(x.Runner.Source.Now().Std())
	message := fmt.Sprintf("%s by %s, for %s: %s", r.action, cmp.Or(operator.User, "an unknown user"), repair.Rule, repair.Title)
	if len(operator.Attested) > 0 {
		message += "; the user confirmed: " + strings.Join(operator.Attested, " ")
	}
	return corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: kube.Name + "-"},
		InvolvedObject: r.target.Reference(),
		Type:           corev1.EventTypeNormal, Reason: "SafetyRepair", Message: fmt.Sprintf("%.1000s", message),
		Source: corev1.EventSource{Component: kube.Name}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}
