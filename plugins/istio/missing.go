package istio

import (
	"cmp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// This file finds the pods that ask for a sidecar and have none.

const injectionLabel = "istio-injection"

// neverInjected are the namespaces that the injector passes over (istio/istio, pkg/kube/inject).
var neverInjected = []string{"kube-system", "kube-public", "kube-node-lease", "local-path-storage"}

// injection is what the pods alone show of sidecar injection.
type injection struct {
	// revisions are those of the istiods, sorted.
	revisions []string
	// oldest is, for each namespace whose label has given a pod its sidecar, the first such pod.
	oldest map[string]*state.Pod
	// controllers holds the UIDs of those that have a pod with a sidecar.
	controllers map[string]bool
	// sidecars reports any pod with a proxy that is not a gateway or ztunnel.
	sidecars bool
}

var injectionIn = state.Derive(func(v *state.View) injection {
	in := injection{oldest: map[string]*state.Pod{}, controllers: map[string]bool{}}
	for pod := range state.Pods.Each(v) {
		if isIstiod(pod) && !pod.Finished() {
			in.revisions = append(in.revisions, cmp.Or(pod.Labels().Get(revisionLabel), "default"))
		}
		if pod.Spec.Container(mesh.Proxy) != nil {
			in.addProxy(pod)
		}
	}
	slices.Sort(in.revisions)
	in.revisions = slices.Compact(in.revisions)
	return in
})

func (in *injection) addProxy(pod *state.Pod) {
	isGateway := len(pod.Spec.Containers) == 1 && pod.Spec.Containers[0].Name == mesh.Proxy
	if isGateway || !pod.Annotations.Has(sidecarKey) {
		return
	}
	in.sidecars = true
	if owner := pod.Controller(); owner != nil {
		in.controllers[owner.UID.String()] = true
	}
	if known := in.oldest[pod.Namespace]; choiceOf(pod) == "" && (known == nil || pod.Created < known.Created) {
		in.oldest[pod.Namespace] = pod
	}
}

// choiceOf is the pod's own word on injection, or "".
func choiceOf(pod *state.Pod) string {
	return cmp.Or(pod.Labels().Get(injectKey), pod.Annotations.Get(injectKey))
}

// couldBeInjected reports a running pod without a proxy that the injector would not refuse.
func couldBeInjected(pod *state.Pod) bool {
	isPassedOver := pod.Spec.HostNetwork || pod.Mirror() || slices.Contains(neverInjected, pod.Namespace)
	if isPassedOver || !pod.Running() || pod.Terminating() {
		return false
	}
	if pod.Spec.Container(mesh.Proxy) != nil || pod.Annotations.Has(sidecarKey) || pod.Annotations.Has(redirectionKey) {
		return false
	}
	// Releases differ in which other words they take for a yes.
	choice := strings.ToLower(choiceOf(pod))
	optsOut := choice != "" && choice != "true"
	return !optsOut && !isIstiod(pod) && !daemon.Is(pod)
}

// isPlainJob reports a Job's pod that does not ask for a sidecar itself. Many installations keep sidecars out of Jobs, with neverInjectSelector.
func isPlainJob(pod *state.Pod) bool {
	return pod.ControlledBy("Job") && pod.Labels().Get(injectKey) != "true"
}

// leftOut is a pod that asks for a sidecar, and has none.
type leftOut struct {
	pod       *state.Pod
	namespace *state.Namespace
	// label is the one that asks, as "key=value".
	label string
	// injector is the configuration whose webhook would inject a new pod, or nil.
	injector *state.WebhookConfiguration
	webhook  *state.Webhook
}

var podsLeftOut = state.Derive(func(v *state.View) []leftOut {
	in := injectionIn(v)
	if len(in.revisions) == 0 && !in.sidecars {
		return nil
	}
	var found []leftOut
	for pod := range state.Pods.Each(v) {
		if !couldBeInjected(pod) || isPlainJob(pod) {
			continue
		}
		namespace := state.Namespaces.Find(v, "", pod.Namespace)
		if namespace == nil {
			state.Namespaces.Whole(v) // It notes the gap.
			continue
		}
		if label := askingLabel(pod, namespace); label != "" && state.MutatingWebhooks.Whole(v) {
			one := leftOut{pod: pod, namespace: namespace, label: label}
			one.findInjector(v)
			found = append(found, one)
		}
	}
	return found
})

// askingLabel returns the label that asks for a sidecar, or "".
func askingLabel(pod *state.Pod, namespace *state.Namespace) string {
	switch labels := namespace.Labels(); {
	case labels.Get(injectionLabel) == "enabled":
		return injectionLabel + "=enabled"
	case labels.Has(injectionLabel):
		return ""
	case labels.Has(revisionLabel) && !labels.Has("istio.io/dataplane-mode"): // In ambient mode, it chooses the waypoints' revision.
		return revisionLabel + "=" + labels.Get(revisionLabel)
	case pod.Labels().Get(injectKey) == "true":
		return injectKey + "=true"
	}
	return ""
}

func isInjector(webhook state.Webhook) bool {
	return strings.HasSuffix(webhook.Name, "sidecar-injector.istio.io")
}

// injectors returns the configurations that have one of Istio's injectors.
var injectors = state.Derive(func(v *state.View) []*state.WebhookConfiguration {
	return state.MutatingWebhooks.Where(v, func(c *state.WebhookConfiguration) bool { return slices.ContainsFunc(c.Webhooks, isInjector) })
})

func (l *leftOut) findInjector(v *state.View) {
	for _, configuration := range injectors(v) {
		for i := range configuration.Webhooks {
			if webhook := &configuration.Webhooks[i]; isInjector(*webhook) && webhook.IsCalledFor(admissionv1.Create, l.pod, l.namespace) {
				l.injector, l.webhook = configuration, webhook
				return
			}
		}
	}
}
