package eviction

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	json "github.com/go-json-experiment/json/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// DeploymentOf returns the Deployment whose ReplicaSet controls a pod, or nil.
func DeploymentOf(v *state.View, pod *state.Pod) *state.Workload {
	set, _ := v.Controller(pod)
	if set == nil || !pod.ControlledBy(state.ReplicaSets.Name) || !set.ControlledBy(state.Deployments.Name) {
		return nil
	}
	deployment, _ := state.Deployments.Get(v, set.Namespace, set.Controller().Name)
	if deployment == nil || deployment.UID != set.Controller().UID {
		return nil
	}
	return deployment
}

// CheckTwin says why a pod and its replacement may not run side by side, or returns nil.
func CheckTwin(v *state.View, pod *state.Pod, step *check.Step) error {
	deployment := DeploymentOf(v, pod)
	switch {
	case deployment == nil, !pod.Labels().Has(steps.HashLabel):
		return errors.New("the pod does not belong to a Deployment")
	case !surges(deployment):
		return fmt.Errorf("the strategy of Deployment %s allows no extra pod", deployment.Name)
	}
	c := newChecker(v, Case{Pod: pod, Step: step})
	// Some CNI plugins note the address that they chose under the key that asks for one, so the template has to tell.
	spec, _ := c.specOf(state.ReplicaSets.Kind, c.controller)
	template := &corev1.Pod{ObjectMeta: spec.Template.ObjectMeta, Spec: spec.Template.Spec}
	if exclusive := cmp.Or(step.Replacement.Exclusive, exclusiveIn(template), c.exclusiveVolume()); exclusive != "" {
		return errors.New("only one pod at a time can use " + exclusive)
	}
	if running, _ := c.detailsOf(pod); running.Undisturbed != "" {
		return errors.New("the pod asks not to be evicted, with the annotation " + running.Undisturbed)
	}
	return cmp.Or(c.checkServicesStay(), c.checkNobodyAdopts())
}

// surges reports that the Deployment's author lets a new pod start beside an old one.
func surges(deployment *state.Workload) bool {
	strategy := deployment.Spec.Strategy
	if strategy.Type == string(appsv1.RecreateDeploymentStrategyType) {
		return false
	}
	if strategy.RollingUpdate == nil || strategy.RollingUpdate.MaxSurge == nil {
		return true
	}
	surge, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, int(ptr.Deref(deployment.Spec.Replicas, 1)), true)
	return surge > 0
}

var (
	// fixedAddressKey matches the annotations by which a pod asks its CNI plugin for one IP or MAC address.
	fixedAddressKey = regexp.MustCompile(`(?i)(ipAddrs(NoIpam)?|hwAddr|floatingIPs|mac_address|ip_address|static-?ips?|fixed-?ips?)$`)
	// fixedAddressRequest matches the same in a request to Multus.
	fixedAddressRequest = regexp.MustCompile(`"(ips|mac)"\s*:`)
)

func exclusiveIn(pod *corev1.Pod) string {
	switch ports := demandOf(pod).HostPorts; {
	case pod.Spec.HostNetwork:
		return "the pod's ports on the host network"
	case len(ports) > 0:
		return "host port " + ports[0]
	}
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			return "ResourceClaim " + *claim.ResourceClaimName
		}
	}
	for key, value := range pod.Annotations {
		asksMultus := key == "k8s.v1.cni.cncf.io/networks" || key == "v1.multus-cni.io/default-network"
		if fixedAddressKey.MatchString(key) || (asksMultus && fixedAddressRequest.MatchString(value)) {
			return "the pod's fixed IP or MAC address"
		}
	}
	return ""
}

// exclusiveVolume leaves hostPaths to the forecast, which knows those that are harmless.
func (c *checker) exclusiveVolume() string {
	for _, volume := range c.Pod.Spec.Volumes {
		inline := volume.InTree()
		inline.HostPath, inline.NFS = nil, nil
		if inline != (state.InTreeSource{}) {
			return "the disk of the pod's volume " + volume.Name
		}
		if name := c.Pod.ClaimName(&volume); name != "" && !c.isForMany(name) {
			return "PVC " + name
		}
	}
	return ""
}

func (c *checker) isForMany(claimName string) bool {
	claim, _ := state.Claims.Get(c.v, c.Pod.Namespace, claimName)
	if claim == nil {
		return false
	}
	modes := claim.Spec.AccessModes
	return slices.Contains(modes, string(corev1.ReadWriteMany)) || slices.Equal(modes, []string{string(corev1.ReadOnlyMany)})
}

// checkServicesStay refuses if a Service would lose the old pod too early, or never get the new one.
func (c *checker) checkServicesStay() error {
	for _, s := range c.servicesOf() {
		if _, byHash := s.Selector[steps.HashLabel]; byHash {
			return fmt.Errorf("the Service %s selects the pod by %s", s.Name, steps.HashLabel)
		}
		if !s.selects(c.controller.Template().Labels()) {
			return fmt.Errorf("the Service %s selects the pod by a label that its replacement would not have", s.Name)
		}
	}
	return nil
}

// checkNobodyAdopts refuses if another controller would take the pod once its own has let go, and so have one too many.
func (c *checker) checkNobodyAdopts() error {
	sharesALabel := func(label state.Tag) bool { return c.Pod.Labels().Get(label.Key) == label.Value }
	for _, kind := range []state.Of[*state.Workload]{state.ReplicaSets, state.ReplicationControllers, state.DaemonSets} {
		others, _ := kind.Select(c.v, state.Scope{Namespace: c.Pod.Namespace})
		for _, other := range others {
			if other.ControlledBy(state.Deployments.Name) || other.Template() == nil || !slices.ContainsFunc(other.Template().Labels().All(), sharesALabel) {
				continue
			}
			if spec, ok := c.specOf(kind.Kind, other); ok && c.Pod.Labels().Match(selectorOf(kind.Kind, spec)) {
				return fmt.Errorf("%s %s also selects the pod, and would adopt it", kind.Name, other.Name)
			}
		}
	}
	return nil
}

// selectorOf selects everything if it cannot be read.
func selectorOf(kind *state.Kind, spec controllerSpec) *metav1.LabelSelector {
	var selector metav1.LabelSelector
	if kind == state.ReplicationControllers.Kind {
		_ = json.Unmarshal(spec.Selector, &selector.MatchLabels)
	} else {
		_ = json.Unmarshal(spec.Selector, &selector)
	}
	return &selector
}
