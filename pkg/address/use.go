package address

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Use is a sign that a live pod has an address.
type Use struct {
	IP  netip.Addr
	Pod *state.Pod
	// Interface is the one that Multus reported; nil for an address in the pod's status.
	Interface *Interface
	// Guessed marks an address that was picked out of a malformed annotation.
	Guessed bool
}

// InStatus reports an address that the kubelet reported.
func (u Use) InStatus() bool { return u.Interface == nil && !u.Guessed }

// Primary reports an address on the pod's default network.
func (u Use) Primary() bool { return u.InStatus() || u.Interface != nil && u.Interface.Default }

// RepeatsStatus reports an IP that Multus reported, and that the pod's status has too.
func (u Use) RepeatsStatus() bool {
	return u.Interface != nil && !u.Pod.Spec.HostNetwork && hasIP(u.Pod.IPs(), u.IP)
}

// asInStatus returns the use that this one repeats, or else this one.
func (u Use) asInStatus() Use {
	if u.RepeatsStatus() {
		u.Interface = nil
	}
	return u
}

// Attachment is "" for the default network, else the definition's namespace/name.
func (u Use) Attachment() string {
	if u.Interface == nil || u.Interface.Default {
		return ""
	}
	return u.Interface.Definition(u.Pod)
}

// Holder describes the pod in a finding.
func (u Use) Holder(condition string) check.Holder {
	return check.Holder{Pod: u.Pod.Key(), UID: u.Pod.UID.String(), Node: u.Pod.Spec.NodeName, State: condition}
}

// Active reports a use that is good enough to raise an alarm; any use is good
// enough to keep an address. A pod that neither runs nor restarts, or that a live
// kubelet is stopping, may show an address that it has already given back.
func (u Use) Active(v *state.View) bool {
	if u.Guessed || !u.Pod.Live() {
		return false
	}
	record := state.Nodes.Find(v, "", u.Pod.Spec.NodeName)
	if record == nil {
		return !u.Pod.Terminating() && !state.Nodes.Whole(v)
	}
	return !record.Virtual() && (!u.Pod.Terminating() || node.Abandoned(record))
}

// Redacted reports a value that the maker of a dump has hidden.
func Redacted(value string) bool { return strings.Contains(value, "***") }

// Of returns one pod's uses: the IPs in its status, and those that Multus has reported of its present sandbox.
func Of(pod *state.Pod) []Use { return appendUses(nil, pod) }

// Shows reports whether one of a pod's uses is of this IP.
func Shows(pod *state.Pod, ip netip.Addr) bool {
	return slices.ContainsFunc(Of(pod), func(use Use) bool { return use.IP == ip })
}

var addressLike = regexp.MustCompile(`[0-9a-fA-F:.]{3,}`)

func appendUses(uses []Use, pod *state.Pod) []Use {
	add := func(texts []string, use Use) {
		for _, text := range texts {
			if ip, ok := Parse(text); ok {
				use.IP, use.Pod = ip, pod
				uses = append(uses, use)
			}
		}
	}
	if !pod.Spec.HostNetwork {
		add(pod.IPs(), Use{})
	}
	reported, err := Interfaces(pod)
	for i := range reported {
		add(reported[i].IPs, Use{Interface: &reported[i].Interface})
	}
	if err != nil {
		add(addressLike.FindAllString(pod.Annotations.Get(statusKey)+" "+pod.Annotations.Get(legacyStatusKey), -1), Use{Guessed: true})
	}
	return uses
}
