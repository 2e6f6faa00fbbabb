package dump

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// mistyped refuses an object that would pass for an unknown kind, and is meant to be one that rules read.
func mistyped(object input.Object, schema *state.Schema) error {
	group, _, found := strings.Cut(object.APIVersion, "/")
	if !found || group == "core" {
		group = ""
	}
	for _, kind := range schema.Kinds {
		switch {
		case object.APIVersion == "" && kind.Name == object.Kind:
			return fmt.Errorf("this %s has no apiVersion; add it, or save it with `kubectl get ... -o yaml`", object.Kind)
		case object.APIVersion != "" && strings.EqualFold(kind.Group, group) && strings.EqualFold(kind.Name, object.Kind):
			return fmt.Errorf("there is no kind %q in version %q; write %s and %s", object.Kind, object.APIVersion, kind.Name, kind.APIVersion())
		}
	}
	return nil
}

// failedRequest refuses what an API server sends in place of the objects, as curl saves it.
func failedRequest(object input.Object) error {
	var status metav1.Status
	if object.APIVersion == "v1" && object.Kind == "Status" && object.Decode(&status) == nil && status.Status == metav1.StatusFailure {
		return fmt.Errorf("the request that wrote this file failed (%.200s); fix that and save it again", status.Message)
	}
	return nil
}
