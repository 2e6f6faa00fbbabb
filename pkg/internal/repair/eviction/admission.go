package eviction

import (
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// controllerSpec is the part that the built-in controllers have in common.
type controllerSpec struct {
	Template corev1.PodTemplateSpec `json:"template"`
	// Selector is a label selector, or the plain labels of a ReplicationController.
	Selector       json.RawMessage                `json:"selector,omitempty"`
	ClaimTemplates []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates,omitempty"`
}

type controllerDocument struct {
	Spec controllerSpec `json:"spec"`
}

var controllerDetails = defineReading("controller-details", "pod templates",
	func(name string) string { return "/" + name },
	func(document *controllerDocument) controllerSpec { return document.Spec })

func (c *checker) specOf(kind *state.Kind, controller *state.Workload) (controllerSpec, bool) {
	root := "apis"
	if kind.Group == "" {
		root = "api"
	}
	return read(c, controllerDetails, nameOf(root, kind.APIVersion(), "namespaces", controller.Namespace, kind.Resource, controller.Name))
}

var newPod = defineReading("pod-dry-run", "the dry run of a new pod", inCoreNamespace, detailsOf)

// admit returns the replacement as admission would leave it, with its defaults and sidecars. It is nil if there is none.
func (c *checker) admit() *details {
	owner := c.Pod.Controller()
	kinds := state.WorkloadKinds()
	kind := kinds[slices.IndexFunc(kinds, func(kind state.Of[*state.Workload]) bool { return kind.Name == owner.Kind })]
	spec, ok := c.specOf(kind.Kind, c.controller)
	if !ok {
		return nil
	}
	admitted, answer, answered := newPod.DryRun(c.v, nameOf(c.Pod.Namespace, "pods"), check.JSON(c.podFrom(spec)))
	switch {
	case !answered:
	case answer.Outcome == state.Complete:
		return &admitted
	case answer.Outcome != state.NotAdmitted:
		c.v.Unread(state.Pods.Kind, answer)
	case !c.startsFirst() && strings.Contains(answer.Reason, "exceeded quota") && c.quotasHold():
		c.foresee(api.UnknownConsequence, "quota",
			"a ResourceQuota has room for the replacement of pod %s only after that pod is deleted, and another pod may use that room first", c.Pod.Key())
		// A quota is the last to judge, so the rest of admission would make a pod like this one.
		if running, ok := c.detailsOf(c.Pod); ok {
			running.Pinned = spec.Template.Spec.NodeName != ""
			return &running
		}
	default:
		c.foresee(api.CannotStart, "admission", "the API server would refuse the replacement of pod %s: %s", c.Pod.Key(), withoutName(answer.Reason))
	}
	return nil
}

// withoutName drops the random name that a dry run's pod was given.
func withoutName(refusal string) string {
	if _, reason, named := strings.Cut(refusal, "\" is forbidden: "); named {
		return reason
	}
	return refusal
}

// podFrom makes a pod as the controller would. Its name is generated, because a StatefulSet's own is still taken.
func (c *checker) podFrom(spec controllerSpec) corev1.Pod {
	owner := c.Pod.Controller()
	pod := corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: spec.Template.Spec}
	pod.GenerateName = owner.Name + "-"
	pod.Labels = spec.Template.Labels
	pod.Annotations = spec.Template.Annotations
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: types.UID(owner.UID.String()), Controller: new(true)},
	}
	for _, template := range spec.ClaimTemplates {
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: template.Name + "-" + c.Pod.Name}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == template.Name })
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
	}
	return pod
}

// quotasIn says whether a namespace uses no more than each of its quotas allows.
var quotasIn = defineReading("quotas", "resourcequotas", inCoreNamespace, func(list *corev1.ResourceQuotaList) bool {
	for _, quota := range list.Items {
		for name, hard := range quota.Status.Hard {
			if used := quota.Status.Used[name]; used.Cmp(hard) > 0 {
				return false
			}
		}
	}
	return true
})

// quotasHold reports that an equal pod fits once this one has given its share back.
func (c *checker) quotasHold() bool {
	hold, _ := read(c, quotasIn, nameOf(c.Pod.Namespace, "resourcequotas"))
	return hold && !c.replacement.Changed
}

// checkReplicaFailure goes by what happened to the controller's own last request, which no dry run of ours can match.
func (c *checker) checkReplicaFailure() {
	if failsToCreate(c.controller) {
		c.foresee(api.CannotStart, "replica-failure", "%s %s is failing to create pods, so pod %s would get no replacement",
			c.Pod.Controller().Kind, c.controller.Name, c.Pod.Key())
	}
}

func failsToCreate(controller *state.Workload) bool {
	return slices.ContainsFunc(controller.Status.Conditions, func(condition state.Condition) bool {
		return condition.Type == "ReplicaFailure" && condition.Status == string(corev1.ConditionTrue)
	})
}
