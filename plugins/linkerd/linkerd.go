// Package linkerd finds pods that came up before Linkerd's CNI plugin, and so
// have no redirect to their proxy.
package linkerd

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// Plugin returns the linkerd rules.
func Plugin() check.Plugin {
	return check.Plugin{
		Name: "linkerd", Title: "Pods whose traffic bypasses the Linkerd proxy",
		Words: []string{
			"linkerd", "linkerd.io", "linkerd-cni", "linkerd-cni-config", "linkerd/cni-plugin", "linkerd-proxy", "linkerd-init",
			"linkerd-admin", "linkerd-network-validator", "install-cni", "repair-controller", "proxy-injector", "cert-manager", "connect-addr", "ingress",
			"inbound", "outbound", "src",
			"outgoing-proxy-port", "proxy-uid", "proxy-gid", "inbound-ports-to-ignore", "outbound-ports-to-ignore", "ports-to-redirect", "subnets-to-ignore",
		},
		Rules:       []*check.Rule{validatorFailed, redirectMissing, daemonIneffective, notInjected, redirectSuspect, daemonUnavailable, unguarded},
		Annotations: []string{injectKey, skipOutboundKey, skipInboundKey, skipSubnetsKey, proxyUIDKey, proxyGIDKey},
		ConfigKeys:  []string{networkConfigKey}, ArgsOf: []string{validator}, Probe: probe,
		Provides: []state.Provision{cni.NodeEvidence, cni.OnlyProbeCanTell("Linkerd", untested), stuck.Causes.Provide(causes...)},
	}
}

const (
	proxy     = "linkerd-proxy"
	validator = "linkerd-network-validator"

	injectKey      = "linkerd.io/inject"
	componentLabel = "linkerd.io/control-plane-component"
)

var daemon = cni.Linkerd.Daemon

var mesh = &cni.Mesh{
	Name: "Linkerd", Daemon: daemon, Proxy: proxy, Validator: validator, Failure: 95,
	Excuse: excuse, Controller: repairController, Injector: injectorWorks, Redirected: redirected,
	ControlPlane: func(pod *state.Pod) bool { return pod.Labels().Has(componentLabel) },
}

const configName = "linkerd-cni-config"

var inputs = cni.Inputs().With(check.Inputs{
	OnDemand: []*state.Kind{state.Namespaces.Kind}, ConfigMaps: []string{configName}, Verbs: []state.Verb{state.PodLog, state.PodProxy},
})

var (
	daemonIneffective = mesh.IneffectiveRule("linkerd.daemon-ineffective", inputs, cniPods)
	daemonUnavailable = daemon.UnavailableRule("linkerd.daemon-unavailable", inputs, cniPods)
)

// installation is Linkerd's part of the cluster.
type installation struct {
	// cni are the meshed pods that rely on the CNI plugin.
	cni []*state.Pod
	// daemon is any one of the CNI daemon's pods.
	daemon    *state.Pod
	installed bool
}

var installationIn = state.Derive(func(v *state.View) installation {
	var c installation
	for pod := range state.Pods.Each(v) {
		meshed := pod.Spec.Container(proxy) != nil
		if meshed && pod.Spec.Container("linkerd-init") == nil {
			c.cni = append(c.cni, pod)
		}
		if daemon.Is(pod) {
			c.daemon = pod
		}
		c.installed = c.installed || meshed || c.daemon != nil || isInjector(pod)
	}
	return c
})

// cniPods returns the pods that rely on the plugin, and marks the rule not applicable if there are none.
func cniPods(p *check.Pass) []*state.Pod {
	pods := installationIn(p.View).cni
	if len(pods) == 0 {
		p.NotApplicable("no pod relies on Linkerd's CNI plugin")
	}
	return pods
}

// injectorWorks guards evictions: the webhook fails open, so without it a pod comes back unmeshed.
func injectorWorks(v *state.View, pod *state.Pod) error {
	if !state.Pods.Any(v, isInjector) && !asksForInjection(v, pod) {
		return nil // It was injected by hand.
	}
	return cni.NeedInjector(v, "proxy injector", isInjector)
}

func isInjector(pod *state.Pod) bool { return pod.Labels().Get(componentLabel) == "proxy-injector" }

// repairController deletes failing pods with no grace period, and misses those that are never restarted.
func repairController(_ *state.View, pod, daemon *state.Pod) string {
	status := daemon.ContainerStatus("repair-controller")
	if status == nil || status.State.Running == nil || pod.Spec.RestartPolicy == "Never" || !pod.Labels().Has("linkerd.io/control-plane-ns") {
		return ""
	}
	return "Linkerd's repair controller"
}
