// Package consul finds pods that came up before Consul's CNI plugin.
package consul

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the consul rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "consul", Title: "Pods whose traffic bypasses the Consul proxy", Rules: []*check.Rule{redirectMissing}, Annotations: []string{statusKey, redirectKey},
		Words:    []string{"consul", "consul-cni", "consul-helm", "chart", "cni", "connect-injector", "hashicorp.com", "install-cni", "complete"},
		Provides: []state.Provision{cni.NodeEvidence},
	}
}

const (
	// statusKey is set to enabled by the injector, and changed by the CNI plugin when it runs.
	statusKey = "consul.hashicorp.com/transparent-proxy-status"
	// redirectKey is the injector's order to the CNI plugin. A pod whose init container redirects has none.
	redirectKey = "consul.hashicorp.com/redirect-traffic-config"
)

var daemon = cni.Daemon{Label: "app", Name: "consul-cni", Container: "install-cni", Signs: regexp.MustCompile(`consul-cni`), Marked: fromTheChart}

// fromTheChart goes by labels, because the DaemonSet's name follows global.name. The label app follows nameOverride, and chart follows neither.
func fromTheChart(pod *state.Pod) bool {
	isConsul := pod.Labels().Get("app") == "consul" || pod.Labels().Get("chart") == "consul-helm"
	return isConsul && pod.Labels().Get("component") == "cni"
}

func isInjector(pod *state.Pod) bool { return pod.Labels().Get("component") == "connect-injector" }

func bypassed(pod *state.Pod) bool {
	return pod.Annotations.Has(redirectKey) && pod.Annotations.Get(statusKey) == "enabled"
}

func redirected(pod *state.Pod) bool { return pod.Annotations.Get(statusKey) == "complete" }

var redirectMissing = &check.Rule{
	ID: "consul.redirect-missing", Severity: check.Critical, Title: "A running pod whose traffic bypasses its proxy",
	Explanation: "The pod started before Consul's CNI plugin was installed on its node, and nothing stops such a pod. It looks healthy, but it has no mutual TLS and no intentions apply to it. The CNI plugin annotates each pod for which it has set up the iptables redirect. " +
		"If no pod at all has that annotation, the plugin may only be unable to write it, so the finding is a suspected warning. Node evidence takes precedence over the annotation.",
	Silent: "The rule does not report pods whose init container sets up the redirect, pods that the CNI plugin has started to configure, or pods that are less than a minute old.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once the CNI DaemonSet pod on its node works.",
	Repair: cni.RecreateRepair,

	TwoLooks: true, Inputs: cni.Inputs(), Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		pods := state.Pods.Where(p.View, func(pod *state.Pod) bool { return pod.Annotations.Has(redirectKey) })
		if len(pods) == 0 {
			p.NotApplicable("no pod relies on Consul's CNI plugin")
		}
		marks := slices.ContainsFunc(pods, redirected)
		for _, pod := range pods {
			if pod.Running() && cni.Judged(p.View, pod) {
				judge(p, pod, marks)
			}
		}
	},
}

// judge goes by the pod's mark unless node evidence tells. Marks says whether the plugin has marked any pod.
func judge(p *check.Pass, pod *state.Pod, marks bool) {
	f := cni.BypassFinding(pod)
	recreation := cni.Recreation{Series: "Consul", Daemon: &daemon, Before: before, Sound: sound}
	switch redirect := cni.RedirectOf(p.View, pod); {
	case redirect.Answer == check.Missing:
		recreation.Offer(p, &f, pod)
		if unchained := daemon.Unchained(p.View, evidence.Of(p.View, pod.Spec.NodeName)); unchained != "" {
			f.Evidence = append(f.Evidence, unchained)
		}
		redirect.Prove(p, &f)
	case redirect.Answer == check.Untold && bypassed(pod) && p.Now().Sub(pod.Started()) >= time.Minute:
		f.Evidence = []string{"The pod asks the CNI plugin for an iptables redirect, but its annotation " + statusKey + " is still enabled, not complete."}
		if !marks {
			f.Severity, f.Confidence, recreation.InDoubt = check.Warning, check.Suspected, true
		}
		recreation.Offer(p, &f, pod)
	default:
		return
	}
	p.Report(f)
}

func before(v *state.View, pod *state.Pod) error {
	if !bypassed(pod) && cni.RedirectOf(v.Quietly(), pod).Answer != check.Missing {
		return fmt.Errorf("pod %s now has its redirect", pod.Key())
	}
	// The injector runs in the cluster even where Consul's servers do not.
	return cni.NeedInjector(v, "Consul injector", isInjector)
}

func sound(_ *state.View, replacement *state.Pod) error {
	switch {
	case !replacement.Annotations.Has(redirectKey):
		return check.Fatal("has no proxy, so the injector is not working")
	case redirected(replacement):
		return nil
	case replacement.Running() && bypassed(replacement):
		return check.Fatal("has no redirect either, so %s is not working on that node", daemon.Name)
	}
	return cni.ErrNotStarted
}
