package api

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Plan is permission, not instruction: it bounds what may be written, and every
// request is built again from fresh reads.
type Plan struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Cluster    state.Cluster `json:"cluster"`
	Created    state.Time    `json:"created"`
	Expires    state.Time    `json:"expires"`
	// Offline plans come from files, and can never be applied.
	Offline bool             `json:"offline,omitempty"`
	Repairs []*PlannedRepair `json:"repairs"`
	Blocked []Blocked        `json:"blocked"`
	// Notes say why the plan lacks a repair that the user may expect, such as a fence or its removal.
	Notes []string `json:"notes,omitempty"`
	// Digest reveals an edit. It is no signature; the recheck is what makes edits harmless.
	Digest string `json:"digest,omitempty"`
	// Command is set when the plan has just been saved. It runs all of it without a terminal, and names what that accepts.
	Command check.CommandLine `json:"command,omitempty"`
	// Journal is set once anything has been journaled.
	Journal string `json:"journal,omitempty"`
	// Recoveries say what became of the pods that a fence removed.
	Recoveries []Recovery `json:"recoveries,omitempty"`
	// Report is the scan after the repairs, or the one before if none ran.
	Report *Report `json:"report,omitempty"`
}

// Outcome is what became of a repair.
type Outcome string

// The outcomes.
const (
	Pending  Outcome = "planned"
	Accepted Outcome = "accepted" // by a server-side dry run
	Declined Outcome = "declined"
	Repaired Outcome = "repaired"
	Dropped  Outcome = "dropped" // the world changed, or a guard or budget said no; nothing was changed
	Failed   Outcome = "failed"
)

// PlannedRepair is one repair of one finding, or of a group such as a pool's.
type PlannedRepair struct {
	// ID is what --only takes: the finding's own if there is one finding.
	ID      string `json:"id"`
	Finding string `json:"finding"`
	// Findings maps the ID of every finding covered to a digest of its evidence.
	Findings map[string]string `json:"findings"`
	Rule     string            `json:"rule"`
	Title    string            `json:"title"`
	Steps    []Step            `json:"steps"`
	// Consequences are what the steps lead to besides mending the finding. They are confirmed with the steps.
	Consequences []Consequence `json:"consequences,omitempty"`
	// Warnings say what could not be checked, and what may refuse or undo the repair.
	Warnings []string `json:"warnings,omitempty"`
	Outcome  Outcome  `json:"outcome"`
	// Notes explain the outcome.
	Notes []string `json:"notes,omitempty"`
}

// Hold is the action of a step that stands for holding a Lease.
const Hold check.Action = "hold"

// Ask is the action of a step that asks the network whether IPs are in use. Its target is the network's definition.
const Ask check.Action = "ask"

// Step is a step as it is shown and saved. Equal steps of a group are one.
type Step struct {
	Action  check.Action `json:"action"`
	Target  state.Ref    `json:"target"`
	Items   []string     `json:"items,omitempty"`
	Affects []state.Ref  `json:"affects,omitempty"`
	Why     string       `json:"why"`
	Risk    string       `json:"risk,omitempty"`
}

// Blocked is a finding that will not be repaired now.
type Blocked struct {
	Finding string `json:"finding"`
	Rule    string `json:"rule"`
	Subject string `json:"subject"`
	Reason  string `json:"reason"`
	Remedy  string `json:"lift"`
	// Consequences are what its repair would lead to.
	Consequences []Consequence `json:"consequences,omitempty"`
	// Commands each end the block; there are several if there is a choice.
	Commands []check.CommandLine `json:"commands,omitempty"`
	// Advice is set for a finding that no API call can mend.
	Advice []check.Advice `json:"advice,omitempty"`
}

// Has reports whether some repair had this outcome.
func (p *Plan) Has(outcome Outcome) bool {
	return slices.ContainsFunc(p.Repairs, func(r *PlannedRepair) bool { return r.Outcome == outcome })
}

// Note adds to the Notes, once.
func (r *PlannedRepair) Note(text string) {
	if text != "" && !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

// Recovery is what became of a pod that a fence removed.
type Recovery struct {
	Pod state.Ref `json:"pod"`
	// Replacement is nil if there is none.
	Replacement *state.Ref `json:"replacement,omitempty"`
	Node        string     `json:"node,omitempty"`
	Running     bool       `json:"running"`
	// Reason says why nothing runs.
	Reason string `json:"reason,omitempty"`
	// Command is what to run next, if nothing runs.
	Command check.CommandLine `json:"command,omitempty"`
}

// Covering returns the repair of a finding, or nil.
func (p *Plan) Covering(finding string) *PlannedRepair {
	for _, repair := range p.Repairs {
		if _, ok := repair.Findings[finding]; ok {
			return repair
		}
	}
	return nil
}
