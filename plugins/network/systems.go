package network

import (
	"regexp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

// daemonNames recognises network systems by their DaemonSets. Where a plugin checks
// a system's records, it names that system too, and its word counts.
var daemonNames = map[string]*regexp.Regexp{
	"Antrea":         regexp.MustCompile(`^antrea-agent`),
	"AWS VPC CNI":    regexp.MustCompile(`^aws-node$`),
	"Azure CNI":      regexp.MustCompile(`^azure-(cns|ip-masq-agent)`),
	"Calico":         regexp.MustCompile(`calico-node`),
	"Canal":          regexp.MustCompile(`canal$`),
	"Cilium":         regexp.MustCompile(`^(cilium|anetd)$`),
	"flannel":        regexp.MustCompile(`flannel`),
	"GKE netd":       regexp.MustCompile(`^netd$`),
	"kindnet":        regexp.MustCompile(`^kindnet`),
	"Kube-OVN":       regexp.MustCompile(`^kube-ovn-cni`),
	"kube-router":    regexp.MustCompile(`^kube-router`),
	"OVN-Kubernetes": regexp.MustCompile(`^ovnkube-node`),
	"Spiderpool":     regexp.MustCompile(`^spiderpool-agent`),
	"Weave Net":      regexp.MustCompile(`^weave-net`),
}

// ownRanges are the systems that never take a pod's address from Node.spec.podCIDR.
var ownRanges = []string{"AWS VPC CNI", "Kube-OVN", "OVN-Kubernetes", "Weave Net"}

func hasOwnRanges(v *state.View) bool {
	annotated := slices.ContainsFunc(state.Nodes.All(v), func(node *state.Node) bool { return node.Annotations.Has(ovnSubnetsKey) })
	return annotated || slices.ContainsFunc(state.Pods.All(v.Quietly()), func(pod *state.Pod) bool {
		return pod.ControlledBy("DaemonSet") && slices.ContainsFunc(ownRanges, func(name string) bool { return daemonNames[name].MatchString(pod.Controller().Name) })
	})
}

const recordsUnchecked = "its own record of addresses, so leaks there are not seen"

// networkSystems names what gives pods their addresses.
func networkSystems(v *state.View) []check.System {
	daemonSets := map[string]bool{}
	var addressed *state.Pod
	for pod := range state.Pods.Each(v) {
		if pod.ControlledBy("DaemonSet") {
			daemonSets[pod.Controller().Name] = true
		}
		if !pod.Spec.HostNetwork && pod.Status.PodIP != "" && pod.Running() {
			addressed = pod
		}
	}
	var systems []check.System
	add := func(name string) {
		systems = append(systems, check.System{Area: check.Network, Name: name, Unchecked: recordsUnchecked})
	}
	for name, pattern := range daemonNames {
		for daemonSet := range daemonSets {
			if pattern.MatchString(daemonSet) {
				add(name)
			}
		}
	}
	if len(systems) == 0 && addressed != nil && !address.Recorded(v, addressed) {
		add("an unrecognised CNI plugin")
	}
	for _, definition := range attach.Definitions.All(v) {
		if ipam := definition.Spec.Config.IPAM; ipam != nil && !ipam.Whereabouts() && ipam.Type != "" && ipam.Type != "static" {
			add(ipam.Type + " IPAM")
		}
	}
	return systems
}
