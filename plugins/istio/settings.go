package istio

import (
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	injectKey = "sidecar.istio.io/inject"
	// networkConfigKey is where releases up to 1.22 keep what later ones have keys for.
	networkConfigKey = "cni_network_config"
)

// settings is the plugin's ConfigMap, of any release.
type settings struct{ state.Tags }

type networkConfig struct {
	Ambient    bool `json:"ambient_enabled"`
	Kubernetes struct {
		Excluded []string `json:"exclude_namespaces"`
	} `json:"kubernetes"`
}

// older reads the plugin's configuration as releases up to 1.22 keep it.
func (s settings) older() (networkConfig, bool) {
	var config networkConfig
	err := json.Unmarshal([]byte(s.Get(networkConfigKey)), &config)
	return config, err == nil
}

func (s settings) ambient() bool {
	if enabled, set := s.Lookup("AMBIENT_ENABLED"); set {
		return enabled == "true"
	}
	config, _ := s.older()
	return config.Ambient
}

func (s settings) excluded() []string {
	if list, set := s.Lookup("EXCLUDE_NAMESPACES"); set {
		return strings.Split(strings.ReplaceAll(list, " ", ""), ",")
	}
	if config, ok := s.older(); ok {
		return config.Kubernetes.Excluded
	}
	return []string{"kube-system"}
}

// skipped says why the plugin writes no redirect for an injected pod, or returns "".
func skipped(config settings, pod *state.Pod) string {
	inject, labelled := pod.Labels().Lookup(injectKey)
	if !labelled {
		inject = pod.Annotations.Get(injectKey)
	}
	switch wanted, err := strconv.ParseBool(inject); {
	case slices.Contains(config.excluded(), pod.Namespace):
		return "the CNI plugin is configured to skip namespace " + pod.Namespace
	case err == nil && !wanted:
		return "the CNI plugin skips a pod with " + injectKey + ": " + inject
	case pod.Spec.Container("istio-init") != nil:
		return "the CNI plugin skips a pod that has istio-init"
	case pod.Spec.Container("istio-proxy") == nil:
		return "the CNI plugin skips a pod that has no istio-proxy"
	}
	return ""
}
