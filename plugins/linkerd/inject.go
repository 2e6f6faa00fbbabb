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
	ID: "linkerd.not-injected", Severity: check.Warning, Title: "A pod that asks for the mesh and has no proxy",
	Explanation: "The injector's webhook fails open, so a pod made while it was down starts without a proxy. So does one that is older than its namespace's annotation.",
	Silent: "Pods that opt out, and pods that the injector refuses: hostNetwork, another sidecar, kube-system, cert-manager, " +
		"or a namespace with webhooks disabled or an invalid annotation.",
	Advice: "Get the proxy injector running, then run `kubectl safety repair`.",
	Repair: "Replaces the pod once an injector is Ready, one at a time, and checks that each replacement has a proxy. Bare pods get advice.",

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
			f := cni.PodFinding(pod, "The pod asks for the mesh, and has no proxy.", "pods ask for the mesh, and have no proxy.")
			f.Fold.Subject, f.Evidence = "namespace "+pod.Namespace, []string{"It or its namespace has " + injectKey + ", and it has no " + proxy + " container."}
			recreation := cni.Recreation{Series: mesh.Name, Risk: "mesh policy begins to apply to it", Before: mustInject, Sound: mesh.Sound}
			if len(c.cni) > 0 || c.daemon != nil {
				recreation.Daemon = &daemon
			}
			if token := pod.Spec.AutomountToken; token != nil && !*token {
				f.Confidence, recreation.InDoubt = check.Suspected, true
				f.Evidence = append(f.Evidence, "It mounts no service account token. Current releases inject such a pod; older ones skip it.")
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
			return fmt.Errorf("with its proxy it might never start, as %s cannot: %s", other.Name, misconfigured(v, other))
		}
	}
	return injectorWorks(v, pod)
}
