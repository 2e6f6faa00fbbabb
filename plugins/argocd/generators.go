package argocd

import (
	"maps"

	json "github.com/go-json-experiment/json/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
)

type sourceApplicationSet struct {
	GoTemplate    bool              `json:"goTemplate"`
	Generators    []sourceGenerator `json:"generators"`
	Template      map[string]any    `json:"template"`
	TemplatePatch string            `json:"templatePatch"`
	SyncPolicy    struct {
		Preserves bool `json:"preserveResourcesOnDeletion"`
	} `json:"syncPolicy"`
}

// sourceParameters are what the template gets for one Application.
type sourceParameters = map[string]any

type sourceGenerator struct {
	Selector *struct{} `json:"selector"`
	List     *struct {
		Elements     []sourceParameters `json:"elements"`
		ElementsYAML string             `json:"elementsYaml"`
		Template     map[string]any     `json:"template"`
	} `json:"list"`
	Git    *sourceGit `json:"git"`
	Matrix *struct {
		Generators []any          `json:"generators"`
		Template   map[string]any `json:"template"`
	} `json:"matrix"`
}

// sourcesOfApplicationSet generates Applications, as far as the generators need nothing but the input.
func sourcesOfApplicationSet(deployer []byte, namespace string, in deploy.Repository) ([]deploy.Source, bool) {
	var object struct {
		Spec sourceApplicationSet `json:"spec"`
	}
	if json.Unmarshal(deployer, &object) != nil || object.Spec.TemplatePatch != "" {
		return nil, false
	}
	set := object.Spec
	source, whole := deploy.Source{Namespace: namespace}, len(set.Generators) > 0
	for _, generator := range set.Generators {
		all, ok := set.generate(generator, in)
		whole = whole && ok
		for _, parameters := range all {
			if app, ok := set.application(parameters, namespace); ok {
				source.Objects = append(source.Objects, app)
			} else {
				whole = false
			}
		}
	}
	return []deploy.Source{source}, whole
}

func (s sourceApplicationSet) application(parameters sourceParameters, namespace string) ([]byte, bool) {
	filled, ok := s.fill(s.Template, parameters)
	app, _ := filled.(map[string]any)
	meta, hasMeta := app["metadata"].(map[string]any)
	if !ok || !hasMeta {
		return nil, false
	}
	app["apiVersion"], app["kind"], meta["namespace"] = applications.APIVersion(), applications.Name, namespace
	if meta["finalizers"] == nil && !s.SyncPolicy.Preserves {
		meta["finalizers"] = []string{resourcesFinalizer}
	}
	return check.JSON(app), true
}

func (s sourceApplicationSet) generate(g sourceGenerator, in deploy.Repository) ([]sourceParameters, bool) {
	switch {
	case g.Selector != nil:
	case g.List != nil && g.List.Template == nil:
		var more []sourceParameters
		err := yaml.Unmarshal([]byte(g.List.ElementsYAML), &more)
		return append(g.List.Elements, more...), err == nil
	case g.Git != nil && g.Git.Template == nil:
		return s.generateFromGit(g.Git, in)
	case g.Matrix != nil && g.Matrix.Template == nil && len(g.Matrix.Generators) == 2:
		return s.multiply(g.Matrix.Generators[0], g.Matrix.Generators[1], in)
	}
	return nil, false
}

// multiply is the matrix generator. The second generator may use the parameters of the first.
func (s sourceApplicationSet) multiply(first, second any, in deploy.Repository) ([]sourceParameters, bool) {
	generate := func(written any) ([]sourceParameters, bool) {
		var g sourceGenerator
		if json.Unmarshal(check.JSON(written), &g) != nil {
			return nil, false
		}
		return s.generate(g, in)
	}
	rows, ok := generate(first)
	var product []sourceParameters
	for _, row := range rows {
		filled, isFilled := s.fill(second, row)
		columns, isGenerated := generate(filled)
		ok = ok && isFilled && isGenerated
		for _, column := range columns {
			both := sourceParameters{}
			maps.Copy(both, column)
			maps.Copy(both, row)
			product = append(product, both)
		}
	}
	return product, ok
}
