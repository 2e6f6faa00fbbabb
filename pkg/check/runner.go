package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Runner scans one source.
type Runner struct {
	Source Source
	Schema *state.Schema
	Rules  []*Rule
	// Settle is the wait before the second look.
	Settle time.Duration
	// Strict is --kubelets=require.
	Strict   bool
	Settings Settings
	// Uncited leaves the names of files out of the evidence.
	Uncited bool
	// Files goes into the report.
	Files Files
}

// Scan is a report, with the looks that it rests on.
type Scan struct {
	Report *Report
	Looks  []*state.State
}

// Latest returns the last look.
func (s *Scan) Latest() *state.State { return s.Looks[len(s.Looks)-1] }

// NewState starts an empty look.
func (r *Runner) NewState() *state.State {
	s := state.New(r.Source.Now())
	s.Strict, s.Schema = r.Strict, r.Schema
	s.Advisory = r.Settings.Change != nil
	return s
}

// Scan looks once, and a second time if something may be a passing state.
func (r *Runner) Scan(ctx context.Context) (*Scan, error) {
	if change := r.Settings.Change; change != nil && change.Source != nil {
		change.Source.Schema = r.Schema // The old cluster's drivers are understood like this one's.
	}
	first := r.NewState()
	passes, err := r.Look(ctx, first, r.Rules)
	if err != nil {
		return nil, err
	}
	scan, systems := &Scan{Looks: []*state.State{first}}, systemsIn(first)
	if err := r.lookAgain(ctx, scan, passes); err != nil {
		return nil, err
	}
	scan.Report = r.report(scan, passes)
	scan.Report.Systems = systems
	return scan, nil
}

func (r *Runner) report(scan *Scan, passes []*Pass) *Report {
	report := &Report{
		APIVersion: APIVersion, Kind: reportKind, Cluster: r.Source.Cluster(), Time: scan.Latest().Now,
		Complete: true, Findings: []Finding{}, Coverage: []Coverage{}, Examined: examined(scan.Looks[0]),
		Uninspected: uninspected(scan.Looks[0]), answered: answered(scan.Looks[0]), seen: map[string]bool{}, noticesOf: map[string][]string{},
		judged: map[Origin]bool{FromCluster: !r.Settings.Offline(), FromManifest: r.Settings.Change != nil, FromDrain: len(r.Settings.Draining()) > 0},
	}
	count := 0
	for _, pass := range passes {
		count += len(pass.findings)
	}
	findings := make([]Finding, 0, count)
	for _, pass := range passes {
		for _, f := range pass.findings {
			report.seen[f.ID] = true
			r.cite(&f, scan.Looks[0])
			findings = append(findings, f)
		}
		pass.findings = nil // Findings are large, so only one copy is kept.
		coverage := pass.coverage()
		report.Coverage = append(report.Coverage, coverage)
		report.noticesOf[pass.rule.ID] = pass.Notices()
		report.Complete = report.Complete && coverage.Status != Incomplete
		report.Notices = append(report.Notices, pass.Notices()...)
		report.Pools = append(report.Pools, pass.usage...)
	}
	report.merge(findings)
	report.PassedOver, report.Notices = r.Files.PassedOver, append(report.Notices, r.Files.Notices...)
	if len(report.Notices) == 0 {
		report.Notices = whyNothingRan(report.Coverage)
	}
	slices.Sort(report.Notices)
	report.Notices = slices.Compact(report.Notices)
	return report
}

// whyNothingRan keeps a choice of rules that all stood aside from reading as an all-clear.
func whyNothingRan(rules []Coverage) []string {
	var reasons []string
	for _, coverage := range rules {
		if coverage.Status == Ran || coverage.Status == Incomplete {
			return nil
		}
		reasons = append(reasons, "no rule ran: "+coverage.Reason)
	}
	return reasons
}

func (p *Pass) coverage() Coverage {
	coverage := Coverage{Rule: p.rule.ID, Status: p.status, Reason: p.reason, Gaps: []string{}}
	if gaps := p.Gaps(); len(gaps) > 0 {
		coverage.Status, coverage.Reason, coverage.Gaps = Incomplete, gaps[0], gaps
		coverage.Causes = p.TypedGaps()
	}
	return coverage
}

// cite names the files that a finding's objects were read from.
func (r *Runner) cite(f *Finding, s *state.State) {
	for _, ref := range f.Objects {
		kind := r.Schema.Kind(ref.APIVersion, ref.Kind)
		object := s.Find(kind, ref.Namespace, ref.Name)
		if r.Uncited || object == nil || object.Metadata().Source == nil || object.Metadata().UID != ref.UID {
			continue
		}
		source := object.Metadata().Source
		f.Evidence = append(f.Evidence, fmt.Sprintf("%s was read from %s.", ref, source))
		if f.Location == nil {
			f.Location = source
		}
	}
}

func uninspected(s *state.State) []string {
	var nodes []string
	for need, read := range s.EachRead() {
		if need.Verb == state.RunningPods && (read.Outcome == state.Failed || read.Outcome == state.Refused) {
			nodes = append(nodes, need.Name)
		}
	}
	slices.Sort(nodes)
	return nodes
}

func answered(s *state.State) map[string]bool {
	if read, _ := s.Read(state.Need{Verb: state.List, Kind: state.Nodes.Kind}); read.Outcome != state.Complete {
		return nil
	}
	nodes := map[string]bool{}
	for _, node := range s.Objects(state.Nodes.Kind) {
		name := node.Metadata().Name
		read, _ := s.Read(state.Need{Verb: state.RunningPods, Name: name})
		nodes[name] = read.Outcome == state.Complete
	}
	return nodes
}

func examined(s *state.State) map[string]int {
	counts := map[string]int{}
	for need, read := range s.EachRead() {
		switch {
		case need.Verb == state.List && need.Scope == state.Scope{} && len(s.Objects(need.Kind)) > 0:
			counts[countedAs(need.Kind, s.Schema)] = len(s.Objects(need.Kind))
		case need.Verb == state.RunningPods && read.Outcome == state.Complete:
			counts["kubelets"]++
		}
	}
	return counts
}

// countedAs is a kind's resource name. Where vendors share one, such as ippools, later kinds add their group.
func countedAs(kind *state.Kind, schema *state.Schema) string {
	if schema != nil {
		if i := slices.IndexFunc(schema.Kinds, func(other *state.Kind) bool { return other.Resource == kind.Resource }); i >= 0 && schema.Kinds[i] != kind {
			return kind.String()
		}
	}
	return kind.Resource
}
