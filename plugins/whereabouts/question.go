package whereabouts

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

// question says on which links a holder of an IP would answer: those of every network
// of these names that could be issued it. It returns nil if no definition has a link.
func question(v *state.View, namespace string, networks []string, ip netip.Addr) *check.Question {
	var links []check.Link
	for _, definition := range attach.Definitions.All(v) {
		ipam := definition.Spec.Config.IPAM
		if !ipam.Whereabouts() || !slices.ContainsFunc(ipam.Prefixes(), func(prefix netip.Prefix) bool { return prefix.Contains(ip) }) {
			continue
		}
		// A file on the node may give the network its name.
		mayBeOurs := slices.Contains(networks, ipam.Network) || ipam.Network == "" && ipam.File != ""
		if link, ok := attach.LinkOf(v, definition); ok && mayBeOurs {
			links = append(links, link)
		}
	}
	if len(links) == 0 {
		return nil
	}
	return &check.Question{IP: ip, Links: links, Namespace: namespace, Image: images(v)[namespace]}
}

// reservationQuestion goes by the first meaning of a reservation's name that some definition issues.
func reservationQuestion(v *state.View, reserved *reservation, ips []netip.Addr) *check.Question {
	for _, ip := range ips {
		network := strings.TrimSuffix(strings.TrimSuffix(reserved.Name, reservationName("", ip)), "-")
		if q := question(v, reserved.Namespace, []string{network}, ip); q != nil {
			return q
		}
	}
	return nil
}

// images holds the image of Whereabouts' DaemonSet, by namespace. It is run on the host's
// network, so only the one beside the pools counts, and never a tenant's of the same name.
var images = state.Derive(func(v *state.View) map[string]string {
	byNamespace := map[string]string{}
	for pod := range state.Pods.Each(v) {
		if !pod.ControlledBy("DaemonSet") || !pod.Running() {
			continue
		}
		for _, container := range pod.Spec.Containers {
			if strings.Contains(container.Name, "whereabouts") || strings.Contains(container.Image, "whereabouts") {
				byNamespace[pod.Namespace] = container.Image
			}
		}
	}
	return byNamespace
})
