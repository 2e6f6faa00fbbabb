package eviction

import (
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// service is one that selects pods.
type service struct {
	Name     string
	Selector map[string]string
}

func (s service) selects(labels state.Tags) bool {
	return labels.Match(&metav1.LabelSelector{MatchLabels: s.Selector})
}

var servicesIn = defineReading("services", "services", inCoreNamespace, func(list *corev1.ServiceList) []service {
	var services []service
	for _, item := range list.Items {
		if len(item.Spec.Selector) > 0 {
			services = append(services, service{item.Name, item.Spec.Selector})
		}
	}
	return services
})

// servicesOf returns the Services that select the pod.
func (c *checker) servicesOf() []service {
	services, _ := read(c, servicesIn, nameOf(c.Pod.Namespace, "services"))
	return slices.DeleteFunc(services, func(s service) bool { return !s.selects(c.Pod.Labels()) })
}

// caller is a webhook or an APIService, through which the API server depends on a Service.
type caller struct {
	// Name is for people, and Service is namespace/name.
	Name, Service string
	FailsOpen     bool
	// JudgesNewPods is set for a webhook. Its selectors say which pods.
	JudgesNewPods       bool
	Namespaces, Objects *metav1.LabelSelector
}

const (
	validatingWebhooks = "validatingwebhookconfigurations"
	mutatingWebhooks   = "mutatingwebhookconfigurations"
)

// webhooksOf reads mutating webhooks as validating ones, because they have those fields too.
var webhooksOf = defineReading("webhooks", "webhook configurations",
	func(resource string) string { return "/apis/admissionregistration.k8s.io/v1/" + resource },
	func(list *admissionv1.ValidatingWebhookConfigurationList) []caller {
		var callers []caller
		for _, configuration := range list.Items {
			for _, hook := range configuration.Webhooks {
				callers = append(callers, caller{
					Name: "webhook " + hook.Name, Service: serviceOf(hook.ClientConfig),
					FailsOpen:     ptr.Deref(hook.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore,
					JudgesNewPods: state.CoverPods(hook.Rules, admissionv1.Create),
					Namespaces:    hook.NamespaceSelector, Objects: hook.ObjectSelector,
				})
			}
		}
		return callers
	})

func serviceOf(config admissionv1.WebhookClientConfig) string {
	if config.Service != nil {
		return state.Key(config.Service.Namespace, config.Service.Name)
	}
	address, err := url.Parse(ptr.Deref(config.URL, ""))
	if err != nil {
		return ""
	}
	if parts := strings.Split(address.Hostname(), "."); len(parts) > 2 && parts[2] == "svc" {
		return state.Key(parts[1], parts[0])
	}
	return ""
}

type apiServiceList struct {
	Items []struct {
		state.Meta `json:"metadata"`
		Spec       struct {
			Service *admissionv1.ServiceReference `json:"service"`
		} `json:"spec"`
	} `json:"items"`
}

var apiServices = defineReading("api-services", "apiservices",
	func(string) string { return "/apis/apiregistration.k8s.io/v1/apiservices" },
	func(list *apiServiceList) []caller {
		var callers []caller
		for _, item := range list.Items {
			if target := item.Spec.Service; target != nil {
				callers = append(callers, caller{Name: "APIService " + item.Name, Service: state.Key(target.Namespace, target.Name)})
			}
		}
		return callers
	})

// checkBackends foresees that the API server loses the last pod behind a webhook or an APIService.
// No dry run shows that, because the pod still answers it.
func (c *checker) checkBackends() {
	if !c.Pod.Ready() {
		return
	}
	pods, _ := state.Pods.Select(c.v, state.Scope{Namespace: c.Pod.Namespace})
	for _, s := range c.servicesOf() {
		isAnother := func(pod *state.Pod) bool {
			return pod.UID != c.Pod.UID && pod.Ready() && !pod.Terminating() && s.selects(pod.Labels())
		}
		if slices.ContainsFunc(pods, isAnother) {
			continue
		}
		validating, _ := read(c, webhooksOf, validatingWebhooks)
		mutating, _ := read(c, webhooksOf, mutatingWebhooks)
		aggregated, _ := read(c, apiServices, "all")
		for _, one := range slices.Concat(validating, mutating, aggregated) {
			if one.Service == state.Key(c.Pod.Namespace, s.Name) {
				c.loseBackend(one)
			}
		}
	}
}

func (c *checker) loseBackend(one caller) {
	switch {
	case one.FailsOpen:
		c.foresee(api.LastBackend, one.Name, "pod %s is the last backend of %s, which requests would bypass until the pod is back", c.Pod.Key(), one.Name)
	case c.Pod.Controller() != nil && c.wouldJudgeReplacement(one):
		c.foresee(api.NotRecreated, one.Name, "pod %s is the last backend of %s, and the pod's replacement could not be created without it", c.Pod.Key(), one.Name)
	default:
		c.foresee(api.LastBackend, one.Name, "pod %s is the last backend of %s, whose requests would fail until the pod is back", c.Pod.Key(), one.Name)
	}
}

func (c *checker) wouldJudgeReplacement(hook caller) bool {
	if !hook.JudgesNewPods {
		return false
	}
	namespace, presence := state.Namespaces.Get(c.v, "", c.Pod.Namespace)
	inScope := presence != state.Present || hook.Namespaces == nil || namespace.Labels().Match(hook.Namespaces)
	return inScope && (hook.Objects == nil || c.Pod.Labels().Match(hook.Objects))
}
