package address

import (
	"net/netip"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// This is the one rule for which of the IPs in a pod's annotations it still has. Multus writes its
// annotation when it sets a sandbox up and never clears it, so a sandbox that came up without Multus
// inherits the last one's. The kubelet's status shows that.

// networkStatus is one annotation of Multus.
type networkStatus []InterfaceStatus

// current leaves out what the pod's status contradicts.
func (s networkStatus) current(pod *state.Pod) []InterfaceStatus {
	// While a sandbox is being replaced, the annotation is ahead of the status.
	if !pod.Live() {
		return s
	}
	if _, outdated := s.earlierIP(pod); outdated {
		return nil
	}
	// A dual-stack pod can get one of its IPs again, and not the other.
	for i := range s {
		if s[i].Default {
			s[i].IPs = slices.DeleteFunc(slices.Clone(s[i].IPs), func(text string) bool { return s.isReplaced(pod, text) })
		}
	}
	return s
}

// EarlierIP returns the default IP that Multus reported, if all that it has reported is of an earlier sandbox.
func EarlierIP(pod *state.Pod) (ip netip.Addr, outdated bool) {
	reports, _ := reportsOn(pod)
	for _, one := range reports {
		if ip, outdated = one.earlierIP(pod); !outdated {
			break
		}
	}
	return ip, outdated
}

func (s networkStatus) earlierIP(pod *state.Pod) (netip.Addr, bool) {
	// The status need not show the default interface: with a primary user-defined network it shows another.
	if slices.ContainsFunc(pod.IPs(), s.shows) {
		return netip.Addr{}, false
	}
	for _, reported := range s {
		i := slices.IndexFunc(reported.IPs, func(text string) bool { return s.isReplaced(pod, text) })
		if reported.Default && i >= 0 {
			return Parse(reported.IPs[i])
		}
	}
	return netip.Addr{}, false
}

// isReplaced reports that the pod's status has an IP of the same family, of which Multus knew nothing.
func (s networkStatus) isReplaced(pod *state.Pod, reported string) bool {
	ip, valid := Parse(reported)
	return valid && slices.ContainsFunc(pod.IPs(), func(text string) bool {
		now, ok := Parse(text)
		return ok && now.Is4() == ip.Is4() && !s.shows(text)
	})
}

func (s networkStatus) shows(text string) bool {
	ip, ok := Parse(text)
	return ok && slices.ContainsFunc(s, func(reported InterfaceStatus) bool { return hasIP(reported.IPs, ip) })
}

func hasIP(texts []string, ip netip.Addr) bool {
	return slices.ContainsFunc(texts, func(text string) bool {
		parsed, _ := Parse(text)
		return parsed == ip
	})
}
