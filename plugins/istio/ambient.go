package istio

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

const (
	redirectionKey = "ambient.istio.io/redirection"
	selectorKey    = "AMBIENT_ENABLEMENT_SELECTOR"
	tunnelPort     = 15008
	// enrolment is ample for the node's daemon to take in a running pod.
	enrolment = time.Minute

	defaultSelector = `
- podSelector: {matchLabels: {istio.io/dataplane-mode: ambient}}
- namespaceSelector: {matchLabels: {istio.io/dataplane-mode: ambient}}
  podSelector: {matchExpressions: [{key: istio.io/dataplane-mode, operator: NotIn, values: [none]}]}`
)

var ztunnel = cni.Daemon{Label: "app", Name: "ztunnel", Container: "istio-proxy", Signs: regexp.MustCompile(`ztunnel`)}

type selector struct{ pod, namespace labels.Selector }

func parseSelectors(text string) ([]selector, error) {
	var entries []struct {
		Pod       metav1.LabelSelector `json:"podSelector"`
		Namespace metav1.LabelSelector `json:"namespaceSelector"`
	}
	if err := yaml.Unmarshal([]byte(text), &entries); err != nil {
		return nil, err
	}
	var selectors []selector
	for _, entry := range entries {
		pod, podErr := metav1.LabelSelectorAsSelector(&entry.Pod)
		namespace, namespaceErr := metav1.LabelSelectorAsSelector(&entry.Namespace)
		if err := errors.Join(podErr, namespaceErr); err != nil {
			return nil, err
		}
		selectors = append(selectors, selector{pod, namespace})
	}
	return selectors, nil
}

// selected are the pods that ambient mode should enrol.
var selected = state.Derive(func(v *state.View) []*state.Pod {
	c := installationIn(v)
	if !c.config.ambient() {
		return nil
	}
	text := c.config.Get(selectorKey)
	if text == "" {
		text = defaultSelector
	}
	selectors, err := parseSelectors(text)
	if err != nil {
		v.Gap("the key %s in istio-cni-config cannot be read: %v", selectorKey, err)
	}
	excluded := c.config.excluded()
	var pods []*state.Pod
	for pod := range state.Pods.Each(v) {
		if pod.Spec.HostNetwork || pod.Finished() || pod.Annotations.Has(sidecarKey) || slices.Contains(excluded, pod.Namespace) || ztunnel.Is(pod) || daemon.Is(pod) {
			continue
		}
		var namespaceLabels state.Tags
		if namespace := state.Namespaces.Find(v, "", pod.Namespace); namespace != nil {
			namespaceLabels = namespace.Labels()
		} else if !state.Namespaces.Whole(v) {
			continue
		}
		if slices.ContainsFunc(selectors, func(s selector) bool { return s.pod.Matches(pod.Labels()) && s.namespace.Matches(namespaceLabels) }) {
			pods = append(pods, pod)
		}
	}
	return pods
})

var ambientNotEnrolled = &check.Rule{
	ID: "istio.ambient-not-enrolled", Severity: check.Critical, Title: "A pod that is selected for ambient mode but is not enrolled",
	Explanation: "Ambient pods have no validation container. A pod that istio-cni has missed is Ready, but is outside the mesh. If a pod is annotated as pending, its traffic is blocked.",
	Silent:      "The rule does not report pods that opt out, sidecar pods, excluded namespaces, ztunnel, pods that are less than a minute old, or a namespace that was labelled a moment ago.",
	Advice:      "Get istio-cni and ztunnel Ready on the node. istio-cni then enrols running pods by itself. If it does not, run `kubectl safety repair`.",
	Repair:      cni.RecreateRepair + " No pod is replaced while ztunnel is down, or if the pod is annotated as pending.",

	TwoLooks: true, Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		switch {
		case installationIn(p.View).config.ambient():
		case ztunnel.Recognised(p.View):
			const why = "ambient enrolment was not checked: ztunnel runs, but no istio-cni with ambient mode in its " + configName + " was found"
			p.Unchecked(why)
		default:
			p.NotApplicable("ambient mode is off")
		}
		for _, pod := range selected(p.View) {
			redirection := pod.Annotations.Get(redirectionKey)
			if redirection != "" && redirection != "pending" || !pod.Running() || p.Now().Sub(pod.Started()) < enrolment || !cni.Judged(p.View, pod) {
				continue
			}
			f := cni.PodFinding(pod, "The pod looks healthy, but its traffic bypasses the mesh.", "pods on the node are not enrolled in the ambient mesh.")
			f.Evidence = []string{fmt.Sprintf("The pod is selected for ambient mode and has run since %s, but its annotation %s is %q.", pod.Started(), redirectionKey, redirection)}
			if redirection == "pending" {
				f.Summary, f.Advice = "The pod's traffic is blocked, because ztunnel has not added the pod to the mesh.", []check.Advice{check.Say("Get ztunnel running on " + pod.Spec.NodeName + ". Evicting the pod would not help.")}
			} else {
				offerEnrolment(p, &f, pod, func(_ *state.View, current *state.Pod) error {
					if current.Annotations.Has(redirectionKey) {
						return fmt.Errorf("pod %s is now enrolled", current.Key())
					}
					return nil
				})
			}
			p.Report(f)
		}
	},
}

