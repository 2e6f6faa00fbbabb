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

// Compare orders severities from the mildest to the worst.
func (s Severity) Compare(other Severity) int { return cmp.Compare(s.rank(), other.rank()) }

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
	// Advice is in the order to follow it. Without any, the rule's is used.
	Advice     []Advice `json:"advice"`
	Repairable bool     `json:"repairable"`
	// Harm is empty for most findings.
	Harm Harm `json:"harm,omitempty"`
	// Holders says who holds the subject, and where.
	Holders []Holder `json:"holders,omitempty"`
	// Location is the file that the first object came from.
	Location *state.Location `json:"location,omitempty"`
	// Baseline is "new" or "existing" when a baseline was given.
	Baseline string `json:"baseline,omitempty"`

	// Since is when the problem began, if the cluster's own timestamps prove that it has lasted from then until now.
	// A finding that is older than --settle needs no second check. The age of an object is no such proof.
	Since state.Time `json:"since,omitempty"`

	// Fold joins findings with one cause into one row.
	Fold Fold `json:"-"`
	// Cause names the other findings that this one explains. Only this one is then shown.
	Cause Cause `json:"-"`
	// Fingerprint tells this occurrence of the problem from a later one on the same subject.
	// It must be the same in both checks, and again just before a repair.
	// If it is empty, the UIDs of Objects serve: all of them for a repair, and any one for the second check.
	Fingerprint string `json:"-"`
	// Plan builds the repair. Only `repair` calls it, so it may read more.
	Plan func(*Pass) *Repair `json:"-"`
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

// GhostState is that of a holder which its node runs, and the API does not have.
const GhostState = "ghost"

// Fold is the row shared by findings of one rule with an equal Subject.
type Fold struct {
	Subject string
	// Key joins findings in place of Subject. Their row then names the first of them.
	Key string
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
	if f.Fingerprint != "" {
		return FindingID(f.ID, f.Fingerprint)
	}
	uids := make([]string, len(f.Objects))
	for i, object := range f.Objects {
		uids[i] = object.UID
	}
	slices.Sort(uids)
	return FindingID(f.ID, strings.Join(uids, ","))
}
