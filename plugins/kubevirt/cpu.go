package kubevirt

import (
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// hostModel is the default CPU model of a VM, which copies that of the node where the VM starts.
const hostModel = "host-model"

// These are the prefixes of the labels that virt-handler puts on its node.
const (
	hostModelPrefix       = "host-model-cpu.node.kubevirt.io/"
	requiredFeaturePrefix = "host-model-required-features.node.kubevirt.io/"
	supportedModelPrefix  = "cpu-model-migration.node.kubevirt.io/"
	featurePrefix         = "cpu-feature.node.kubevirt.io/"
	vendorPrefix          = "cpu-vendor.node.kubevirt.io/"
)

// missingCPULabel follows the node selector that the migration controller's createTargetPod adds.
// A node without such labels is not judged: if KubeVirt does not run there, the pod's own selector excludes it.
func missingCPULabel(v *state.View, pod *state.Pod, target *state.Node) string {
	vm, source := instanceOf(v, pod), state.Nodes.Find(v, "", pod.Spec.NodeName)
	if vm == nil || source == nil {
		return ""
	}
	var needed []string
	if vm.Spec.Domain.CPU.Model == hostModel && hasPrefix(target.Labels(), supportedModelPrefix) && !selectsItsCPU(pod) {
		needed = slices.Concat(
			relabel(source.Labels(), hostModelPrefix, supportedModelPrefix),
			relabel(source.Labels(), requiredFeaturePrefix, featurePrefix))
	}
	if hasPrefix(target.Labels(), vendorPrefix) {
		needed = append(needed, relabel(source.Labels(), vendorPrefix, vendorPrefix)...)
	}
	for _, key := range needed {
		if !target.Labels().Has(key) {
			return key
		}
	}
	return ""
}

// selectsItsCPU reports a VM that has migrated before. It keeps the model of its first node, whatever its present one has.
func selectsItsCPU(pod *state.Pod) bool {
	return hasPrefix(pod.Spec.NodeSelector, supportedModelPrefix) || hasPrefix(pod.Spec.NodeSelector, featurePrefix)
}

func hasPrefix(labels state.Tags, prefix string) bool {
	return slices.ContainsFunc(labels.All(), func(label state.Tag) bool { return strings.HasPrefix(label.Key, prefix) })
}

// relabel returns the keys that have one prefix, with another in its place.
func relabel(labels state.Tags, from, to string) []string {
	var keys []string
	for _, label := range labels.All() {
		if name, found := strings.CutPrefix(label.Key, from); found {
			keys = append(keys, to+name)
		}
	}
	return keys
}
