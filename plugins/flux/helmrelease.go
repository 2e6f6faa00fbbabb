package flux

import (
	"cmp"
	"path"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/chart"
)

var helmReleases = state.Define[helmRelease](kind("helm", "v2", "HelmRelease", "helmreleases"))

func helmReleaseTool() *deploy.Tool {
	tool := chart.Tool("Flux")
	tool.Kind = helmReleases.Kind
	tool.ReleaseOf = func(_ *state.View, object *state.Header) (state.Ref, bool) {
		ref, marked := labelledBy(helmReleases.Kind, object)
		// The CRDs in a chart's crds folder get the labels too, and are no part of the release.
		isInstalledOnly := object.Kind == state.DefinitionType.Kind && !object.Annotations.Has(chart.ReleaseName)
		return ref, marked && !isInstalledOnly
	}
	return tool
}

// helmRelease keeps only a digest of its values, which may hold secrets.
type helmRelease struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Suspend          bool   `json:"suspend,omitempty"`
		ReleaseName      string `json:"releaseName,omitempty"`
		TargetNamespace  string `json:"targetNamespace,omitempty"`
		StorageNamespace string `json:"storageNamespace,omitempty"`
		Chart            struct {
			Spec struct {
				Chart       string    `json:"chart,omitempty"`
				Version     string    `json:"version,omitempty"`
				Source      reference `json:"sourceRef,omitzero"`
				ValuesFiles []string  `json:"valuesFiles,omitempty"`
			} `json:"spec,omitzero"`
		} `json:"chart,omitzero"`
		ChartRef reference `json:"chartRef,omitzero"`
		Upgrade  struct {
			OnNewChartName string `json:"chartNameChangeStrategy,omitempty"`
			Remediation    struct {
				Strategy    string `json:"strategy,omitempty"`
				Retries     int    `json:"retries,omitempty"`
				AlsoTheLast bool   `json:"remediateLastFailure,omitempty"`
			} `json:"remediation,omitzero"`
		} `json:"upgrade,omitzero"`

		KubeConfig    state.Digest `json:"kubeConfig,omitempty"`
		Values        state.Digest `json:"values,omitempty"`
		ValuesFrom    []reference  `json:"valuesFrom,omitempty"`
		PostRenderers state.Digest `json:"postRenderers,omitempty"`
	} `json:"spec"`
}

func (h *helmRelease) Settings() deploy.Settings {
	spec, template := h.Spec, h.Spec.Chart.Spec
	settings := deploy.Settings{Identity: []deploy.Field{
		{Name: "release name", Value: cmp.Or(spec.ReleaseName, defaultReleaseName(spec.TargetNamespace, h.Name))},
		{Name: "target namespace", Value: cmp.Or(spec.TargetNamespace, h.Namespace)},
		{Name: "storage namespace", Value: cmp.Or(spec.StorageNamespace, h.Namespace)},
	}}
	// In a Git repository this is a path, whose last part need not be the chart's name.
	if template.Source.Kind == "HelmRepository" && spec.Upgrade.OnNewChartName != "InPlaceUpdate" {
		settings.Identity = append(settings.Identity, deploy.Field{Name: "chart", Value: path.Base(template.Chart)})
	}
	remediation := spec.Upgrade.Remediation
	settings.UninstallsOnFailure = remediation.Strategy == "uninstall" && (remediation.Retries != 0 || remediation.AlsoTheLast)
	settings.Remote = spec.KubeConfig != ""
	if !spec.Suspend {
		settings.Cascades = "by uninstalling its release"
	}
	source := cmp.Or(spec.ChartRef, template.Source).from(h.Namespace)
	settings.Inputs = []state.Ref{source}
	for _, values := range spec.ValuesFrom {
		settings.Inputs = append(settings.Inputs, values.from(h.Namespace))
	}
	content := []string{
		template.Chart, cmp.Or(template.Version, "*"), string(check.JSON(template.ValuesFiles)), string(check.JSON(settings.Inputs)),
		string(spec.Values), string(spec.PostRenderers), string(spec.KubeConfig),
	}
	settings.Content = state.DigestOf(check.JSON(content))
	if source.Kind == "HelmRepository" {
		settings.Inputs = settings.Inputs[1:] // It holds many versions, and the chart's own field chooses.
	}
	return settings
}

// defaultReleaseName is that of a HelmRelease without releaseName.
func defaultReleaseName(targetNamespace, name string) string {
	if targetNamespace == "" {
		return name
	}
	return targetNamespace + "-" + name
}
