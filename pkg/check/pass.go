package check

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Pass is one run of one rule over one look.
type Pass struct {
	*state.View
	Settings

	rule     *Rule
	findings []Finding
	usage    []Usage
	status   Status
	reason   string
}

// Settings is what the user said that rules may depend on.
type Settings struct {
	// Connection holds the flags that point a suggested command at this cluster.
	Connection []string
	// Keep lists the pods, as namespace/name, that are to survive a clash.
	Keep []string
	// Change is set under preflight.
	Change *Change
}

// Usage says how full an address pool is.
type Usage struct {
	Pool    string `json:"pool"`
	Range   string `json:"range"`
	Used    int    `json:"used"`
	Leaked  int    `json:"leaked"`
	Held    int    `json:"held"`
	Waiting int    `json:"waiting"`
}

// Report adds a finding. Its rule and ID are filled in, and where they are
// empty so are its severity, confidence, origin and advice.
func (p *Pass) Report(f Finding) {
	f.Rule, f.ID = p.rule.ID, FindingID(p.rule.ID, f.Subject)
	f.Severity = cmp.Or(f.Severity, p.rule.Severity)
	f.Confidence = cmp.Or(f.Confidence, Confirmed)
	f.Origin = cmp.Or(f.Origin, FromCluster)
	f.Repairable = f.Plan != nil
	f.Covers = slices.Clip(f.Covers)
	for _, rule := range p.rule.Supersedes {
		f.Covers = append(f.Covers, FindingID(rule, f.Subject))
	}
	if len(f.Advice) == 0 {
		f.Advice = []string{p.rule.Advice}
	}
	if f.Details == nil {
		f.Details = map[string]string{}
	}
	f.Nodes = slices.DeleteFunc(append([]string{}, f.Nodes...), func(node string) bool { return node == "" })
	slices.Sort(f.Nodes)
	f.Nodes = slices.Compact(f.Nodes)
	f.Objects = append([]state.Ref{}, f.Objects...)
	f.Evidence = append([]string{}, f.Evidence...)
	if len(p.findings) == cap(p.findings) {
		p.findings = slices.Grow(p.findings, len(p.findings)) // Findings are large, and append grows by only a quarter.
	}
	p.findings = append(p.findings, f)
}

// Measure adds a pool to the report.
func (p *Pass) Measure(usage Usage) { p.usage = append(p.usage, usage) }

// NotApplicable says that the cluster does not run the rule's system. A gap outranks it.
func (p *Pass) NotApplicable(reason string) { p.status, p.reason = NotApplicable, reason }

// Skip says that the rule's evidence is one we may not read. A gap outranks it.
func (p *Pass) Skip(reason string) { p.status, p.reason = Skipped, reason }

// Kubectl is an advice entry that runs kubectl against the scanned cluster.
func (s Settings) Kubectl(args ...string) string {
	return Command(slices.Concat([]string{"kubectl"}, args, s.Connection)...)
}

// Command is an advice entry that runs a command. Whatever the words hold, a
// POSIX shell sees them as text.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return "$ " + strings.Join(quoted, " ")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote makes one shell word. Characters that a terminal would act on become "?".
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	word = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, word)
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// ID is the id that this rule's finding on a subject has.
func (p *Pass) ID(subject string) string { return FindingID(p.rule.ID, subject) }

// SetRetain is the advice entry that makes a volume keep its data.
func (s Settings) SetRetain(volume string) string {
	return s.Kubectl("patch", "pv", volume, "-p", `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`)
}
