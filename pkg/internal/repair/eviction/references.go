package eviction

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// reference is a Secret or a ConfigMap without which a pod does not start.
type reference struct{ Kind, Name string }

func (r reference) String() string { return r.Kind + " " + r.Name }

type references []reference

func (all *references) add(kind, name string, optional *bool) {
	if r := (reference{kind, name}); !ptr.Deref(optional, false) && !slices.Contains(*all, r) {
		*all = append(*all, r)
	}
}

const secretKind, configMapKind = "Secret", "ConfigMap"

func referencesOf(spec *corev1.PodSpec) references {
	var all references
	for _, volume := range spec.Volumes {
		all.addVolume(volume)
	}
	for _, container := range allContainers(spec) {
		all.addEnvironment(container)
	}
	return all
}

func (all *references) addVolume(volume corev1.Volume) {
	switch {
	case strings.HasPrefix(volume.Name, "kube-api-access-"):
		// Kubernetes keeps what this one needs.
	case volume.Secret != nil:
		all.add(secretKind, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.ConfigMap != nil:
		all.add(configMapKind, volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				all.add(secretKind, source.Secret.Name, source.Secret.Optional)
			}
			if source.ConfigMap != nil {
				all.add(configMapKind, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	}
}

func (all *references) addEnvironment(container corev1.Container) {
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			all.add(secretKind, source.SecretRef.Name, source.SecretRef.Optional)
		}
		if source.ConfigMapRef != nil {
			all.add(configMapKind, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
		}
	}
	for _, variable := range container.Env {
		source := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if source.SecretKeyRef != nil {
			all.add(secretKind, source.SecretKeyRef.Name, source.SecretKeyRef.Optional)
		}
		if source.ConfigMapKeyRef != nil {
			all.add(configMapKind, source.ConfigMapKeyRef.Name, source.ConfigMapKeyRef.Optional)
		}
	}
}

// newObject tells whether a name is taken without reading the object, which we promise never to do for a Secret.
var newObject = defineReading("name-dry-run", "the dry run that checks whether an object exists", inCoreNamespace, func(*struct{}) bool { return true })

// checkReferences needs a permission for Secrets that the repair role lacks on purpose.
// A replacement that starts first shows by itself what it lacks, and a pod that has never started has nothing to lose.
func (c *checker) checkReferences(replacement *details) {
	for _, r := range replacement.References {
		empty := metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: r.Kind}, ObjectMeta: metav1.ObjectMeta{Name: r.Name}}
		_, answer, answered := newObject.DryRun(c.v, nameOf(c.Pod.Namespace, strings.ToLower(r.Kind)+"s"), check.JSON(empty))
		switch {
		case !answered:
		case r.Kind == configMapKind && answer.Outcome != state.Complete && forecast.BelongsOnlyTo(c.v, c.Pod, r.Kind, r.Name):
			c.foresee(api.CannotStart, r.String(), "the replacement of pod %s needs %s, which would be deleted with that pod", c.Pod.Key(), r)
		case answer.Outcome == state.NameTaken:
		case answer.Outcome == state.Complete:
			c.foresee(api.CannotStart, r.String(), "the replacement of pod %s needs %s, which does not exist", c.Pod.Key(), r)
		case !c.startsFirst() && hasStarted(c.v, c.Pod):
			c.foresee(api.CannotStart, "unchecked "+r.String(), "the replacement of pod %s needs %s, and it could not be checked whether that still exists: %s",
				c.Pod.Key(), r, withoutName(answer.Reason))
		}
	}
}
