package state

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
)

// The kinds that configure other systems.
var (
	Namespaces = Define[Namespace](Kind{Version: "v1", Name: "Namespace", Resource: "namespaces", Upstream: reflect.TypeFor[corev1.Namespace]()})
	ConfigMaps = Define[ConfigMap](Kind{
		Version: "v1", Name: "ConfigMap", Resource: "configmaps", Namespaced: true, Upstream: reflect.TypeFor[corev1.ConfigMap](),
	})
)

// Namespace is read for its labels and annotations.
type Namespace struct {
	Meta `json:"metadata"`
}

// ConfigMap keeps only the keys in Schema.ConfigKeys.
type ConfigMap struct {
	Meta `json:"metadata"`
	Data Tags `json:"data,omitzero"`
}
