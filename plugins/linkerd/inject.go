package linkerd

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var notInjected = &check.Rule{
	ID: "linkerd.not-injected", Severity: check.Warning, Title: "A pod that is annotated for injection but has no proxy",
	Explanation: "The injector's webhook has failurePolicy: Ignore by default, so a pod that is created while the injector is down starts without a proxy. A pod that is older than its namespace's annotation has no proxy either.",
	Silent: "The rule does not report pods that opt out, or pods that the injector skips: those with hostNetwork or another sidecar, those in kube-system or cert-manager, " +
		"and those in a namespace with webhooks disabled or with an invalid annotation.",
	Advice: "Get the proxy injector running, then run `kubectl safety repair`.",
	Repair: "The repair replaces one pod at a time once an injector is Ready, and checks that each replacement has a proxy. For a pod without a controller, it only gives advice.",

	Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		c := installationIn(p.View)
		if !c.installed {
			p.NotApplicable("Linkerd is not installed")
			return
		}
		for pod := range state.Pods.Each(p.View) {
			if !injectable(p.View, pod) || !asksForInjection(p.View, pod) {
				continue
			}
			f := cni.PodFinding(pod, "The pod is annotated for Linkerd injection, but has no proxy.", "pods are annotated for Linkerd injection, but have no proxy.")
			f.Fold.Subject, f.Evidence = "namespace "+pod.Namespace, []string{"The pod or its namespace has " + injectKey + ", but the pod has no " + proxy + " container."}
			recreation := cni.Recreation{Series: mesh.Name, Risk: "Mesh policy starts to apply to the pod.", Before: mustInject, Sound: mesh.Sound}
			if len(c.cni) > 0 || c.daemon != nil {
				recreation.Daemon = &daemon
			}
			if token := pod.Spec.AutomountToken; token != nil && !*token {
				f.Confidence, recreation.InDoubt = check.Suspected, true
				f.Evidence = append(f.Evidence, "The pod mounts no service account token. Current Linkerd releases inject such a pod, but older releases skip it.")
			}
			recreation.Offer(p, &f, pod)
			p.Report(f)
		}
	},
}

func asksForInjection(v *state.View, pod *state.Pod) bool {
	asked := override(v, pod, injectKey)
	return asked == "enabled" || asked == "ingress"
}

// skippedNamespaces are left out by the default selector of the injector's webhook.
var skippedNamespaces = []string{"kube-system", "cert-manager"}

func injectable(v *state.View, pod *state.Pod) bool {
	spec := &pod.Spec
	if spec.Container(proxy) != nil || spec.Container("istio-proxy") != nil || pod.Mirror() || pod.Finished() ||
		slices.Contains(skippedNamespaces, pod.Namespace) || pod.Labels().Has(componentLabel) || daemon.Is(pod) || !cni.Judged(v, pod) {
		return false
	}
	namespace := state.Namespaces.Find(v, "", pod.Namespace)
	if namespace == nil {
		return true
	}
	// Any other value makes the injector refuse every pod of the namespace.
	validAnnotation := slices.Contains([]string{"", "enabled", "ingress", "disabled"}, namespace.Annotations.Get(injectKey))
	return validAnnotation && namespace.Labels().Get("config.linkerd.io/admission-webhooks") != "disabled"
}

func mustInject(v *state.View, pod *state.Pod) error {
	if err := mesh.Serves(v, pod.Spec.NodeName); err != nil {
		return err
	}
	for _, other := range installationIn(v).cni {
		if other.Namespace == pod.Namespace && mesh.Failed(other) && misconfigured(v, other) != "" {
			return fmt.Errorf("the pod might never start with a proxy, because pod %s in the same namespace cannot start: %s", other.Name, misconfigured(v, other))
		}
	}
	return injectorWorks(v, pod)
}
