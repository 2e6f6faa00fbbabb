// Package ruletest runs a plugin's rules on fixtures, through the real file
// source, runner and planner.
package ruletest

import (
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Objects is what a cluster or a manifest holds.
type Objects = []fixture.Object

// Case is a cluster, and everything that the plugin should say about it.
type Case struct {
	// Objects gets the Ready nodes node-1 and node-2, unless it has namesakes. Of
	// two namesakes the later counts. A Ready node has a fresh Lease and a kubelet
	// that runs its pods; any other has neither.
	Objects Objects
	// Later changes Objects for the second look.
	Later Objects
	// Ghosts are run by their node's kubelet; Lost are not.
	Ghosts, Lost Objects
	// Forced makes it a run of `watch`, which saw these pods deleted by force.
	Forced Objects
	// WithoutLease is a node whose kubelet stopped before it made one.
	WithoutLease string
	// Kubelets overrides how a node's kubelet answers.
	Kubelets map[string]state.Outcome
	// Pages holds the log or metrics of pods, by "name" or "name:port". A leading "!" makes it an error, with the rest as its state.Cause.
	Pages  map[string]string
	Caches []state.Cache
	// Evidence is what was collected on nodes; see NodeEvidence. Local runs as `repair --local` does.
	Evidence Objects
	Local    bool
	// Forbidden is a kind that cannot be read.
	Forbidden *state.Kind

	// Manifests and Drain make it a preflight; Source is the old cluster.
	Manifests, Source Objects
	Drain             []string
	Offline           bool

	// Probe makes it a run of `probe` instead of a scan.
	Probe *Probe

	Rules  []string
	Keep   []string
	Attest repair.Attestations
	// Unattended plans as --yes does.
	Unattended bool

	// Want lists every finding, as "severity rule subject"; a "?" after the severity means suspected.
	Want []string
	// Says must appear in the prose of a finding.
	Says string
	// Steps, if set, lists the planned steps as "action Kind key".
	Steps []string
	// Blocked must appear in the reason or commands of a blocked finding, and nothing may be planned.
	Blocked string
	// Writes must appear in the JSON of a write that a step prepares.
	Writes string
	// Refused must appear in why a step refuses to prepare its write.
	Refused string
	// Notice must appear in a notice of the report.
	Notice string
	// Gap must appear in why a rule is incomplete.
	Gap        string
	Incomplete bool
}

func load(t *testing.T, schema *state.Schema, objects Objects) check.Source {
	t.Helper()
	list := `{"apiVersion": "v1", "kind": "List", "items": ` + fixture.JSON(objects) + `}`
	source, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(list), Schema: schema, AssumeComplete: true})
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// Run checks each case. Every rule of the plugin is on, so a case also shows that
// the others stay silent. What the whole catalog provides is in force, as in the binary.
func Run(t *testing.T, plugin check.Plugin, cases map[string]Case) {
	t.Helper()
	if catalog == nil {
		t.Fatal("this package needs a TestMain that calls ruletest.Main")
	}
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		t.Run(name, func(t *testing.T) { cases[name].run(t, plugin) })
	}
}

func (c Case) run(t *testing.T, plugin check.Plugin) {
	runner := c.runner(t, catalog, check.Catalog{plugin})
	if c.Probe != nil {
		c.probe(t, runner, plugin)
		return
	}
	scan, plan := c.scanAndPlan(t, catalog, runner)
	c.checkReport(t, scan.Report)
	c.checkPlan(t, plan)
	seen.record(scan.Report)
	c.checkRules(t, runner, scan.Latest())
	if runner.Settings.Change == nil {
		c.checkRedacted(t, plugin, scan.Report)
	}
}

// Plan scans with every rule of a catalog and plans, for a test that makes its own assertions.
func (c Case) Plan(t *testing.T, whole check.Catalog) *repair.Plan {
	_, plan := c.scanAndPlan(t, whole, c.runner(t, whole, whole))
	return plan
}

