package istio

import (
	"io"
	"slices"
	"strings"

	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// injectorConfigName is that of the default revision. Those of others end in "-REVISION".
const injectorConfigName = "istio-sidecar-injector"

// policy is how an injector chooses among the pods that its webhook is called for.
type policy struct {
	Policy string                 `json:"policy,omitempty"`
	Never  []metav1.LabelSelector `json:"neverInjectSelector,omitempty"`
	Always []metav1.LabelSelector `json:"alwaysInjectSelector,omitempty"`
}

// injectorPolicy keeps only that of the injector's ConfigMap, whose templates are large. Its name is "namespace/name".
var injectorPolicy = check.DefineReading(check.Reading{
	Verb: "istio-injector-policy", What: "policy of Istio's injector",
	Path: func(key string) string {
		namespace, name, _ := strings.Cut(key, "/")
		return "/api/v1/namespaces/" + namespace + "/configmaps/" + name
	},
	InObject: func(kind *state.Kind, object state.Object) string {
		if meta := object.Metadata(); kind == state.ConfigMaps.Kind && strings.HasPrefix(meta.Name, injectorConfigName) {
			return meta.Key()
		}
		return ""
	},
}, func(reply io.Reader) (policy, error) {
	var configMap struct{ Data struct{ Config string } }
	var p policy
	if err := json.NewDecoder(reply).Decode(&configMap); err != nil {
		return p, err
	}
	err := yaml.Unmarshal([]byte(configMap.Data.Config), &p)
	return p, err
})

// isDeclined reports that the injector's own settings leave the pod out. It is false if they cannot be read.
func (l *leftOut) isDeclined(v *state.View) bool {
	service := l.webhook.Client.Service
	if service == nil || choiceOf(l.pod) != "" {
		return false
	}
	// The injector's Service is istiod, or istiod-REVISION, also for a tag.
	name := injectorConfigName + strings.TrimPrefix(service.Name, "istiod")
	p, _ := injectorPolicy.Get(v.Quietly(), state.Key(service.Namespace, name))
	selects := func(selector metav1.LabelSelector) bool {
		return selector.Size() > 0 && l.pod.Labels().Match(&selector)
	}
	return slices.ContainsFunc(p.Never, selects) || p.Policy == "disabled" && !slices.ContainsFunc(p.Always, selects)
}
