package istio

import (
	"encoding/json"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

const revisionLabel = "istio.io/rev"

func isIstiod(pod *state.Pod) bool { return pod.Labels.Get("app") == "istiod" }

// injectorWorks needs a Ready istiod of the revision that would inject the pod's replacement.
func injectorWorks(v *state.View, pod *state.Pod) error {
	if !state.Pods.Any(v, isIstiod) {
		return nil // The control plane is outside the cluster.
	}
	// A label can name a revision tag, which no pod carries.
	for _, revision := range revisionsOf(v, pod) {
		serves := func(other *state.Pod) bool { return isIstiod(other) && other.Labels.Get(revisionLabel) == revision }
		if revision != "" && state.Pods.Any(v, serves) {
			return cni.NeedInjector(v, "istiod of revision "+revision, serves)
		}
	}
	return cni.NeedInjector(v, "istiod", isIstiod)
}

// revisionsOf returns the revision that a pod's labels ask for, and then the one that injected it. Either can be "".
func revisionsOf(v *state.View, pod *state.Pod) []string {
	asked := pod.Labels.Get(revisionLabel)
	switch namespace := state.Namespaces.Find(v, "", pod.Namespace); {
	case namespace == nil:
	case namespace.Labels.Has("istio-injection"):
		asked = "" // That outranks both revision labels, and means whichever revision is the default.
	case namespace.Labels.Has(revisionLabel):
		asked = namespace.Labels.Get(revisionLabel)
	}
	var status struct {
		Revision string `json:"revision"`
	}
	_ = json.Unmarshal([]byte(pod.Annotations.Get(sidecarKey)), &status) // A damaged status names no revision.
	return []string{asked, status.Revision}
}
