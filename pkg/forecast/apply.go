package forecast

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// apply lays manifests of every kind over a cluster. It reads nothing: each is merged with its live object when that is read.
func apply(overlay *state.Overlay, manifests *state.State) {
	for need := range manifests.EachRead() {
		for objects := manifests.Objects(need.Kind); len(objects) > 0; {
			meta := objects[0].Metadata()
			count := 1
			for count < len(objects) && objects[count].Metadata().Key() == meta.Key() {
				count++
			}
			namesakes := objects[:count]
			overlay.Edit(need.Kind, meta.Namespace, meta.Name, func(live state.Object) state.Object { return oneOf(namesakes, live) })
			objects = objects[count:]
		}
	}
	for autoscaler := range state.Autoscalers.Each(manifests.View()) {
		for _, kind := range state.WorkloadKinds() {
			if target := kind.Named(autoscaler.Namespace, autoscaler.Spec.Target.Name); autoscaler.Scales(target) {
				state.Update(overlay, kind, target.Namespace, target.Name, func(workload *state.Workload) { capReplicas(workload, autoscaler) })
			}
		}
	}
}

// oneOf applies the last of several manifests of one name.
// Their order is not certain, so a manifest that lets a PV's data be deleted wins wherever it is.
func oneOf(manifests []state.Object, live state.Object) state.Object {
	var result state.Object
	for _, manifest := range manifests {
		result = merge(manifest, live)
		if volume, isVolume := result.(*state.Volume); isVolume && volume.Destructive() {
			break
		}
	}
	return result
}

// capReplicas does what an autoscaler does at once, whatever the load.
func capReplicas(workload *state.Workload, autoscaler *state.Autoscaler) {
	if most := autoscaler.Spec.MaxReplicas; most > 0 && most < ptr.Deref(workload.Spec.Replicas, 1) {
		workload.Spec.Replicas = &most
	}
}

// Merged returns an object as `kubectl apply` leaves it: what the manifest omits stays as it is. The live one may be nil.
func Merged[R any, T interface {
	*R
	state.Object
}](manifest, live T) T {
	if live == nil {
		return manifest
	}
	merged, _ := merge(manifest, live).(T)
	return merged
}

func merge(manifest, live state.Object) state.Object {
	if live == nil {
		return manifest
	}
	if _, isPod := live.(*state.Pod); isPod {
		return live // Nothing that decides where it runs, or on what, can be changed.
	}
	old := reflect.ValueOf(live).Elem()
	fields := reflect.New(old.Type()).Elem()
	fields.Set(reflect.ValueOf(manifest).Elem())
	fillOmitted(fields, old)
	if status := fields.FieldByName("Status"); status.IsValid() {
		status.Set(old.FieldByName("Status"))
	}
	merged, _ := reflect.TypeAssert[state.Object](fields.Addr())
	return merged
}

// fillOmitted takes from the live value what a manifest leaves empty.
func fillOmitted(value, live reflect.Value) {
	if !value.CanSet() {
		return
	}
	switch field := value.Addr().Interface().(type) {
	case *bool, *int32:
		// A record does not tell false or 0 from an omission. Those are the values that let a controller act.
		return
	case **state.Common:
		if *field != nil && !live.IsNil() {
			*field = new(**field)
			fillOmitted(value.Elem(), live.Elem())
		}
	case *state.Tags:
		old, _ := reflect.TypeAssert[state.Tags](live)
		*field = mergeTags(*field, old)
		return
	case interface{ IsZero() bool }:
		// This is a packed value, such as a UID. Its fields cannot be filled one by one.
		if field.IsZero() {
			value.Set(live)
		}
		return
	case *state.RollingUpdate:
		// An omitted partition may be reset to 0, which lets the controller replace every pod.
		if old, _ := reflect.TypeAssert[state.RollingUpdate](live); field.Partition == nil && old.Partition != nil {
			field.Partition = new(int32(0))
		}
	case **state.ClaimRef:
		// The UID stays, even if the manifest names another PVC.
		if old, _ := reflect.TypeAssert[*state.ClaimRef](live); *field != nil && old != nil {
			ref := **field
			ref.UID = cmp.Or(ref.UID, old.UID)
			*field = &ref
		}
	}
	switch {
	case value.Kind() == reflect.Struct:
		for i := range value.NumField() {
			fillOmitted(value.Field(i), live.Field(i))
		}
	case value.IsZero(), value.Kind() == reflect.Slice && value.Len() == 0:
		value.Set(live)
	}
}

func mergeTags(manifest, live state.Tags) state.Tags {
	return state.TagsOf(slices.Concat(live.All(), manifest.All())...)
}
