// Package api has the documents that kubectl safety prints and stores, as plain types.
// Their JSON is a public contract, apart from the prose in it; docs/schemas describes it.
package api

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Version is the version of every document that we write.
const Version = "safety/v1"

// The kinds of the documents.
const (
	ReportKind       = "Report"
	FleetReportKind  = "FleetReport"
	InspectionKind   = "Inspection"
	ProbeResultKind  = "ProbeResult"
	PlanKind         = "RepairPlan"
	JournalEntryKind = "JournalEntry"
	HistoryKind      = "History"
)

// Coverage is one rule's account of itself.
type Coverage struct {
	Rule   string       `json:"rule"`
	Status check.Status `json:"status"`
	Reason string       `json:"reason"`
	Gaps   []string     `json:"gaps"`
	// Causes are the Gaps, for programs.
	Causes []state.Gap `json:"causes,omitempty"`
}

// Report is the result of a scan.
type Report struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Cluster    state.Cluster `json:"cluster"`
	Time       state.Time    `json:"time"`
	// Complete means that all that the question needs was looked at. It is false whenever exit code 3 applies.
	Complete bool            `json:"complete"`
	Findings []check.Finding `json:"findings"`
	Coverage []Coverage      `json:"coverage"`
	// Examined counts what was read, by resource name, and "kubelets".
	Examined map[string]int `json:"examined"`
	// Notices name what was left out without making the report incomplete, such as by the user's choice.
	Notices []string `json:"notices,omitempty"`
	// Uninspected are the nodes whose kubelets were asked in vain.
	Uninspected []string      `json:"uninspected,omitempty"`
	Pools       []check.Usage `json:"pools,omitempty"`
	// NodeRanges are the ranges from which single nodes serve their pods, where those do not grow on demand.
	NodeRanges []check.NodeUsage `json:"nodeRanges,omitempty"`
	// Stuck are the pods that have waited for 5 minutes for a reason that is no finding, such as a missing image. `inspect` explains them.
	Stuck []state.Ref `json:"stuck,omitempty"`
	// NodeEvidence names the nodes whose evidence was used.
	NodeEvidence []string `json:"nodeEvidence,omitempty"`
	// Systems are the network and storage systems that were seen.
	Systems []check.System `json:"systems,omitempty"`
	// PassedOver are the files of a folder or an archive that were not used.
	PassedOver []PassedOver `json:"passedOver,omitempty"`
	// Namespace is set when only its findings are kept.
	Namespace string `json:"namespace,omitempty"`
	// Elsewhere counts the findings that do not involve Namespace.
	Elsewhere int `json:"elsewhere,omitempty"`
	// Suppressed are the findings that an ignore file hides.
	Suppressed []Suppressed `json:"suppressed,omitempty"`
	// Resolved are a baseline's findings that are gone; Unchecked, those we cannot tell.
	Resolved  []check.Finding `json:"resolved,omitempty"`
	Unchecked []check.Finding `json:"unchecked,omitempty"`
	// Verdict is set by preflight.
	Verdict Verdict `json:"verdict,omitempty"`
	// Manifests is set by preflight.
	Manifests *Manifests `json:"manifests,omitempty"`
	// Unrelated counts the cluster's findings that preflight left out, because the change does not touch them.
	Unrelated int `json:"unrelated,omitempty"`
}

// Verdict is what the exit code of a scan says, as a word.
type Verdict string

// The verdicts.
const (
	Pass       Verdict = "PASS"
	Fail       Verdict = "FAIL"
	Incomplete Verdict = "INCOMPLETE"
)

// How a finding stands to a baseline.
const (
	New      = "new"
	Existing = "existing"
)

// Suppressed is a hidden finding, with the reason given for hiding it.
type Suppressed struct {
	check.Finding
	Reason string `json:"reason"`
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
	// Unfollowed counts those of them whose kind no plugin knows, so that nothing tells whether they hold data.
	Unfollowed int `json:"unfollowed,omitempty"`
}

// Fails reports whether a finding that the baseline does not excuse reaches a threshold.
func (r *Report) Fails(threshold check.Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f check.Finding) bool { return f.Severity.AtLeast(threshold) && f.Baseline != Existing })
}

// Texts returns gaps as prose, each once.
func Texts(gaps []state.Gap) []string {
	texts := []string{}
	for _, gap := range gaps {
		texts = append(texts, gap.String())
	}
	return slices.Compact(texts)
}
