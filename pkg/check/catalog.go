package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Catalog is the plugins that a program was built with.
type Catalog []Plugin

// Rules returns every rule, in order.
func (c Catalog) Rules() []*Rule {
	var rules []*Rule
	for _, plugin := range c {
		rules = append(rules, plugin.Rules...)
	}
	return rules
}

// Rule finds a rule by ID, or returns nil.
func (c Catalog) Rule(id string) *Rule {
	for i := range c {
		for _, rule := range c[i].Rules {
			if rule.ID == id {
				return rule
			}
		}
	}
	return nil
}

// Schema returns the built-in kinds and whatever the plugins add.
func (c Catalog) Schema() *state.Schema {
	schema := state.NewSchema()
	for _, plugin := range c {
		for _, key := range plugin.Annotations {
			schema.Annotations[key] = true
		}
		for _, key := range plugin.ConfigKeys {
			schema.ConfigKeys[key] = true
		}
		for _, name := range plugin.ArgsOf {
			schema.ArgsOf[name] = true
		}
		for _, provide := range plugin.Provides {
			provide(schema)
		}
		for _, rule := range plugin.Rules {
			rule.Inputs.AddTo(schema)
		}
		plugin.Reads.AddTo(schema)
	}
	return schema
}

// AddTo makes a schema understand what the inputs declare.
func (in Inputs) AddTo(schema *state.Schema) {
	for _, kind := range in.Kinds() {
		if !slices.Contains(schema.Kinds, kind) {
			schema.Kinds = append(schema.Kinds, kind)
		}
	}
	for _, reading := range in.Readings {
		if ReadingFor(schema, reading.Verb) == nil {
			Readings.Provide(reading)(schema)
		}
	}
}

// Reads returns what the plugins' provisions may read, whichever rules run.
func (c Catalog) Reads() Inputs {
	var inputs Inputs
	for _, plugin := range c {
		inputs = inputs.With(Inputs{OnDemand: plugin.Reads.Kinds()}).With(plugin.Reads)
	}
	return inputs
}

// Match returns the rules that a plugin name or a rule ID stands for.
func (c Catalog) Match(name string) ([]*Rule, error) {
	rules := slices.DeleteFunc(c.Rules(), func(rule *Rule) bool { return rule.ID != name && rule.Plugin() != name })
	if len(rules) > 0 {
		return rules, nil
	}
	if similar := c.similar(name); similar != "" {
		return nil, fmt.Errorf("unknown rule or plugin %q; did you mean %s?", name, similar)
	}
	return nil, fmt.Errorf("unknown rule or plugin %q; `kubectl safety explain` lists them", name)
}

// Select applies --rules and --skip. An opt-in rule must be named by its ID.
func (c Catalog) Select(only, skip []string) ([]*Rule, error) {
	for _, name := range slices.Concat(only, skip) {
		if _, err := c.Match(name); err != nil {
			return nil, err
		}
	}
	rules := slices.DeleteFunc(c.Rules(), func(rule *Rule) bool {
		wanted := slices.Contains(only, rule.ID) || !rule.OptIn && (len(only) == 0 || slices.Contains(only, rule.Plugin()))
		return !wanted || slices.Contains(skip, rule.ID) || slices.Contains(skip, rule.Plugin())
	})
	if len(rules) == 0 {
		return nil, fmt.Errorf("--skip %s leaves no rule to run", strings.Join(skip, ","))
	}
	return rules, nil
}

// similar returns the known name nearest to a misspelt one, if any is near.
func (c Catalog) similar(name string) string {
	best, least := "", 4
	for _, rule := range c.Rules() {
		if strings.HasSuffix(rule.ID, "."+name) {
			return rule.ID
		}
		for _, known := range []string{rule.ID, rule.Plugin()} {
			if distance := levenshtein.ComputeDistance(name, known); distance < least {
				best, least = known, distance
			}
		}
	}
	return best
}
