package api

import (
	"net/netip"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// JournalEvent says what a line of a journal records.
type JournalEvent string

// The events, in the order of a repair. An intent is on disk before its write is sent.
const (
	BeginEvent  JournalEvent = "begin"
	AskEvent    JournalEvent = "ask" // before the Job that asks the network is created
	ReplyEvent  JournalEvent = "reply"
	HoldEvent   JournalEvent = "hold"
	IntentEvent JournalEvent = "intent"
	ResultEvent JournalEvent = "result"
	EndEvent    JournalEvent = "end"
)

// WriteResult is what a reply says about a write.
type WriteResult string

// The results.
const (
	Applied    WriteResult = "applied"
	Conflicted WriteResult = "conflict" // a precondition failed, or the server asked us to wait
	OverBudget WriteResult = "over-budget"
	Rejected   WriteResult = "rejected"
	Uncertain  WriteResult = "unknown" // no reply says how it ended
)

// MayHaveApplied reports a write that is not known to have been refused.
func (r WriteResult) MayHaveApplied() bool { return r == Applied || r == Uncertain }

// JournalEntry is one line of a journal.
type JournalEntry struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Time       state.Time   `json:"time"`
	Cluster    string       `json:"cluster"`
	Event      JournalEvent `json:"event"`
	// Finding is set on begin; every other entry names findings by ID.
	Finding  *check.Finding `json:"finding,omitempty"`
	Findings []string       `json:"findings,omitempty"`
	// Undo marks a begin that reverses the finding's repair.
	Undo bool `json:"undo,omitempty"`
	// Operator is set on begin.
	Operator *Operator `json:"operator,omitempty"`

	Action   check.Action               `json:"action,omitempty"`
	Target   *state.Ref                 `json:"target,omitempty"`
	Patch    []check.PatchOp            `json:"patch,omitempty"`
	Object   json.RawMessage            `json:"object,omitempty"`
	Replaces map[string]json.RawMessage `json:"replaces,omitempty"`
	Result   WriteResult                `json:"result,omitempty"`
	Outcome  Outcome                    `json:"outcome,omitempty"`
	Error    string                     `json:"error,omitempty"`
	// Node is the one that asks the network, and Answered are the IPs that it found in use.
	Node     string       `json:"node,omitempty"`
	Answered []netip.Addr `json:"answered,omitempty"`
}

// Operator is who ran a repair, and what they vouched for.
type Operator struct {
	// User is the API server's name for them. It is empty if the server does not say.
	User string `json:"user,omitempty"`
	// Login is their account and machine.
	Login   string `json:"login,omitempty"`
	Context string `json:"context,omitempty"`
	// Attested holds the flags, also those that were answered at the terminal.
	Attested []string `json:"attested,omitempty"`
	// Unattended is --yes.
	Unattended bool `json:"unattended,omitempty"`
}

// History is what `journal` prints.
type History struct {
	APIVersion string       `json:"apiVersion"`
	Kind       string       `json:"kind"`
	Repairs    []PastRepair `json:"repairs"`
}

// PastRepair is what a journal says of one finding's repair.
type PastRepair struct {
	Journal string     `json:"journal"`
	Time    state.Time `json:"time"`
	// Cluster is the UID of kube-system.
	Cluster  string   `json:"cluster"`
	Operator Operator `json:"operator"`
	Rule     string   `json:"rule"`
	Subject  string   `json:"subject"`
	Undo     bool     `json:"undo,omitempty"`
	// Outcome is empty if the run was cut off.
	Outcome Outcome     `json:"outcome,omitempty"`
	Reason  string      `json:"reason,omitempty"`
	Writes  []PastWrite `json:"writes"`
}

// PastWrite is one request, and how it ended.
type PastWrite struct {
	Action check.Action `json:"action"`
	Target state.Ref    `json:"target"`
	Result WriteResult  `json:"result"`
}
