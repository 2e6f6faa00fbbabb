package dump

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/render"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// renderedElsewhere are the kinds that only say where a controller finds its manifests, and that no plugin follows.
var renderedElsewhere = map[string][]string{
	"helm.cattle.io":  {"HelmChart"},
	"fleet.cattle.io": {"GitRepo"},
}

// addCustom judges an object of an unknown kind by its shape: it may wrap other objects, scale a workload, or make pods.
func (m *manifests) addCustom(object render.Object) error {
	group, _, inGroup := strings.Cut(object.APIVersion, "/")
	if !inGroup || group == "apiextensions.k8s.io" {
		return nil
	}
	var typed struct {
		Meta state.Meta `json:"metadata"`
	}
	var fields map[string]any
	if err := errors.Join(object.Decode(&typed), object.Decode(&fields)); err != nil {
		return err
	}
	if slices.Contains(renderedElsewhere[group], object.Kind) || wrapsObjects(fields) {
		m.count.Unrendered++
		m.count.Unfollowed++
		m.firstUnfollowed = cmp.Or(m.firstUnfollowed, fmt.Sprintf("%s %s (%s)", object.Kind, typed.Meta.Name, object.At))
		return nil
	}
	meta := state.Meta{Name: typed.Meta.Name, Namespace: typed.Meta.Namespace}
	templates, autoscaler := podTemplates(fields, nil), asAutoscaler(object.Object)
	for _, spec := range templates {
		custom := &state.CustomWorkload{}
		if err := (input.Object{Kind: object.Kind, JSON: check.JSON(map[string]any{"spec": spec})}).Decode(&custom.Workload); err != nil {
			return nil //nolint:nilerr // It only looked like a pod template, so the object counts as not judged.
		}
		m.Schema.Prune(&custom.Workload)
		custom.Meta = meta
		m.keep(state.CustomWorkloads.Kind, custom, object)
		custom.Object = state.Ref{APIVersion: object.APIVersion, Kind: object.Kind, Namespace: custom.Namespace, Name: custom.Name}
	}
	if autoscaler != nil {
		autoscaler.Meta = meta
		m.keep(state.Autoscalers.Kind, autoscaler, object)
	}
	if len(templates) > 0 || autoscaler != nil {
		m.count.Judged++
	}
	return nil
}

// wrapsObjects reports a list of whole objects at any depth, as in an OpenShift Template.
func wrapsObjects(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			// These are parts of a workload, even where they state their kind.
			if !strings.HasSuffix(key, "Templates") && wrapsObjects(field) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, func(element any) bool {
			fields, _ := element.(map[string]any)
			return fields["apiVersion"] != nil && fields["kind"] != nil && fields["metadata"] != nil || wrapsObjects(element)
		})
	}
	return false
}

// podTemplates finds the pod templates at any depth. Each is returned as a workload's spec, with the nearest count above it.
func podTemplates(value, replicas any) []map[string]any {
	var found []map[string]any
	switch value := value.(type) {
	case map[string]any:
		for _, key := range []string{"replicas", "parallelism"} {
			if count, isNumber := value[key].(float64); isNumber {
				replicas = count
			}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if isPodTemplate(value[key]) {
				found = append(found, map[string]any{"replicas": replicas, "template": value[key], "volumeClaimTemplates": value["volumeClaimTemplates"]})
			} else {
				found = append(found, podTemplates(value[key], replicas)...)
			}
		}
	case []any:
		for _, element := range value {
			found = append(found, podTemplates(element, replicas)...)
		}
	}
	return found
}

func isPodTemplate(value any) bool {
	template, _ := value.(map[string]any)
	spec, _ := template["spec"].(map[string]any)
	_, hasContainers := spec["containers"].([]any)
	return hasContainers
}

// asAutoscaler reads an object that scales a workload as KEDA's ScaledObject does, with KEDA's defaults. It is nil for any other.
func asAutoscaler(object input.Object) *state.Autoscaler {
	var scaler struct {
		Meta state.Meta `json:"metadata"`
		Spec struct {
			state.AutoscalerSpec
			MinReplicaCount  *int32 `json:"minReplicaCount"`
			IdleReplicaCount *int32 `json:"idleReplicaCount"`
			MaxReplicaCount  int32  `json:"maxReplicaCount"`
		} `json:"spec"`
	}
	if object.Decode(&scaler) != nil || scaler.Spec.Target.Name == "" {
		return nil
	}
	spec := scaler.Spec.AutoscalerSpec
	spec.Target.Kind = cmp.Or(spec.Target.Kind, state.Deployments.Name)
	spec.MinReplicas = cmp.Or(spec.MinReplicas, scaler.Spec.IdleReplicaCount, scaler.Spec.MinReplicaCount)
	if spec.MinReplicas == nil && object.Kind == "ScaledObject" {
		spec.MinReplicas = new(int32(0))
	}
	if paused, err := strconv.ParseInt(scaler.Meta.Annotations.Get("autoscaling.keda.sh/paused-replicas"), 10, 32); err == nil {
		spec.MinReplicas, spec.MaxReplicas = new(int32(paused)), max(int32(paused), 1)
	}
	spec.MaxReplicas = cmp.Or(spec.MaxReplicas, scaler.Spec.MaxReplicaCount, 100)
	return &state.Autoscaler{Spec: spec}
}
