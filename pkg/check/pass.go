package check

import (
	"cmp"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Pass is one run of one rule: what it may read, what the user said, and where it reports.
type Pass struct {
	*state.View
	Settings

	rule   *Rule
	result Result
}

// Result is what a rule has said in one pass.
type Result struct {
	Findings  []Finding
	Usage     []Usage
	NodeUsage []NodeUsage
	// Stuck are pods that are stuck for a reason that is no finding of a scan.
	Stuck []state.Ref
	// Status is never Incomplete: the gaps of the view decide that.
	Status Status
	Reason string
}

// Status says whether a rule could do its work.
type Status string

// The statuses.
const (
	Ran           Status = "ran"
	NotApplicable Status = "not-applicable"
	Skipped       Status = "skipped"
	Incomplete    Status = "incomplete"
)

// NewPass is for the code that runs rules. A rule is handed its pass.
func NewPass(rule *Rule, v *state.View, settings Settings) *Pass {
	return &Pass{View: v, Settings: settings, rule: rule, result: Result{Status: Ran}}
}

// Result returns what has been reported so far.
func (p *Pass) Result() Result { return p.result }

// Settings is what the user said that rules may depend on.
type Settings struct {
	// Connection holds the flags that point a suggested command at this cluster.
	Connection []string
	// Dump holds --from and --assume-complete, and Evidence holds --evidence. Only our own commands take them.
	Dump, Evidence []string
	// Kubelets holds the flags that say how kubelets are reached.
	Kubelets []string
	// Keep lists the pods, as namespace/name, that are to survive a clash.
	Keep []string
	// Change is set under preflight.
	Change *Change
	// Inspected is the object that `inspect` is asked about.
	Inspected state.Ref
}

// Report adds a finding. Its rule and ID are filled in, and where they are
// empty so are its severity, confidence, origin and advice. The commands that its advice names get the user's flags.
func (p *Pass) Report(f Finding) {
	f.Rule, f.ID = p.rule.ID, FindingID(p.rule.ID, f.Subject)
	f.Severity = cmp.Or(f.Severity, p.rule.Severity)
	f.Confidence = cmp.Or(f.Confidence, Confirmed)
	f.Origin = cmp.Or(f.Origin, FromCluster)
	f.Repairable = f.Plan != nil
	if len(f.Advice) == 0 {
		f.Advice = []Advice{Say(p.rule.Advice)}
	}
	f.Advice = slices.Clone(f.Advice) // Findings may share it.
	for i := range f.Advice {
		f.Advice[i].Text = p.WithFlags(f.Advice[i].Text)
	}
	if f.Details == nil {
		f.Details = map[string]string{}
	}
	f.Nodes = slices.DeleteFunc(append([]string{}, f.Nodes...), func(node string) bool { return node == "" })
	slices.Sort(f.Nodes)
	f.Nodes = slices.Compact(f.Nodes)
	f.Objects = append([]state.Ref{}, f.Objects...)
	f.Evidence = append([]string{}, f.Evidence...)
	if len(p.result.Findings) == cap(p.result.Findings) {
		p.result.Findings = slices.Grow(p.result.Findings, len(p.result.Findings)) // Findings are large, and append grows by only a quarter.
	}
	p.result.Findings = append(p.result.Findings, f)
}

// CountStuck adds a pod to those that the report only counts.
func (p *Pass) CountStuck(pod *state.Pod) {
	p.result.Stuck = append(p.result.Stuck, state.Pods.Ref(pod))
}

// NotApplicable says that the cluster does not run the rule's system. A gap outranks it.
func (p *Pass) NotApplicable(reason string) { p.result.Status, p.result.Reason = NotApplicable, reason }

// Skip says that the rule's evidence is one we may not read. A gap outranks it.
func (p *Pass) Skip(reason string) { p.result.Status, p.result.Reason = Skipped, reason }

// ID is the id that this rule's finding on a subject has.
func (p *Pass) ID(subject string) string { return FindingID(p.rule.ID, subject) }
