// Package consul finds pods that came up before Consul's CNI plugin.
package consul

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/evict"
)

// Plugin returns the consul rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "consul", Title: "A pod in Consul's mesh is really meshed", Rules: []*check.Rule{redirectMissing}, Annotations: []string{statusKey, redirectKey},
	}
}

const (
	// statusKey is set to enabled by the injector, and changed by the CNI plugin when it runs.
	statusKey = "consul.hashicorp.com/transparent-proxy-status"
	// redirectKey is the injector's order to the CNI plugin. A pod whose init container redirects has none.
	redirectKey = "consul.hashicorp.com/redirect-traffic-config"
)

var daemon = cni.Daemon{Label: "app", Name: "consul-cni", Container: "install-cni", Signs: regexp.MustCompile(`consul-cni`)}

func isInjector(pod *state.Pod) bool { return pod.Labels.Get("component") == "connect-injector" }

func bypassed(pod *state.Pod) bool {
	return pod.Annotations.Has(redirectKey) && pod.Annotations.Get(statusKey) == "enabled"
}

func redirected(pod *state.Pod) bool { return pod.Annotations.Get(statusKey) == "complete" }

var redirectMissing = &check.Rule{
	ID: "consul.redirect-missing", Severity: check.Critical, Title: "A running pod whose traffic bypasses its proxy",
	Explanation: "The pod came up before Consul's CNI plugin, and nothing stops it: it looks healthy, and has no mutual TLS and no intentions. The plugin marks each pod that it has redirected. " +
		"If no pod at all has that mark, the plugin may merely be unable to write it, and the finding is a suspected warning.",
	Silent: "Pods whose init container redirects, pods that the plugin has begun on, and pods under a minute old.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once its node's daemon works.",
	Repair: cni.RecreateRepair,

	TwoLooks: true, Inputs: cni.Inputs(), Writes: evict.Rights(),
	Check: func(p *check.Pass) {
		pods := slices.DeleteFunc(state.Pods.All(p.View), func(pod *state.Pod) bool { return !pod.Annotations.Has(redirectKey) })
		if len(pods) == 0 {
			p.NotApplicable("no pod relies on Consul's CNI plugin")
		}
		marks := slices.ContainsFunc(pods, redirected)
		for _, pod := range pods {
			if !bypassed(pod) || !pod.Running() || p.Now().Sub(pod.Started()) < time.Minute || !cni.Judged(p.View, pod) {
				continue
			}
			f := cni.PodFinding(pod, "The pod looks healthy, and its traffic bypasses the mesh.", "pods there look healthy, and their traffic bypasses the mesh.")
			f.Evidence = []string{"It asks the CNI plugin for a redirect, and its annotation " + statusKey + " is still enabled, not complete."}
			if !marks {
				f.Severity, f.Confidence = check.Warning, check.Suspected
			}
			cni.Recreation{Series: "Consul", Daemon: &daemon, InDoubt: !marks, Before: before, Sound: sound}.Offer(p, &f, pod)
			p.Report(f)
		}
	},
}

func before(v *state.View, pod *state.Pod) error {
	if !bypassed(pod) {
		return fmt.Errorf("pod %s has got its redirect meanwhile", pod.Key())
	}
	return cni.ReadyInjector("Consul injector", isInjector)(v, pod)
}

func sound(_ *state.View, replacement *state.Pod) error {
	switch {
	case !replacement.Annotations.Has(redirectKey):
		return check.Fatal("came back without a proxy, so the injector is not working")
	case redirected(replacement):
		return nil
	case replacement.Running() && bypassed(replacement):
		return check.Fatal("has no redirect either, so %s is not working there", daemon.Name)
	}
	return cni.ErrNotStarted
}
