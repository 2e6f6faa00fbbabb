// Package istio finds pods that came up before Istio's CNI plugin, in sidecar and ambient mode.
package istio

import (
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the istio rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "istio", Title: "Pods whose traffic bypasses the Istio proxy",
		Words: []string{
			"istio", "istiod", "istio-cni", "istio-cni-node", "istio-cni-config", "istio-init", "istio-proxy",
			"istio-validation", "install-cni", "istio.io", "ztunnel", "ambient", "pending", "none",
			injectionLabel, "sidecar-injector", injectorConfigName, "disabled", "local-path-storage",
		},
		Rules:       []*check.Rule{validationFailed, redirectMissing, ambientNotEnrolled, ambientStale, ambientSuspect, daemonIneffective, daemonUnavailable, noInjector, notInjected},
		Annotations: []string{sidecarKey, redirectionKey, injectKey},
		ConfigKeys:  []string{"AMBIENT_ENABLED", selectorKey, "EXCLUDE_NAMESPACES", "REPAIR_ENABLED", "REPAIR_REPAIR_PODS", "REPAIR_DELETE_PODS", networkConfigKey, ownConfigKey, reconcileKey},
		Probe:       probe, Provides: []state.Provision{cni.NodeEvidence, cni.OnlyProbeCanTell("Istio ambient", untested), stuck.Causes.Provide(causes...)},
	}
}

const (
	sidecarKey   = "sidecar.istio.io/status"
	outboundPort = 15001
)

var daemon = cni.Istio.Daemon

var mesh = &cni.Mesh{
	Name: "Istio", Daemon: daemon, Proxy: "istio-proxy", Validator: "istio-validation", Failure: 126,
	Controller: repairMode, Injector: injectorWorks, ControlPlane: isIstiod,
	Excuse: func(v *state.View, pod *state.Pod) (string, bool) {
		return skipped(installationIn(v).config, pod), false
	},
}

const configName = "istio-cni-config"

var inputs = cni.Inputs().With(check.Inputs{OnDemand: []*state.Kind{state.Namespaces.Kind}, ConfigMaps: []string{configName}})

// installation is Istio's part of the cluster.
type installation struct {
	// sidecars are the injected pods that rely on the CNI plugin.
	sidecars []*state.Pod
	// daemon is any one of its pods.
	daemon *state.Pod
	config settings
}

var installationIn = state.Derive(func(v *state.View) installation {
	var c installation
	for pod := range state.Pods.Each(v) {
		switch {
		case pod.Annotations.Has(sidecarKey) && pod.Spec.Container("istio-validation") != nil:
			c.sidecars = append(c.sidecars, pod)
		case daemon.Is(pod):
			c.daemon = pod
		}
	}
	if c.daemon != nil {
		if configMap, presence := state.ConfigMaps.Get(v, c.daemon.Namespace, configName); presence == state.Present {
			c.config = settings{configMap.Data}
		}
	}
	return c
})

func sidecars(p *check.Pass) []*state.Pod {
	pods := installationIn(p.View).sidecars
	if len(pods) == 0 {
		p.NotApplicable("no sidecar relies on Istio's CNI plugin")
	}
	return pods
}

var validationFailed = &check.Rule{
	ID: "istio.validation-failed", Severity: check.Warning, Title: "A sidecar pod whose validation finds no redirect",
	Explanation: "The pod's sandbox was created before Istio's CNI plugin was installed on its node, so the pod has no iptables redirect and istio-validation exits with code 126. " +
		"Istio's own repair mode usually fixes that at the next retry.",
	Silent: "The rule does not report a validation that has since passed, a leftover uninitialized label, or failures of istio-init.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once the CNI DaemonSet pod on its node works.",
	Repair: cni.RecreateRepair + " Istio's own repair mode first gets 6 minutes to fix the pod.",

	TwoLooks: true, Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) { mesh.ReportFailures(p, sidecars(p)) },
}

var redirectMissing = &check.Rule{
	ID: "istio.redirect-missing", Severity: check.Critical, Title: "A running sidecar pod whose sandbox has no redirect",
	Explanation: "The pod's validation passed in an earlier sandbox. After a reboot, a kubelet can skip init containers, so the pod is Ready but outside the mesh. Only node evidence shows that.",
	Silent:      "The rule does not report pods with istio-init, pods whose validation has not passed, or a sandbox that is newer than the node evidence.",
	Advice:      "Run `kubectl safety repair` with the same --evidence. It re-creates the pod once the CNI DaemonSet pod on its node works.",
	Repair:      cni.RecreateRepair,

	Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		pods := sidecars(p)
		if len(pods) > 0 && len(evidence.All(p.View)) == 0 {
			p.Skip("the rule needs node evidence")
		}
		for _, pod := range pods {
			if redirect := cni.RedirectOf(p.View, pod); redirect.Answer == check.Missing && mesh.Passed(pod) && cni.Judged(p.View, pod) {
				f := cni.BypassFinding(pod)
				mesh.Offer(p, &f, pod)
				redirect.Prove(p, &f)
				p.Report(f)
			}
		}
	},
}

var daemonIneffective = mesh.IneffectiveRule("istio.daemon-ineffective", inputs, sidecars)

var daemonUnavailable = daemon.UnavailableRule("istio.daemon-unavailable", inputs, func(p *check.Pass) []*state.Pod {
	pods := slices.Concat(installationIn(p.View).sidecars, selected(p.View))
	if len(pods) == 0 {
		p.NotApplicable("no pod relies on Istio's CNI plugin")
	}
	return pods
})

// repairMode follows the chart, where repair is on unless it is turned off.
func repairMode(v *state.View, pod, _ *state.Pod) string {
	config := installationIn(v).config
	if config.Get("REPAIR_ENABLED") == "false" || pod.Spec.RestartPolicy == "Never" ||
		config.Get("REPAIR_REPAIR_PODS") == "false" && config.Get("REPAIR_DELETE_PODS") != "true" {
		return ""
	}
	return "Istio's own repair mode"
}

// probe covers ambient pods. A sidecar's exclusions are in its proxy's arguments, which we never read.
func probe(p *check.Pass, pod *state.Pod, target netip.AddrPort) *check.Probe {
	if pod.Annotations.Has(sidecarKey) {
		return &check.Probe{Rule: validationFailed, Obstacle: "the istio-validation container tests a sidecar's redirect at every start; see `kubectl safety scan`"}
	}
	if pod.Annotations.Get(redirectionKey) != "enabled" {
		return nil
	}
	tunnel := ztunnel.On(p.View, pod.Spec.NodeName)
	test := &check.Probe{
		Rule: ambientStale, Obstacle: cni.DialObstacle(pod, "", target), Command: cni.Dial(target, outboundPort, tunnelPort),
		Judge: func(p *check.Pass, exitCode int32) (check.Answer, string) {
			return cni.JudgeDial(p, exitCode, tunnel, tunnel.Spec.Containers[0].Name)
		},
		Finding: func(p *check.Pass) check.Finding {
			f := staleFinding(p, pod)
			f.Evidence = []string{"A container in the pod found no working redirect to ztunnel."}
			return f
		},
	}
	if started := ztunnel.Started(tunnel); started == 0 || p.Now().Sub(started) < enrolment {
		test.Obstacle = "ztunnel on the pod's node is not Ready, or has only just started"
	}
	return test
}
