// Package kuma finds pods that came up before Kuma's CNI plugin.
package kuma

import (
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the kuma rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Words: []string{
			"kuma", "kuma-cni", "kuma-sidecar", "kuma-validation", "kuma-control-plane", "kong-mesh-cni", "kong-mesh-control-plane",
			"install-cni",
		},
		Name: "kuma", Title: "Pods whose traffic bypasses the Kuma proxy", Rules: []*check.Rule{validationFailed},
	}
}

var mesh = &cni.Mesh{
	Name: "Kuma", Proxy: "kuma-sidecar", Validator: "kuma-validation", Failure: 1,
	Daemon:   cni.Daemon{Label: "app", Name: "kuma-cni", Container: "install-cni", Signs: regexp.MustCompile(`(kuma|kong-mesh)-cni`)},
	Injector: injectorWorks, ControlPlane: isControlPlane,
}

func isControlPlane(pod *state.Pod) bool {
	return slices.Contains([]string{"kuma-control-plane", "kong-mesh-control-plane"}, pod.Labels().Get("app"))
}

// injectorWorks trusts a control plane that it does not recognise: its label follows the chart's name, and the pod cannot start as it is.
func injectorWorks(v *state.View, _ *state.Pod) error {
	if !state.Pods.Any(v, isControlPlane) {
		return nil
	}
	return cni.NeedInjector(v, "Kuma control plane", isControlPlane)
}

var validationFailed = &check.Rule{
	ID: "kuma.validation-failed", Severity: check.Warning, Title: "A sidecar pod whose validation finds no redirect",
	Explanation: "The pod's sandbox was created before Kuma's CNI plugin was installed on its node, so the pod has no iptables redirect and kuma-validation exits with code 1. Other errors of kuma-validation have the same exit code. In that case the replacement pod fails too, and the repair stops.",
	Silent:      "The rule does not report a validation that has since passed or was killed, or failures of kuma-init.",
	Advice:      "Run `kubectl safety repair`, which re-creates the pod once the CNI DaemonSet pod on its node works.",
	Repair:      cni.RecreateRepair,

	TwoLooks: true, Inputs: cni.Inputs(), Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		pods := state.Pods.Where(p.View, func(pod *state.Pod) bool { return pod.Spec.Container(mesh.Validator) != nil })
		if len(pods) == 0 {
			p.NotApplicable("no sidecar relies on Kuma's CNI plugin")
		}
		mesh.ReportFailures(p, pods)
	},
}
