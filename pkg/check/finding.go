package check

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Severity says how bad a finding is.
type Severity string

// The severities, worst first.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Info     Severity = "info"
)

// AtLeast reports whether s is as bad as threshold. No severity reaches an unknown threshold.
func (s Severity) AtLeast(threshold Severity) bool {
	return threshold.rank() > 0 && s.rank() >= threshold.rank()
}

func (s Severity) rank() int { return slices.Index([]Severity{Info, Warning, Critical}, s) + 1 }

// Confidence says whether a finding is proved.
type Confidence string

// The confidences.
const (
	Confirmed Confidence = "confirmed"
	Suspected Confidence = "suspected"
)

// Origin says what was judged.
type Origin string

// The origins.
const (
	FromCluster  Origin = "cluster"
	FromManifest Origin = "manifest"
	FromDrain    Origin = "drain"
)

// Finding is one hazard on one subject. Its JSON is a public contract; the prose in it is not.
type Finding struct {
	ID   string `json:"id"`
	Rule string `json:"rule"`
	// Subject is a name, never a UID or a time, so that the ID is stable.
	Subject    string            `json:"subject"`
	Severity   Severity          `json:"severity"`
	Confidence Confidence        `json:"confidence"`
	Origin     Origin            `json:"origin"`
	Summary    string            `json:"summary"`
	Details    map[string]string `json:"details"`
	Objects    []state.Ref       `json:"objects"`
	Nodes      []string          `json:"nodes"`
	Evidence   []string          `json:"evidence"`
	// Advice is in the order to follow it. An entry that starts with "$ " is a command.
	Advice     []string `json:"advice"`
	Repairable bool     `json:"repairable"`
	// Holders says who holds the subject, and where.
	Holders []Holder `json:"holders,omitempty"`
	// Location is the file that the first object came from.
	Location *state.Location `json:"location,omitempty"`
	// Baseline is "new" or "existing" when a baseline was given.
	Baseline string `json:"baseline,omitempty"`

	// Fold joins findings with one cause into one row.
	Fold Fold `json:"-"`
	// Covers lists the IDs of findings on other subjects that have this one's cause.
	Covers []string `json:"-"`
	// Witness must be the same in both looks and at the repair. If it is empty, the
	// UIDs of Objects must all be the same at the repair, and one of them in both looks.
	Witness string `json:"-"`
	// Plan builds the repair. Only `repair` calls it, so it may read more.
	Plan func(*Pass) *Repair `json:"-"`

	// unraised is the finding as its rule reported it, if it has since taken the severity of one that it replaces.
	unraised *Finding
}

// EvidenceOf is the key in Details that names the node on whose evidence a finding rests.
const EvidenceOf = "evidenceOf"

// Holder is a pod or node that holds a name, an address or a disk.
type Holder struct {
	Pod  string `json:"pod,omitempty"`
	UID  string `json:"uid,omitempty"`
	Node string `json:"node,omitempty"`
	// State is a few words, such as "running" or "ghost".
	State string `json:"state"`
}

// Fold is the row shared by findings of one rule with an equal Subject.
type Fold struct {
	Subject string
	// Summary follows the count: "leaked addresses".
	Summary string
}

// FindingID is 16 hex digits of SHA-256 over a rule and a subject.
func FindingID(rule, subject string) string {
	sum := sha256.Sum256([]byte(rule + "\x00" + subject))
	return hex.EncodeToString(sum[:8])
}

// Same reports whether two findings rest on the same objects, not just the same names.
func (f *Finding) Same(other *Finding) bool { return f.ID == other.ID && f.Proof() == other.Proof() }

// Proof is a digest of what the finding rests on.
func (f *Finding) Proof() string {
	if f.Witness != "" {
		return FindingID(f.ID, f.Witness)
	}
	uids := make([]string, len(f.Objects))
	for i, object := range f.Objects {
		uids[i] = object.UID
	}
	slices.Sort(uids)
	return FindingID(f.ID, strings.Join(uids, ","))
}

// involves reports whether the finding is about a pod, claim or workload of a namespace.
func (f *Finding) involves(namespace string) bool {
	return slices.ContainsFunc(f.Objects, func(object state.Ref) bool {
		return object.Namespace == namespace && (object.APIVersion == "v1" || object.APIVersion == "apps/v1" || object.APIVersion == "batch/v1")
	})
}

func sortFindings(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity.rank(), a.Severity.rank()), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Subject, b.Subject))
	})
}