func (c Case) runner(t *testing.T, whole, tested check.Catalog) *check.Runner {
	rules, err := tested.Select(c.Rules, nil)
	if err != nil {
		t.Fatal(err)
	}
	world := c.world(t, whole.Schema())
	runner := &check.Runner{Source: world, Schema: world.schema, Settings: check.Settings{Keep: c.Keep, Change: c.change(t, world.schema)}}
	for _, rule := range rules {
		if runner.Settings.Change == nil && rule.Judges(check.FromCluster) || c.Manifests != nil && rule.Judges(check.FromManifest) ||
			c.Drain != nil && rule.Judges(check.FromDrain) {
			runner.Rules = append(runner.Rules, rule)
		}
	}
	return runner
}

func (c Case) scanAndPlan(t *testing.T, whole check.Catalog, runner *check.Runner) (*check.Scan, *repair.Plan) {
	scan, err := runner.Scan(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	session := &repair.Session{Runner: runner, Catalog: whole, Attest: c.Attest, Unattended: c.Unattended, Progress: func(string) {}, Log: func(string) {}}
	plan, err := session.Plan(t.Context(), scan)
	if err != nil {
		t.Fatal(err)
	}
	return scan, plan
}

func (c Case) change(t *testing.T, schema *state.Schema) *check.Change {
	if c.Manifests == nil && c.Drain == nil {
		return nil
	}
	change := &check.Change{Drain: c.Drain, Offline: c.Offline, Proposed: state.New(0)}
	if c.Manifests != nil {
		var err error
		list := io.Reader(strings.NewReader(fixture.JSON(c.Manifests)))
		if change.Proposed, _, err = dump.Manifests([]string{"-"}, list, schema, "default"); err != nil {
			t.Fatal(err)
		}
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
	return object.Text("kind") + " " + state.Key(object.Namespace(), object.Name())
}

// last keeps the later of two namesakes.
func last(objects Objects) Objects {
	byName := map[string]fixture.Object{}
	for _, object := range objects {
		byName[nameOf(object)] = object
	}
	return slices.Collect(maps.Values(byName))
}

func (c Case) checkReport(t *testing.T, report *check.Report) {
	var got []string
	for _, f := range report.Findings {
		severity := string(f.Severity)
		if f.Confidence == check.Suspected {
			severity += "?"
		}
		got = append(got, severity+" "+f.Rule+" "+f.Subject)
		if f.Summary == "" || len(f.Evidence) == 0 || len(f.Objects) == 0 || strings.Contains(fixture.JSON(f), "%!") {
			t.Errorf("a finding lacks a summary, evidence or objects, or is misformatted: %s", fixture.JSON(f))
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(c.Want))) {
		t.Errorf("findings:\n got %q\nwant %q", got, c.Want)
	}
	if prose := fixture.JSON(report.Findings) + fixture.JSON(report.Pools); !strings.Contains(prose, c.Says) {
		t.Errorf("nothing says %q: %s", c.Says, prose)
	}
	if notices := strings.Join(report.Notices, "\n"); !strings.Contains(notices, c.Notice) {
		t.Errorf("no notice says %q: %s", c.Notice, notices)
	}
	if report.Complete == c.Incomplete || !strings.Contains(fixture.JSON(report.Coverage), c.Gap) {
		t.Errorf("complete = %v: %s", report.Complete, fixture.JSON(report.Coverage))
	}
}

func (c Case) checkPlan(t *testing.T, plan *repair.Plan) {
	var steps []string
	for _, planned := range plan.Repairs {
		for _, step := range planned.Steps {
			steps = append(steps, string(step.Action)+" "+step.Target.String())
		}
	}
	if (c.Steps != nil || c.Blocked != "") && !slices.Equal(steps, c.Steps) {
		t.Errorf("steps:\n got %q\nwant %q\nblocked: %s", steps, c.Steps, fixture.JSON(plan.Blocked))
	}
	if blocked := fixture.JSON(plan.Blocked); !strings.Contains(blocked, c.Blocked) {
		t.Errorf("nothing is blocked with %q: %s", c.Blocked, blocked)
	}
}
