package state

import (
	"reflect"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The kinds that configure admission webhooks.
var (
	MutatingWebhooks   = webhookKind[admissionv1.MutatingWebhookConfiguration]("mutatingwebhookconfigurations")
	ValidatingWebhooks = webhookKind[admissionv1.ValidatingWebhookConfiguration]("validatingwebhookconfigurations")
)

func webhookKind[U any](resource string) Of[*WebhookConfiguration] {
	upstream := reflect.TypeFor[U]()
	return Define[WebhookConfiguration](Kind{Group: admissionv1.GroupName, Version: "v1", Name: upstream.Name(), Resource: resource, Upstream: upstream})
}

// WebhookConfiguration is a mutating or a validating one.
type WebhookConfiguration struct {
	Meta     `json:"metadata"`
	Webhooks []Webhook `json:"webhooks,omitempty"`
}

// Webhook leaves out its URL, which may hold a credential.
type Webhook struct {
	Name   string `json:"name,omitempty"`
	Client struct {
		Service *struct {
			Namespace string `json:"namespace,omitempty"`
			Name      string `json:"name,omitempty"`
		} `json:"service,omitempty"`
	} `json:"clientConfig,omitzero"`
	Rules         []admissionv1.RuleWithOperations `json:"rules,omitempty"`
	FailurePolicy string                           `json:"failurePolicy,omitempty"`
	Namespaces    *metav1.LabelSelector            `json:"namespaceSelector,omitempty"`
	Objects       *metav1.LabelSelector            `json:"objectSelector,omitempty"`
	// Conditions are CEL expressions, which narrow the webhook in ways that we do not evaluate.
	Conditions []struct {
		Name string `json:"name,omitempty"`
	} `json:"matchConditions,omitempty"`
}

// IsCalledFor reports that the webhook's rules and selectors take in an operation on a pod.
func (w *Webhook) IsCalledFor(operation admissionv1.OperationType, pod *Pod, namespace *Namespace) bool {
	return CoverPods(w.Rules, operation) &&
		(w.Namespaces == nil || namespace.Labels().Match(w.Namespaces)) &&
		(w.Objects == nil || pod.Labels().Match(w.Objects))
}

// CoverPods reports that a webhook's rules take in an operation on pods.
func CoverPods(rules []admissionv1.RuleWithOperations, operation admissionv1.OperationType) bool {
	return slices.ContainsFunc(rules, func(rule admissionv1.RuleWithOperations) bool {
		return hasAny(rule.Operations, operation, admissionv1.OperationAll) && hasAny(rule.APIGroups, "", "*") && hasAny(rule.Resources, "pods", "*", "*/*")
	})
}

func hasAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}
