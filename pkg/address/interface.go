// Package address knows which addresses pods use and in which networks, what
// allocators have recorded of them, and which ranges nodes hand out. The rules
// that compare those are written here once, and each allocator's plugin names them.
package address

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	statusKey       = "k8s.v1.cni.cncf.io/network-status"
	legacyStatusKey = "k8s.v1.cni.cncf.io/networks-status"
)

// Annotations are the keys that this package reads. A plugin that uses it lists them.
func Annotations() []string { return []string{statusKey, legacyStatusKey, SandboxAnnotation} }

// Interface is one interface of a pod, as Multus reported it.
type Interface struct {
	Network string `json:"name"`
	Name    string `json:"interface"`
	Default bool   `json:"default"`
}

// InterfaceStatus is an interface with its IPs.
type InterfaceStatus struct {
	Interface
	IPs []string `json:"ips"`
}

// Definition is the namespace/name of the network's definition. Old releases left out the namespace.
func (i Interface) Definition(pod *state.Pod) string {
	if i.Network == "" || strings.Contains(i.Network, "/") {
		return i.Network
	}
	return state.Key(pod.Namespace, i.Network)
}

// isUnnamedDefault is for old releases, which gave the cluster network neither a name nor the flag.
func (i Interface) isUnnamedDefault() bool {
	return i.Network == "" && (i.Name == "" || i.Name == "eth0")
}

// HasInterfaces reports whether Multus has ever reported on the pod.
func HasInterfaces(pod *state.Pod) bool {
	return pod.Annotations.Get(statusKey) != "" || pod.Annotations.Get(legacyStatusKey) != ""
}

// HasCurrentInterfaces reports whether Multus has reported on the sandbox that the pod has now.
func HasCurrentInterfaces(pod *state.Pod) bool {
	_, outdated := EarlierIP(pod)
	return HasInterfaces(pod) && !outdated
}

// Interfaces returns what Multus has reported of the pod's present sandbox, and why an annotation could not be read.
func Interfaces(pod *state.Pod) ([]InterfaceStatus, error) {
	reports, err := reportsOn(pod)
	var all []InterfaceStatus
	for _, one := range reports {
		all = append(all, one.current(pod)...)
	}
	return all, err
}

// reportsOn reads both status annotations. Multus may have written them for different sandboxes.
func reportsOn(pod *state.Pod) ([]networkStatus, error) {
	var reports []networkStatus
	var failure error
	for _, key := range [...]string{statusKey, legacyStatusKey} {
		value := pod.Annotations.Get(key)
		if value == "" || key == legacyStatusKey && value == pod.Annotations.Get(statusKey) {
			continue
		}
		var reported networkStatus
		if json.Unmarshal([]byte(value), &reported) != nil {
			failure = fmt.Errorf("annotation %s is not a JSON array of networks", key)
			continue
		}
		if len(reported) > 0 && reported[0].isUnnamedDefault() {
			reported[0].Default = true
		}
		reports = append(reports, reported)
	}
	return reports, failure
}

// DefaultNetwork is "" without Multus, which alone gives it a name, and lets a pod choose another.
func DefaultNetwork(pod *state.Pod) string {
	reported, _ := Interfaces(pod)
	if i := slices.IndexFunc(reported, func(one InterfaceStatus) bool { return one.Default }); i >= 0 {
		return reported[i].Network
	}
	return ""
}

// ParsePrefixes returns the networks of some CIDRs, and leaves out what is none.
func ParsePrefixes(texts []string) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			prefixes = append(prefixes, prefix.Masked())
		}
	}
	return prefixes
}

// Parse accepts an address with or without a prefix length.
func Parse(text string) (netip.Addr, bool) {
	text, _, _ = strings.Cut(text, "/")
	ip, err := netip.ParseAddr(text)
	return ip.Unmap().WithZone(""), err == nil
}