func offerEnrolment(p *check.Pass, f *check.Finding, pod *state.Pod, before func(*state.View, *state.Pod) error) {
	recreation := cni.Recreation{
		Series: mesh.Name, Daemon: &daemon, Risk: "Mesh policy starts to apply to the pod.", Before: before,
		Sound: func(_ *state.View, replacement *state.Pod) error {
			if !replacement.Running() || replacement.Annotations.Get(redirectionKey) != "enabled" {
				return errors.New("is not enrolled")
			}
			return nil
		},
	}
	if recreation.Offer(p, f, pod); f.Plan == nil {
		return
	}
	f.Plan = func(p *check.Pass) *check.Repair {
		if ztunnel.Started(ztunnel.On(p.View, pod.Spec.NodeName)) == 0 {
			return check.Blocked("ztunnel is not Ready on "+pod.Spec.NodeName+", so a new pod could not start", "get ztunnel running, then run repair again")
		}
		return recreation.Repair(p, pod)
	}
}

var ambientStale = &check.Rule{
	ID: "istio.ambient-stale", Severity: check.Critical, Title: "An ambient pod that is annotated as enrolled but has no redirect",
	Explanation: "After a node reboot, the same pod gets a new sandbox. That sandbox may get no iptables rules or no ztunnel sockets, while the pod's annotation still says enabled. " +
		"The Kubernetes API does not show that, so only node evidence or `kubectl safety probe POD` finds it.",
	Silent: "The rule does not report a pod only because it has restarted, or while ztunnel is down or has just started.",
	Advice: "Re-create the pod, or restart the istio-cni pod on its node.",
	Repair: cni.RecreateRepair,

	Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		if len(evidence.All(p.View)) == 0 {
			p.Skip("the rule needs node evidence or `kubectl safety probe POD`")
			return
		}
		for _, pod := range selected(p.View) {
			redirect := cni.RedirectOf(p.View, pod)
			if redirect.Answer == check.Missing && redirect.SandboxAge() > enrolment && pod.Annotations.Get(redirectionKey) == "enabled" && cni.Judged(p.View, pod) {
				f := staleFinding(p, pod)
				redirect.Prove(p, &f)
				p.Report(f)
			}
		}
	},
}

func staleFinding(p *check.Pass, pod *state.Pod) check.Finding {
	f := cni.PodFinding(pod, "The pod is annotated as enrolled, but its traffic bypasses the mesh.", "pods on the node are annotated as enrolled, but their traffic bypasses the mesh.")
	offerEnrolment(p, &f, pod, nil)
	return f
}

// untested counts the enrolled pods that may have a newer sandbox than their annotation.
func untested(v *state.View) int {
	count := 0
	for _, pod := range selected(v) {
		restarted := pod.Restarts() > 0
		if restarted && pod.Running() && pod.Annotations.Get(redirectionKey) == "enabled" && cni.RedirectOf(v, pod).Answer == check.Untold {
			count++
		}
	}
	return count
}
