package argocd

import (
	"cmp"
	"path"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var (
	applications    = state.Define[application](kind("Application", "applications"))
	applicationSets = state.Define[applicationSet](kind("ApplicationSet", "applicationsets"))
)

func kind(name, resource string) state.Kind {
	return state.Kind{
		Group: "argoproj.io", Version: "v1alpha1", Name: name, Resource: resource, Namespaced: true,
		Signs: &state.Signs{Words: []string{"argocd"}},
	}
}

// application keeps only a digest of its sources, because a chart's values may hold secrets.
type application struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Source      origin   `json:"source,omitzero"`
		Sources     []origin `json:"sources,omitempty"`
		Destination struct {
			Server    string `json:"server,omitempty"`
			Name      string `json:"name,omitempty"`
			Namespace string `json:"namespace,omitempty"`
		} `json:"destination"`
		SyncPolicy struct {
			Automated *struct {
				Enabled *bool `json:"enabled,omitempty"`
				Prune   bool  `json:"prune,omitempty"`
			} `json:"automated,omitempty"`
			Options []string `json:"syncOptions,omitempty"`
		} `json:"syncPolicy,omitzero"`
	} `json:"spec"`
	Status struct {
		ControllerNamespace string `json:"controllerNamespace,omitempty"`
		Resources           []struct {
			Group     string `json:"group,omitempty"`
			Kind      string `json:"kind,omitempty"`
			Namespace string `json:"namespace,omitempty"`
			Name      string `json:"name,omitempty"`
		} `json:"resources,omitempty"`
	} `json:"status,omitzero"`
}

// origin is one of an Application's sources.
type origin struct {
	Path, Revision string
	Content        state.Digest
}

func (o *origin) UnmarshalJSON(source []byte) error {
	var named struct{ Path, TargetRevision string }
	err := json.Unmarshal(source, &named)
	*o = origin{Path: named.Path, Revision: cmp.Or(named.TargetRevision, "HEAD"), Content: state.DigestOf(source)}
	return err
}

const resourcesFinalizer = "resources-finalizer.argocd.argoproj.io"

func (a *application) Settings() deploy.Settings {
	policy, to := a.Spec.SyncPolicy, a.Spec.Destination
	origins := append([]origin{a.Spec.Source}, a.Spec.Sources...)
	origins = slices.DeleteFunc(origins, func(o origin) bool { return o.Content == "" })
	settings := deploy.Settings{
		Pruning: deploy.PrunesOnRequest, Options: policy.Options, Namespace: to.Namespace,
		Remote: !slices.Contains([]string{"", "in-cluster", "https://kubernetes.default.svc"}, strings.TrimSuffix(cmp.Or(to.Server, to.Name), "/")),
	}
	content := []string{strconv.FormatBool(slices.Contains(policy.Options, "Force=true"))}
	if settings.Remote {
		content = append(content, to.Server, to.Name)
	}
	for _, o := range origins {
		content = append(content, string(o.Content))
		if o.Path != "" {
			settings.Revision += o.Revision
			settings.Path = path.Join("/", o.Path)
		}
	}
	if len(origins) > 1 && settings.Path != "" {
		settings.Path = "/" // Its objects may be from any folder.
	}
	settings.Content = state.DigestOf(check.JSON(content))
	switch automated := policy.Automated; {
	case declines(settings.Options, "Prune"):
		settings.Pruning = deploy.NeverPrunes
	case automated != nil && automated.Prune && (automated.Enabled == nil || *automated.Enabled):
		settings.Pruning = deploy.PrunesAtOnce
	}
	cascades := slices.ContainsFunc(a.Finalizers(), func(finalizer string) bool { return strings.HasPrefix(finalizer, resourcesFinalizer) })
	if cascades && !declines(settings.Options, "Delete") {
		settings.Cascades = "which has the finalizer " + resourcesFinalizer
	}
	return settings
}

func (a *application) lists(object *state.Header) bool {
	for _, resource := range a.Status.Resources {
		if state.Identity(resource) == object.Ref().Identity() {
			return true
		}
	}
	return false
}

var applicationSetTool = &deploy.Tool{
	Name: "Argo CD", Kind: applicationSets.Kind,
	ReleaseOf: func(_ *state.View, object *state.Header) (state.Ref, bool) {
		if !object.ControlledBy(applicationSets.Name) {
			return state.Ref{}, false
		}
		return applicationSets.Named(object.Namespace, object.Controller().Name), true
	},
}

type applicationSet struct {
	state.Meta `json:"metadata"`
	Spec       struct {
		Generators state.Digest `json:"generators,omitempty"`
		Template   state.Digest `json:"template,omitempty"`
		Patch      state.Digest `json:"templatePatch,omitempty"`
		SyncPolicy struct {
			ApplicationsSync string `json:"applicationsSync,omitempty"`
			Preserves        bool   `json:"preserveResourcesOnDeletion,omitempty"`
		} `json:"syncPolicy,omitzero"`
	} `json:"spec"`
}

func (s *applicationSet) Settings() deploy.Settings {
	spec := s.Spec
	settings := deploy.Settings{Content: state.DigestOf(check.JSON([]state.Digest{spec.Generators, spec.Template, spec.Patch}))}
	if !spec.SyncPolicy.Preserves {
		settings.Cascades = "which generated it"
	}
	if slices.Contains([]string{"create-only", "create-update"}, spec.SyncPolicy.ApplicationsSync) {
		settings.Pruning = deploy.NeverPrunes
	}
	return settings
}
