package whereabouts

import (
	"cmp"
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
	for _, definition := range issuing(v, ip) {
		ipam := definition.Spec.Config.IPAM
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

// issuing returns the definitions with a range that holds an IP, in the order of their names.
func issuing(v *state.View, ip netip.Addr) []*attach.Definition {
	byRange := definitionsByRange(v)
	var found []*attach.Definition
	for bits := range ip.BitLen() + 1 {
		found = append(found, byRange[netip.PrefixFrom(ip, bits).Masked()]...)
	}
	slices.SortFunc(found, func(a, b *attach.Definition) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return slices.Compact(found)
}

var definitionsByRange = state.Derive(func(v *state.View) map[netip.Prefix][]*attach.Definition {
	index := map[netip.Prefix][]*attach.Definition{}
	for id, definitions := range definitionsByPool(v) {
		index[id.prefix.Masked()] = append(index[id.prefix.Masked()], definitions...)
	}
	return index
})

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
