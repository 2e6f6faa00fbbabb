package argocd

import (
	"fmt"
	"regexp"
	"strings"
	"text/template"

	sprig "github.com/go-task/slim-sprig/v3"
)

// fill returns a copy of a template in which each string has its parameters.
func (s sourceApplicationSet) fill(written any, parameters sourceParameters) (any, bool) {
	ok := true
	var fill func(any) any
	fill = func(value any) any {
		switch value := value.(type) {
		case string:
			text, err := s.fillText(value, parameters)
			ok = ok && err == nil
			return text
		case []any:
			filled := make([]any, len(value))
			for i, element := range value {
				filled[i] = fill(element)
			}
			return filled
		case map[string]any:
			filled := map[string]any{}
			for key, field := range value {
				filled[fmt.Sprint(fill(key))] = fill(field)
			}
			return filled
		}
		return value
	}
	filled := fill(written)
	return filled, ok
}

var sourcePlaceholder = regexp.MustCompile(`\{\{[^{}]*\}\}`)

// sourceFunctions read neither the environment nor the network.
var sourceFunctions = sprig.HermeticTxtFuncMap()

func (s sourceApplicationSet) fillText(text string, parameters sourceParameters) (string, error) {
	switch {
	case !strings.Contains(text, "{{"):
		return text, nil
	case !s.GoTemplate:
		return sourcePlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
			if value, found := sourceLookUp(parameters, strings.Trim(placeholder, "{} ")); found {
				return fmt.Sprint(value)
			}
			return placeholder
		}), nil
	}
	parsed, err := template.New("").Funcs(sourceFunctions).Funcs(template.FuncMap{"normalize": sourceNormalize}).Parse(text)
	if err != nil {
		return "", err
	}
	var filled strings.Builder
	err = parsed.Execute(&filled, parameters)
	return filled.String(), err
}

// sourceLookUp takes a name such as cluster.address, whose dots may lead into nested parameters.
func sourceLookUp(parameters sourceParameters, name string) (any, bool) {
	if value, found := parameters[name]; found {
		return value, true
	}
	first, rest, _ := strings.Cut(name, ".")
	if nested, isNested := parameters[first].(map[string]any); isNested {
		return sourceLookUp(nested, rest)
	}
	return nil, false
}
