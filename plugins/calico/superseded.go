package calico

import (
	"net/netip"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

func superseded(_ *state.View, a address.Allocation, pod *state.Pod) bool {
	return entryOf(a).supersededIn(pod)
}

// supersededIn reports that the entry is not that of the pod which has its name now.
func (e entry) supersededIn(pod *state.Pod) bool {
	current := pod.Annotations.Get(sandboxKey)
	// A DEL empties the annotation of the IPs, and leaves that of the sandbox.
	isOwn := current == e.holder.sandbox() && pod.Annotations.Get(addressesKey) != ""
	switch {
	case isOwn, address.Shows(pod, e.ip):
		return false
	case address.BoundElsewhere(pod, e.holder.node()):
		return true
	}
	// On the entry's own node, a sandbox without an IP may be about to get this one.
	hasAnother := current != "" && current != e.holder.sandbox()
	return hasAnother && pod.Running() && len(pod.IPs()) > 0
}

// askingFor returns the pods that cannot start until this very IP is free.
func askingFor(v *state.View, a address.Allocation) []*state.Pod { return fixedIPs(v)[a.IP] }

var fixedIPs = state.Derive(func(v *state.View) map[netip.Addr][]*state.Pod {
	asking := map[netip.Addr][]*state.Pod{}
	for pod := range state.Pods.Each(v) {
		if !sandbox.Waiting(pod) {
			continue
		}
		var wanted []netip.Addr
		if json.Unmarshal([]byte(pod.Annotations.Get(fixedIPsKey)), &wanted) != nil {
			continue
		}
		for _, ip := range slices.Compact(wanted) {
			asking[ip] = append(asking[ip], pod)
		}
	}
	return asking
})
