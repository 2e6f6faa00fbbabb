package dump

import (
	"fmt"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump/input"
)

// untyped lets a folder hold other YAML, but never drops what looks like an object.
func (f *loadedFile) untyped(object input.Object) error {
	var shape struct {
		Metadata struct{ Name, UID string }
		Type     string
		Object   json.RawMessage
		// Items is set for a list in kubectl's internal form, whose field names are capitalised.
		Items []struct{ UID string }
	}
	_ = json.Unmarshal(object.JSON, &shape) // What has another shape is no object.
	switch {
	case shape.Object != nil && slices.Contains([]string{"ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"}, shape.Type):
		object.JSON = shape.Object
		return f.watchEvent(shape.Type, object)
	case f.hint != nil && (shape.Metadata.Name != "" || shape.Metadata.UID != ""):
		object.APIVersion, object.Kind = f.hint.APIVersion(), f.hint.Name
		return f.object(object)
	case f.at.resource == definitions:
		return f.foreign(object)
	case f.at.layout == clusterInfo && f.hint == nil && shape.Metadata.UID != "":
		return f.foreign(object) // Its place names a kind that no rule reads.
	case shape.Metadata.UID != "" || len(shape.Items) > 0 && shape.Items[0].UID != "" || object.APIVersion == "v1" && f.named:
		return input.ErrNoKind
	case !f.used && strings.HasSuffix(f.path, ".log"):
		return errOnlyALog
	}
	return nil
}

// watchEvent takes a line of `kubectl get --watch --output-watch-events`.
func (f *loadedFile) watchEvent(change string, object input.Object) error {
	var inner struct {
		APIVersion, Kind, Message string
		Metadata                  struct{ UID string }
	}
	if err := object.Decode(&inner); err != nil {
		return err
	}
	switch object.APIVersion, object.Kind = inner.APIVersion, inner.Kind; {
	case change == "ERROR":
		return fmt.Errorf("the watch failed here (%s), so later changes are missing; save the objects again", inner.Message)
	case change == "BOOKMARK":
		return nil
	case inner.Kind == "":
		return input.ErrNoKind
	case change == "DELETED":
		f.deleted = append(f.deleted, inner.Metadata.UID)
	}
	return f.object(object)
}
