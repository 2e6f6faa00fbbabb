package state

// gitOpsMarks are the labels and annotations by which GitOps tools know their objects.
var gitOpsMarks = []struct{ key, tool string }{
	{"argocd.argoproj.io/tracking-id", "Argo CD"},
	{"argocd.argoproj.io/instance", "Argo CD"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"helm.toolkit.fluxcd.io/name", "Flux"},
	{"objectset.rio.cattle.io/id", "Fleet"},
	{"configmanagement.gke.io/managed", "Config Sync"},
	// Argo CD's mark before version 3. Helm charts set it too.
	{"app.kubernetes.io/instance", "Argo CD or Helm"},
}

// GitOps returns the tool that keeps the object as a repository has it, or "".
func (m *Meta) GitOps() string {
	for _, mark := range gitOpsMarks {
		if m.Labels().Has(mark.key) || m.Annotations.Has(mark.key) {
			return mark.tool
		}
	}
	return ""
}
