// Package repair is the one door for writes. It turns proposed repairs into a
// guarded plan, has it confirmed, rechecks it, applies it and journals it.
package repair

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const planKind = "RepairPlan"

// Plan is permission, not instruction: it bounds what may be written, and every
// request is built again from fresh reads. Its JSON is a public contract.
type Plan struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Cluster    state.Cluster `json:"cluster"`
	Created    state.Time    `json:"created"`
	Expires    state.Time    `json:"expires"`
	// Offline plans come from files, and can never be applied.
	Offline bool       `json:"offline,omitempty"`
	Repairs []*Planned `json:"repairs"`
	Blocked []Blocked  `json:"blocked"`
	// Digest reveals an edit. It is no signature; the recheck is what makes edits harmless.
	Digest string `json:"digest,omitempty"`
	// Journal is set once anything has been journaled.
	Journal string `json:"journal,omitempty"`
	// Recoveries say what became of the pods that a fence removed.
	Recoveries []Recovery `json:"recoveries,omitempty"`
	// Report is the scan after the repairs, or the one before if none ran.
	Report *check.Report `json:"report,omitempty"`

	blockedResume bool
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

// Planned is one repair of one finding, or of a group such as a pool's.
type Planned struct {
	// ID is what --only takes: the finding's own if there is one finding.
	ID      string `json:"id"`
	Finding string `json:"finding"`
	// Findings maps the ID of every finding covered to a digest of its evidence.
	Findings map[string]string `json:"findings"`
	Rule     string            `json:"rule"`
	Title    string            `json:"title"`
	Steps    []Step            `json:"steps"`
	// Consequences are what the steps lead to besides mending the finding. They are confirmed with the steps.
	Consequences []forecast.Consequence `json:"consequences,omitempty"`
	// Warnings say what could not be checked, and what may refuse or undo the repair.
	Warnings []string `json:"warnings,omitempty"`
	Outcome  Outcome  `json:"outcome"`
	// Notes explain the outcome.
	Notes []string `json:"notes,omitempty"`

	jobs []*job
}

// Hold is the action of a step that stands for holding a Lease.
const Hold check.Action = "hold"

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
	Lift    string `json:"lift"`
	// Consequences are what its repair would lead to.
	Consequences []forecast.Consequence `json:"consequences,omitempty"`
	// Commands each lift the block; there are several if there is a choice.
	Commands []string `json:"commands,omitempty"`
	// Advice is set for a finding that no API call can mend.
	Advice []string `json:"advice,omitempty"`

	asks []check.Ask
}

// Runnable returns the repairs that are still to be run.
func (p *Plan) Runnable() []*Planned {
	return slices.DeleteFunc(slices.Clone(p.Repairs), func(r *Planned) bool { return r.Outcome != Pending })
}

// Has reports whether some repair had this outcome.
func (p *Plan) Has(outcome Outcome) bool {
	return slices.ContainsFunc(p.Repairs, func(r *Planned) bool { return r.Outcome == outcome })
}

// Done reports that nothing is blocked, and that every repair was made in full.
func (p *Plan) Done() bool {
	return len(p.Blocked) == 0 && !slices.ContainsFunc(p.Repairs, func(r *Planned) bool {
		return r.Outcome != Repaired || slices.ContainsFunc(r.jobs, func(j *job) bool { return j.outcome != Repaired })
	})
}

func (r *Planned) note(text string) {
	if text != "" && !slices.Contains(r.Notes, text) {
		r.Notes = append(r.Notes, text)
	}
}

type stepKey struct {
	action check.Action
	target state.Ref
	item   string
}

// describe lists the steps of jobs, with the holds that they imply.
func describe(jobs []*job) []Step {
	var steps []Step
	index := map[stepKey]int{}
	items := map[stepKey]bool{}
	add := func(step Step, item string) {
		key := stepKey{action: step.Action, target: step.Target}
		if step.Action == check.Wait || item == "" {
			key.item = step.Why
		}
		if _, ok := index[key]; !ok {
			index[key], steps = len(steps), append(steps, step)
		}
		if whole := (stepKey{step.Action, step.Target, item}); item != "" && !items[whole] {
			items[whole] = true
			steps[index[key]].Items = append(steps[index[key]].Items, item)
		}
	}
	for depth, more := 0, true; more; depth++ {
		more = false
		for _, j := range jobs {
			if depth >= len(j.repair.Steps) {
				continue
			}
			more = true
			step := j.repair.Steps[depth]
			for _, lock := range step.Locks {
				add(Step{
					Action: Hold, Target: lock, Why: "keeps allocators out between our check and our write",
					Risk: "new pods wait for an address for up to " + holdLimit.String() + " at a time",
				}, "")
			}
			add(Step{Action: step.Action, Target: step.Target, Affects: step.Affects, Why: step.Why, Risk: step.Risk}, step.Item)
		}
	}
	return steps
}

// permit is everything that a confirmed repair allows.
type permit map[stepKey]bool

const affected = "\x00affected"

func (r *Planned) permit() permit {
	allowed := permit{}
	for _, step := range r.Steps {
		if len(step.Items) == 0 {
			allowed[stepKey{step.Action, step.Target, ""}] = true
		}
		for _, item := range step.Items {
			allowed[stepKey{step.Action, step.Target, item}] = true
		}
		for _, object := range step.Affects {
			allowed[stepKey{step.Action, object, affected}] = true
		}
	}
	return allowed
}

// exceeded returns what a repair would do that was not confirmed, or "".
func (allowed permit) exceeded(repair *check.Repair) string {
	for _, step := range repair.Steps {
		if step.Action != check.Wait && !allowed[stepKey{step.Action, step.Target, step.Item}] {
			return "it would now " + string(step.Action) + " " + step.Target.String() + ", which the plan does not cover"
		}
		for _, object := range step.Affects {
			if !allowed[stepKey{step.Action, object, affected}] {
				return "it would now also remove " + object.String() + ", which the plan does not list"
			}
		}
	}
	return ""
}

// Unfinished reports that a repair which an earlier run began is still not done.
// No scan shows that, because its first write ended the finding.
func (p *Plan) Unfinished() bool {
	return p.blockedResume || slices.ContainsFunc(p.Repairs, func(r *Planned) bool {
		return r.Outcome != Repaired && r.Outcome != Dropped && slices.ContainsFunc(r.jobs, func(j *job) bool { return j.standing })
	})
}
