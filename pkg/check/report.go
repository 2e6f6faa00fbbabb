package check

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// APIVersion is the version of every document that we write.
const APIVersion = "safety/v1"

const reportKind = "Report"

// Status says whether a rule could do its work.
type Status string

// The statuses.
const (
	Ran           Status = "ran"
	NotApplicable Status = "not-applicable"
	Skipped       Status = "skipped"
	Incomplete    Status = "incomplete"
)

// Coverage is one rule's account of itself.
type Coverage struct {
	Rule   string   `json:"rule"`
	Status Status   `json:"status"`
	Reason string   `json:"reason"`
	Gaps   []string `json:"gaps"`
	// Causes are the Gaps, for programs.
	Causes []state.Gap `json:"causes,omitempty"`
}

// Report is the result of a scan. Its JSON is a public contract.
type Report struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Cluster    state.Cluster `json:"cluster"`
	Time       state.Time    `json:"time"`
	// Complete means that no rule is Incomplete.
	Complete bool       `json:"complete"`
	Findings []Finding  `json:"findings"`
	Coverage []Coverage `json:"coverage"`
	// Examined counts what was read, by resource name, and "kubelets".
	Examined map[string]int `json:"examined"`
	// Notices name optional evidence that we may not read.
	Notices []string `json:"notices,omitempty"`
	// Uninspected are the nodes whose kubelets were asked in vain.
	Uninspected []string `json:"uninspected,omitempty"`
	Pools       []Usage  `json:"pools,omitempty"`
	// NodeEvidence names the nodes whose evidence was used.
	NodeEvidence []string `json:"nodeEvidence,omitempty"`
	// Systems are the network and storage systems that were seen.
	Systems []System `json:"systems,omitempty"`
	// PassedOver are the files of a folder or an archive that were not used.
	PassedOver []PassedOver `json:"passedOver,omitempty"`
	// Namespace is set when only its findings are kept.
	Namespace string `json:"namespace,omitempty"`
	// Elsewhere counts the findings that do not involve Namespace.
	Elsewhere int `json:"elsewhere,omitempty"`
	// Suppressed are the findings that an ignore file hides.
	Suppressed []Suppressed `json:"suppressed,omitempty"`
	// Resolved are a baseline's findings that are gone; Unchecked, those we cannot tell.
	Resolved  []Finding `json:"resolved,omitempty"`
	Unchecked []Finding `json:"unchecked,omitempty"`
	// Verdict is set by preflight: PASS, FAIL or INCOMPLETE, as its exit code says.
	Verdict string `json:"verdict,omitempty"`
	// Manifests is set by preflight.
	Manifests *Manifests `json:"manifests,omitempty"`
	// Unrelated counts the cluster's findings that preflight left out, because the change does not touch them.
	Unrelated int `json:"unrelated,omitempty"`

	// replaced holds the findings for which another is shown.
	replaced []Finding
	// seen holds the ID of every finding, also of those that are not shown.
	seen map[string]bool
	// noticesOf holds the Notices of each rule.
	noticesOf map[string][]string
	// judged is what was looked at.
	judged map[Origin]bool
	// answered says of each Node whether its kubelet answered. It is nil if they were not all listed.
	answered map[string]bool
}

// How a finding stands to a baseline.
const (
	New      = "new"
	Existing = "existing"
)

// Suppressed is a hidden finding, with the reason given for hiding it.
type Suppressed struct {
	Finding
	Reason string `json:"reason"`
}

// Files is what a dump has to say besides its objects.
type Files struct {
	PassedOver []PassedOver
	Notices    []string
}

// PassedOver is a file that was not used.
type PassedOver struct {
	File   string `json:"file"`
	Reason string `json:"reason"`
}

// Manifests counts the objects given to preflight, and those of kinds it has rules for.
type Manifests struct {
	Read   int `json:"read"`
	Judged int `json:"judged"`
	// PassedOver counts the files in folders that hold no objects.
	PassedOver int `json:"passedOver,omitempty"`
	// Unrendered counts the objects that only stand for others, such as a HelmRelease.
	Unrendered int `json:"unrendered,omitempty"`
}

// KeepNamespace drops the findings that do not involve a namespace.
func (r *Report) KeepNamespace(namespace string) {
	dropped := r.narrow(func(f *Finding) bool { return !f.involves(namespace) })
	r.Namespace, r.Elsewhere = namespace, len(dropped)
}

// Fails reports whether a finding that the baseline does not excuse reaches a threshold.
func (r *Report) Fails(threshold Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity.AtLeast(threshold) && f.Baseline != Existing })
}

// Detached returns a copy that keeps none of the cluster's records in memory. No repair can be planned from it.
func (r *Report) Detached() *Report {
	detach := func(f Finding) Finding {
		f.Plan, f.unraised = nil, nil
		return f
	}
	detached := *r
	detached.Findings, detached.Suppressed, detached.replaced = []Finding{}, nil, nil
	for _, f := range r.Findings {
		detached.Findings = append(detached.Findings, detach(f))
	}
	for _, hidden := range r.Suppressed {
		detached.Suppressed = append(detached.Suppressed, Suppressed{Finding: detach(hidden.Finding), Reason: hidden.Reason})
	}
	return &detached
}
