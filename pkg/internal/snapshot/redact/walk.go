package redact

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// position is where a string stands in a line of the snapshot.
type position struct {
	// kind is the line's, and field the key that holds the string or its list.
	kind, field string
	isKey       bool
	// userMap means that the keys here are the user's own, as those of labels are.
	userMap bool
}

type visitor func(string, position) string

type class int

const (
	aName class = iota
	aLabelKey
	prose
	harmless
)

var (
	userMaps = []string{"labels", "annotations", "nodeSelector", "matchLabels", "volumeAttributes", "data"}
	// vocabularyFields hold Kubernetes' words or ours, and never the user's.
	vocabularyFields = []string{
		"apiVersion", "kind", "verb", "outcome", "cause", "resource", "understands", "field", "match", "type", "resourceVersion", "revision",
		"fsType", "operatingSystem", "sizeLimit", "storage", "unknownFields", "schedule",
	}
	constant = regexp.MustCompile(`^[A-Z][A-Za-z]*[a-z][A-Za-z]*$`)
	// fieldName is unlike an id or an address, which are keys too.
	fieldName = regexp.MustCompile(`^(\w{0,40}|[a-z]+([A-Z][a-z]+)+)$`)
	timestamp = regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d`)
	// podCount is a Node's allocatable pods, as a quantity such as 110 or 1k.
	podCount = regexp.MustCompile(`^\d+(k|Ki|M|e\d+)?$`)
	// constantFields hold a constant, such as ReadWriteOnce, unless their text has another shape.
	constantFields = regexp.MustCompile(`(?i)(phase|status|state|reason|effect|action|operator|policy|modes?|medium|allowedUses|when\w+|^value)$`)
)

func (at position) classify(text string) class {
	switch {
	case at.isKey && at.userMap, at.field == "key" && !at.isKey, at.field == "topologyKey" && !at.isKey, at.field == "finalizers" && !at.isKey:
		return aLabelKey
	case at.isKey && at.field != "pulses" && fieldName.MatchString(text), at.isKey && at.field == "parts":
		return harmless
	case at.isKey, at.userMap:
		return aName
	case at.field == "type" && strings.Contains(text, "/"): // That of a readiness gate may be built from names.
		return aName
	case slices.Contains(vocabularyFields, at.field), at.field == "kubeletVersion", timestamp.MatchString(text):
		return harmless
	case constantFields.MatchString(at.field) && constant.MatchString(text) && (at.field != "value" || at.kind == "SnapshotRead"):
		return harmless
	case at.field == "pods" && podCount.MatchString(text):
		return harmless
	case at.field == "operations", at.field == "resources" && text == state.Pods.Resource: // These are in a webhook's rules.
		return harmless
	case at.field == "path" && at.kind == "SnapshotRead" && (text == "/" || text == "/metrics"):
		return harmless
	case slices.Contains([]string{"message", "reason", "lines", "error", "command"}, at.field):
		return prose
	}
	return aName
}

func parse(data []byte) (document any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&document)
	return document, err
}

// walk returns a copy of a JSON value with every string and key passed through visit.
func walk(value any, at position, visit visitor) any {
	switch value := value.(type) {
	case map[string]any:
		return walkObject(value, at, visit)
	case []any:
		for i, element := range value {
			value[i] = walk(element, at, visit)
		}
	case string:
		if inner, ok := embedded(value, at); ok {
			return string(check.JSON(walk(inner, position{kind: at.kind}, visit)))
		}
		return visit(value, at)
	}
	return value
}

// embedded reads the JSON of an annotation or a CNI configuration, or the YAML of a ConfigMap.
func embedded(text string, at position) (any, bool) {
	data := []byte(strings.TrimSpace(text))
	if at.kind == state.ConfigMaps.Name && at.userMap && !json.Valid(data) {
		data, _ = yaml.YAMLToJSON([]byte(text)) // What is no YAML is a name.
	}
	if len(data) == 0 || data[0] != '{' && data[0] != '[' || !json.Valid(data) {
		return nil, false
	}
	inner, err := parse(data)
	return inner, err == nil
}

func walkObject(object map[string]any, at position, visit visitor) map[string]any {
	if kind, ok := object["kind"].(string); ok && at.kind == "" {
		at.kind = kind
	}
	// A read's data is ours, and a ConfigMap's the user's.
	userMap := slices.Contains(userMaps, at.field) && (at.field != "data" || at.kind == state.ConfigMaps.Name)
	copied := make(map[string]any, len(object))
	for key, value := range object {
		redactedKey := visit(key, position{kind: at.kind, field: at.field, isKey: true, userMap: userMap})
		copied[redactedKey] = walk(value, position{kind: at.kind, field: key, userMap: userMap}, visit)
	}
	return copied
}
