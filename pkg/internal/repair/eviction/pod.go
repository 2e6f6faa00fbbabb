package eviction

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// demand is what a pod takes of a node.
type demand struct {
	UID, Key  string
	Requests  corev1.ResourceList
	HostPorts []string
	Priority  int32
	// Placement has only what chooses a node. It is set for a pod that is not bound yet.
	Placement *corev1.PodSpec
}

// details is what the checks need of one pod. It holds no environment value.
type details struct {
	demand
	NeverPreempts bool
	// Pinned means that the pod names its node, and so passes the scheduler by.
	Pinned bool
	// DependsOnOthers means that where it may run depends on other pods, by a spread constraint or an affinity.
	DependsOnOthers bool
	// AvoidsOthers is a required anti-affinity, which the forecast judges within the pod's namespace.
	AvoidsOthers bool
	// Undisturbed is the annotation by which the pod asks not to be evicted, or "".
	Undisturbed string
	Images      []image
	References  references
	// ReadOnlyRoots are the containers that cannot write to their own filesystem.
	ReadOnlyRoots []string
	NeverReady    bool
}

// doNotDisturb are the annotations by which a pod tells node autoscalers that it is in the middle of something.
var doNotDisturb = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}

var podDetails = defineReading("pod-details", "pods", inCoreNamespace, detailsOf)

func (c *checker) detailsOf(pod *state.Pod) (details, bool) {
	return read(c, podDetails, nameOf(pod.Namespace, "pods", pod.Name))
}

func detailsOf(pod *corev1.Pod) details {
	spec := &pod.Spec
	d := details{
		demand:        demandOf(pod),
		NeverPreempts: ptr.Deref(spec.PreemptionPolicy, "") == corev1.PreemptNever,
		Pinned:        spec.NodeName != "",
		Images:        imagesOf(pod),
		References:    referencesOf(spec),
		NeverReady:    wasNeverReady(pod),
	}
	d.DependsOnOthers = slices.ContainsFunc(spec.TopologySpreadConstraints, func(spread corev1.TopologySpreadConstraint) bool {
		return spread.WhenUnsatisfiable == corev1.DoNotSchedule
	})
	affinity := ptr.Deref(spec.Affinity, corev1.Affinity{})
	if near := affinity.PodAffinity; near != nil && len(near.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		d.DependsOnOthers = true
	}
	if apart := affinity.PodAntiAffinity; apart != nil {
		d.AvoidsOthers = len(apart.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	}
	for key, value := range doNotDisturb {
		if pod.Annotations[key] == value {
			d.Undisturbed = key
		}
	}
	for _, container := range allContainers(spec) {
		if security := container.SecurityContext; security != nil && ptr.Deref(security.ReadOnlyRootFilesystem, false) {
			d.ReadOnlyRoots = append(d.ReadOnlyRoots, container.Name)
		}
	}
	return d
}

// wasNeverReady reports a Ready condition that is still as the kubelet first set it.
func wasNeverReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			started := ptr.Deref(pod.Status.StartTime, pod.CreationTimestamp)
			return condition.Status != corev1.ConditionTrue && condition.LastTransitionTime.Sub(started.Time) <= time.Second
		}
	}
	return true
}

func demandOf(pod *corev1.Pod) demand {
	spec := &pod.Spec
	d := demand{
		UID: string(pod.UID), Key: state.Key(pod.Namespace, pod.Name), Priority: ptr.Deref(spec.Priority, 0),
		Requests: resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true}),
	}
	for _, container := range allContainers(spec) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				d.HostPorts = append(d.HostPorts, fmt.Sprintf("%d/%s", port.HostPort, cmp.Or(port.Protocol, corev1.ProtocolTCP)))
			}
		}
	}
	if spec.NodeName == "" {
		d.Placement = &corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations}
	}
	return d
}

func allContainers(spec *corev1.PodSpec) []corev1.Container {
	return slices.Concat(spec.InitContainers, spec.Containers)
}
