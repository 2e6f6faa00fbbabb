package flux

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	json "github.com/go-json-experiment/json/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/deploy"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// sourceVariables are those of a postBuild.
type sourceVariables struct {
	Values map[string]string
	// Incomplete means that there are more, in a Secret or in a ConfigMap that is not in the input.
	Incomplete bool
}

func (k sourceKustomization) variables(namespace string, in deploy.Repository) sourceVariables {
	variables := sourceVariables{Values: map[string]string{}}
	if k.PostBuild == nil {
		return variables
	}
	for _, from := range k.PostBuild.From {
		if found := from.find(namespace, in); found != nil {
			maps.Copy(variables.Values, found.Data)
		} else {
			variables.Incomplete = true
		}
	}
	for name, value := range k.PostBuild.Substitute {
		variables.Values[name] = fmt.Sprint(value)
	}
	return variables
}

// sourceHoldsData are the kinds whose names decide what becomes of data.
var sourceHoldsData = []string{
	state.Claims.Name, state.Volumes.Name, state.StatefulSets.Name, state.Namespaces.Name, kustomizations.Name, helmReleases.Name,
}

// substitute fills in variables as Flux does. One that is not known, and has no default, stays as it is written.
func (v sourceVariables) substitute(object []byte) ([]byte, error) {
	var header state.Header
	const key = "kustomize.toolkit.fluxcd.io/substitute"
	if !bytes.Contains(object, []byte("$")) || json.Unmarshal(object, &header) == nil && says(&header.Meta, key, "disabled") {
		return object, nil
	}
	// Flux works on YAML, where a variable can become a number.
	text, err := yaml.JSONToYAML(object)
	if err != nil {
		return nil, err
	}
	filled, err := envsubst.Eval(string(text), func(name string) (string, bool) {
		value, isKnown := v.Values[name]
		if !isKnown && v.Incomplete && !regexp.MustCompile(`\$\{`+regexp.QuoteMeta(name)+`:?[-=]`).Match(text) {
			value = "${" + name + "}"
		}
		return strings.ReplaceAll(value, "\n", ""), true
	})
	if err == nil {
		object, err = yaml.YAMLToJSON([]byte(filled))
	}
	if err != nil {
		return nil, fmt.Errorf("its variables cannot be substituted (%w); correct them, or write $$ for a dollar sign", err)
	}
	if json.Unmarshal(object, &header) == nil && slices.Contains(sourceHoldsData, header.Kind) && strings.Contains(header.Key(), "${") {
		return object, fmt.Errorf("the name of this %s has a variable from a Secret, or from a ConfigMap that is not in the input; set it under postBuild.substitute", header.Kind)
	}
	return object, nil
}
