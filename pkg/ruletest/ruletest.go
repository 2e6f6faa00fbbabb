// Package ruletest runs a plugin's rules on fixtures, through the real file
// source, runner and planner.
package ruletest

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func load(t *testing.T, schema *state.Schema, objects Objects) source.Source {
	t.Helper()
	list := `{"apiVersion": "v1", "kind": "List", "items": ` + fixture.JSON(objects) + `}`
	loaded, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(list), Schema: schema, AssumeComplete: true, ForManifests: true})
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// Run checks each case. Every rule of the plugin is on, so a case also shows that
// the others stay silent. What the catalog given to Main provides is in force, as in the binary.
func Run(t *testing.T, plugin check.Plugin, cases map[string]Case) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { cases[name].run(t, plugin) })
	}
}

func (c Case) run(t *testing.T, plugin check.Plugin) {
	whole := catalogWith(plugin)
	runner := c.runner(t, whole, check.Catalog{plugin})
	if c.Probe != nil {
		c.probe(t, runner, plugin)
		return
	}
	result, planned := c.scanAndPlan(t, whole, runner)
	c.checkReport(t, result.Report)
	if err := c.checkPlan(planned); err != nil {
		t.Error(err)
	}
	seen.record(result.Report)
	c.checkRules(t, whole, runner, result.Latest)
	c.checkWithheld(t, whole, runner, result)
	c.checkCommands(t, whole, plugin, planned)
	// A redacted node does not have the name that the user has confirmed, or asked about.
	if runner.Settings.Change == nil && c.Attest.PoweredOff == nil && c.Inspect.Name == "" {
		c.checkRedacted(t, whole, plugin, result.Report)
	}
}

// Plan scans with every rule of a catalog and plans, for a test that makes its own assertions.
func (c Case) Plan(t *testing.T, whole check.Catalog) *api.Plan {
	_, planned := c.scanAndPlan(t, whole, c.runner(t, whole, whole))
	return planned
}

func (c Case) runner(t *testing.T, whole, tested check.Catalog) *scan.Runner {
	rules, err := tested.Select(c.Rules, nil)
	if err != nil {
		t.Fatal(err)
	}
	world := c.world(t, whole.Schema())
	runner := &scan.Runner{Source: world, Schema: world.schema, Settings: check.Settings{Keep: c.Keep, Inspected: c.Inspect, Change: c.change(t, world.schema)}}
	runner.PoweredOff = c.Attest.PoweredOff
	runner.Settle = 15 * time.Second // The default of --settle. A case does not wait, but Since is judged by it.
	for _, rule := range rules {
		if runner.Settings.Change == nil && rule.Judges(check.FromCluster) || c.Manifests != nil && rule.Judges(check.FromManifest) ||
			c.Drain != nil && rule.Judges(check.FromDrain) {
			runner.Rules = append(runner.Rules, rule)
		}
	}
	return runner
}

func (c Case) scanAndPlan(t *testing.T, whole check.Catalog, runner *scan.Runner) (*scan.Result, *api.Plan) {
	result, err := scan.Run(t.Context(), runner, scan.Filter{})
	if err != nil {
		t.Fatal(err)
	}
	session := &plan.Session{
		Runner: runner, Catalog: whole, Attest: guard.Attestations(c.Attest), Unattended: c.Unattended, Args: []string{"repair"},
		Progress: func(string) {}, Log: func(string) {},
	}
	planned, err := session.Plan(t.Context(), result)
	if err != nil {
		t.Fatal(err)
	}
	return result, &planned.Plan
}

func (c Case) change(t *testing.T, schema *state.Schema) *check.Change {
	if c.Manifests == nil && c.Drain == nil {
		return nil
	}
	read := func(objects Objects) *check.Manifests {
		if objects == nil {
			return nil
		} else if len(objects) == 0 {
			return check.NoManifests()
		}
		options := dump.ManifestOptions{Paths: []string{"-"}, Stdin: strings.NewReader(fixture.JSON(objects)), Schema: schema, Namespace: "default"}
		manifests, _, err := dump.ReadManifests(options)
		if err != nil {
			t.Fatal(err)
		}
		return manifests
	}
	change := &check.Change{
		Drain: c.Drain, Offline: c.Offline, Proposed: cmp.Or(read(c.Manifests), check.NoManifests()),
		Base: read(c.Base), Deleted: read(c.Deleted), Uninstalled: read(c.Uninstalled),
		Partial: slices.Contains(c.Flags, "partial"), Prune: slices.Contains(c.Flags, "prune"), Force: slices.Contains(c.Flags, "force"),
	}
	if c.Source != nil {
		change.Source = state.New(0)
		var needs []state.Need
		for _, kind := range check.SourceKinds() {
			needs = append(needs, state.Need{Verb: state.List, Kind: kind})
		}
		answers, _ := load(t, schema, slices.Concat(last(c.Source), Objects{fixture.Node("old-node"), fixture.Pod("bystander", "old-node")})).Fetch(t.Context(), needs)
		change.Source.Apply(answers...)
	}
	return change
}

func nameOf(object fixture.Object) string {
	group, _ := path.Split(object.Text("apiVersion"))
	return group + object.Text("kind") + " " + state.Key(object.Namespace(), object.Name())
}

// last keeps the later of two namesakes.
func last(objects Objects) Objects {
	byName := map[string]fixture.Object{}
	for _, object := range objects {
		byName[nameOf(object)] = object
	}
	return slices.Collect(maps.Values(byName))
}
