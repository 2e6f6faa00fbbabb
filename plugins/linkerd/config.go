package linkerd

import (
	"cmp"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	skipOutboundKey  = "config.linkerd.io/skip-outbound-ports"
	skipInboundKey   = "config.linkerd.io/skip-inbound-ports"
	skipSubnetsKey   = "config.linkerd.io/skip-subnets"
	proxyUIDKey      = "config.linkerd.io/proxy-uid"
	proxyGIDKey      = "config.linkerd.io/proxy-gid"
	networkConfigKey = "cni_network_config"
)

// defaults is the CNI plugin's own configuration.
type defaults struct {
	// known is false if it could not be read, and what it skips cannot be determined.
	known bool

	OutboundPort int                  `json:"outgoing-proxy-port"`
	ProxyUID     int                  `json:"proxy-uid"`
	ProxyGID     int                  `json:"proxy-gid"`
	IPv6         bool                 `json:"ipv6"`
	SkipInbound  []intstr.IntOrString `json:"inbound-ports-to-ignore"`
	SkipOutbound []intstr.IntOrString `json:"outbound-ports-to-ignore"`
	OnlyInbound  []intstr.IntOrString `json:"ports-to-redirect"`
	SkipSubnets  []string             `json:"subnets-to-ignore"`
}

var clusterDefaults = state.Derive(func(v *state.View) defaults {
	var config struct {
		Linkerd defaults `json:"linkerd"`
	}
	if installer := installationIn(v).daemon; installer != nil {
		configMap, presence := state.ConfigMaps.Get(v, installer.Namespace, configName)
		config.Linkerd.known = presence == state.Absent ||
			presence == state.Present && json.Unmarshal([]byte(configMap.Data.Get(networkConfigKey)), &config) == nil
	}
	return config.Linkerd
})

// override is a pod's annotation, or else its namespace's.
func override(v *state.View, pod *state.Pod, key string) string {
	if value := pod.Annotations.Get(key); value != "" {
		return value
	}
	if namespace := state.Namespaces.Find(v, "", pod.Namespace); namespace != nil {
		return namespace.Annotations.Get(key)
	}
	return ""
}

func portList(ports []intstr.IntOrString) string {
	var items []string
	for _, port := range ports {
		items = append(items, port.String())
	}
	return strings.Join(items, ",")
}

// listed reports whether a comma-separated list of ports and ranges holds a port.
func listed(list string, port int) bool {
	for item := range strings.SplitSeq(list, ",") {
		first, last, _ := strings.Cut(item, "-")
		low, lowErr := strconv.Atoi(strings.TrimSpace(first))
		high, highErr := strconv.Atoi(strings.TrimSpace(cmp.Or(last, first)))
		if lowErr == nil && highErr == nil && low <= port && port <= high {
			return true
		}
	}
	return false
}

// skipsOutbound follows the plugin, where an override replaces the default list.
func skipsOutbound(v *state.View, pod *state.Pod, port int) bool {
	return listed(cmp.Or(override(v, pod, skipOutboundKey), portList(clusterDefaults(v).SkipOutbound)), port)
}

func outboundPort(v *state.View) int { return cmp.Or(clusterDefaults(v).OutboundPort, 4140) }

// redirectsInbound reports that a port is redirected for every caller. An override adds to the default list.
func redirectsInbound(v *state.View, pod *state.Pod, port int) bool {
	config := clusterDefaults(v)
	return config.known && len(config.SkipSubnets) == 0 && override(v, pod, skipSubnetsKey) == "" &&
		!listed(proxyPorts+","+portList(config.SkipInbound)+","+override(v, pod, skipInboundKey), port) &&
		(len(config.OnlyInbound) == 0 || listed(portList(config.OnlyInbound), port))
}

// unprivilegedUID runs the validator and our probe. The plugin never redirects the proxy's own uid or gid.
const unprivilegedUID = 65534

func proxyIsUnprivileged(v *state.View, pod *state.Pod) bool {
	config, ours := clusterDefaults(v), strconv.Itoa(unprivilegedUID)
	return cmp.Or(override(v, pod, proxyUIDKey), strconv.Itoa(config.ProxyUID)) == ours || cmp.Or(override(v, pod, proxyGIDKey), strconv.Itoa(config.ProxyGID)) == ours
}
