package istio

import (
	"cmp"
	"slices"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

const revisionLabel = "istio.io/rev"

func isIstiod(pod *state.Pod) bool { return pod.Labels().Get("app") == "istiod" }

// injectorWorks needs a Ready istiod of each revision that could inject the pod's replacement.
func injectorWorks(v *state.View, pod *state.Pod) error {
	if !state.Pods.Any(v, isIstiod) {
		return nil // The control plane is outside the cluster.
	}
	var revisions []string
	for _, istiod := range state.Pods.Where(v, isIstiod) {
		if !istiod.Finished() {
			revisions = append(revisions, istiod.Labels().Get(revisionLabel))
		}
	}
	if len(revisions) == 0 {
		return cni.NeedInjector(v, "istiod", isIstiod)
	}
	// Any other name is a tag, which can point at any revision.
	if asked := askedRevision(v, pod); asked != "" && (slices.Contains(revisions, asked) || asked == injectedBy(pod)) {
		revisions = []string{asked}
	}
	for _, revision := range revisions {
		serves := func(other *state.Pod) bool { return isIstiod(other) && other.Labels().Get(revisionLabel) == revision }
		if err := cni.NeedInjector(v, "istiod of revision "+cmp.Or(revision, "default"), serves); err != nil {
			return err
		}
	}
	return nil
}

// askedRevision returns the revision or tag that labels choose for a pod, or "" for the default.
func askedRevision(v *state.View, pod *state.Pod) string {
	switch namespace := state.Namespaces.Find(v, "", pod.Namespace); {
	case namespace == nil:
	case namespace.Labels().Has("istio-injection"):
		return "" // That outranks both revision labels.
	case namespace.Labels().Has(revisionLabel):
		return namespace.Labels().Get(revisionLabel)
	}
	return pod.Labels().Get(revisionLabel)
}

func injectedBy(pod *state.Pod) string {
	var status struct {
		Revision string `json:"revision"`
	}
	_ = json.Unmarshal([]byte(pod.Annotations.Get(sidecarKey)), &status) // A damaged status names no revision.
	return status.Revision
}
