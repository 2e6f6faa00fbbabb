package istio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var injectionInputs = check.Inputs{
	Lists: []*state.Kind{state.Pods.Kind}, OnDemand: []*state.Kind{state.Namespaces.Kind, state.MutatingWebhooks.Kind},
	ConfigMaps: []string{injectorConfigName}, Readings: []*check.Reading{injectorPolicy.Reading},
}

// withoutSidecars also says that a rule does not apply, where Istio is not installed.
func withoutSidecars(p *check.Pass) []leftOut {
	if in := injectionIn(p.View); len(in.revisions) == 0 && !in.sidecars && state.Pods.Whole(p.View) {
		p.NotApplicable("Istio is not installed")
	}
	return podsLeftOut(p.View)
}

var noInjector = &check.Rule{
	ID: "istio.no-injector", Severity: check.Warning, Title: "A sidecar injection label that no injector matches",
	Explanation: "The label istio-injection=enabled selects only the default revision, and istio.io/rev selects only a revision or tag that exists. If the label selects no injector, pods start outside the mesh without an error.",
	Silent:      "The rule does not report pods that opt out, hostNetwork pods, Jobs, ambient namespaces, or labels that are left after Istio was removed.",
	Advice:      "Label the namespace with a revision that is installed, and then restart its workloads.",

	NotInGate: true, Inputs: injectionInputs,
	Check: func(p *check.Pass) {
		byNamespace := map[string][]leftOut{}
		for _, l := range withoutSidecars(p) {
			if l.injector == nil {
				byNamespace[l.pod.Namespace] = append(byNamespace[l.pod.Namespace], l)
			}
		}
		for _, pods := range byNamespace {
			if len(injectors(p.View)) > 0 || len(injectionIn(p.View).revisions) > 0 {
				p.Report(noInjectorFinding(p, pods))
			}
		}
	},
}

func noInjectorFinding(p *check.Pass, pods []leftOut) check.Finding {
	first := pods[0]
	name := first.namespace.Name
	f := check.Finding{Subject: name, Objects: []state.Ref{state.Namespaces.Ref(first.namespace)}, Fingerprint: first.namespace.UID.String()}
	var names []string
	for _, l := range pods {
		names = append(names, l.pod.Name)
		f.Objects = append(f.Objects, state.Pods.Ref(l.pod))
	}
	const shown = 3
	f.Summary = fmt.Sprintf("Pods of this namespace get no sidecar, because no Istio injector matches the label %s: %s.", first.label, text.Some(names, shown))

	var revisions []string
	for _, configuration := range injectors(p.View) {
		revisions = append(revisions, cmp.Or(configuration.Labels().Get("istio.io/tag"), configuration.Labels().Get(revisionLabel), "default"))
	}
	revisions = slices.Compact(slices.Sorted(slices.Values(revisions)))
	if len(revisions) == 0 {
		f.Evidence = []string{"The istiod pod runs, but no MutatingWebhookConfiguration has its sidecar injector."}
		f.Advice = []check.Advice{check.Say("Install istiod's chart again, which creates the injector's webhook. Then restart the namespace's workloads.")}
		return f
	}
	f.Evidence = []string{"Injectors exist for these revisions and tags: " + strings.Join(revisions, ", ") + "."}
	revision := revisions[len(revisions)-1]
	f.Advice = []check.Advice{
		check.Say("Restarting the pods is not enough. First label the namespace with a revision that exists, and remove " + injectionLabel + ", which takes precedence over the revision label:"),
		p.Kubectl("label", "namespace", name, injectionLabel+"-", revisionLabel+"="+revision, "--overwrite"),
	}
	if !slices.Contains(revisions, "default") {
		f.Advice = append(f.Advice, check.Say("Or make "+injectionLabel+"=enabled work, with `istioctl tag set default --revision "+revision+"`."))
	}
	f.Advice = append(f.Advice, check.Say("Then restart the namespace's workloads. Mesh policy starts to apply to their new pods."))
	return f
}

var notInjected = &check.Rule{
	ID: "istio.not-injected", Severity: check.Warning, Title: "A pod that matches an injector but has no sidecar",
	Explanation: "The injector sees only new pods. A pod runs outside the mesh if it is older than the injector or than its namespace's label, or if it was created while a webhook with failurePolicy: Ignore was down.",
	Silent:      "The rule does not report pods that opt out, hostNetwork pods, Jobs, webhooks with matchConditions, or pods that the injector skips because of neverInjectSelector or policy: disabled.",
	Advice:      "Check that istiod is Ready, and then restart the pod's workload, for example with `kubectl rollout restart`. Mesh policy starts to apply to the new pods.",

	NotInGate: true, Inputs: injectionInputs,
	Check: func(p *check.Pass) {
		for _, l := range withoutSidecars(p) {
			if l.injector == nil || len(l.webhook.Conditions) > 0 {
				continue
			}
			why, confidence := l.whyMissed(injectionIn(p.View))
			if why == "" || l.isDeclined(p.View) {
				continue
			}
			f := cni.PodFinding(l.pod, "The pod has no Istio sidecar, "+why+".", "pods have no Istio sidecar, although an injector matches them.")
			f.Fold.Subject, f.Confidence = "namespace "+l.pod.Namespace, confidence
			f.Evidence = []string{fmt.Sprintf("The label %s asks for a sidecar, and webhook %s of %s matches the pod.", l.label, l.webhook.Name, l.injector.Name)}
			p.Report(f)
		}
	},
}

// whyMissed returns "" for a pod that the injector must have seen, and so has declined on purpose.
func (l *leftOut) whyMissed(in injection) (string, check.Confidence) {
	oldest, owner := in.oldest[l.pod.Namespace], l.pod.Controller()
	switch {
	case owner != nil && in.controllers[owner.UID.String()]:
		return "although other pods of its " + owner.Kind + " have one", check.Confirmed
	case l.pod.Created < l.injector.Created && (oldest == nil || l.pod.Created < oldest.Created):
		return "because it is older than the injector", check.Confirmed
	case oldest == nil, l.pod.Created < oldest.Created:
		return "likely because it is older than the label " + l.label, check.Suspected
	case l.webhook.FailurePolicy == "Ignore":
		return "likely because the injector was down when the pod was created", check.Suspected
	}
	return "", ""
}
