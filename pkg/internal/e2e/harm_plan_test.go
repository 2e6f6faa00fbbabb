package e2e

import (
	"encoding/json"
	"slices"
	"strings"
)

// The harm tests each stage a case in which an earlier release of `repair` did damage. They
// look first at what happened to bytes, sandboxes and replicas, and then at what the plan said.

// printedEntry is a repair or a blocked finding, as `repair -o json` prints it.
type printedEntry struct {
	Finding, Rule, Outcome string
	Commands               []string
	Consequences           []struct{ Kind string }
}

func (e printedEntry) foresees(kinds ...string) bool {
	for _, kind := range kinds {
		if !slices.ContainsFunc(e.Consequences, func(c struct{ Kind string }) bool { return c.Kind == kind }) {
			return false
		}
	}
	return true
}

func (e printedEntry) liftedBy(flag string) bool {
	return strings.Contains(strings.Join(e.Commands, " "), flag)
}

// printedEntries lists a plan's repairs, and then its blocked findings, which have no outcome.
func (r result) printedEntries(rule string) []printedEntry {
	r.t.Helper()
	var plan struct{ Repairs, Blocked []printedEntry }
	if err := json.Unmarshal([]byte(r.stdout), &plan); err != nil {
		r.t.Fatalf("%v:\n%s", err, r)
	}
	conforms(r.t, r.stdout)
	return slices.DeleteFunc(slices.Concat(plan.Repairs, plan.Blocked), func(e printedEntry) bool { return e.Rule != rule })
}

func (r result) wantEntry(rule, what string, matches func(printedEntry) bool) printedEntry {
	r.t.Helper()
	entries := r.printedEntries(rule)
	i := slices.IndexFunc(entries, matches)
	if i < 0 {
		r.t.Fatalf("want %s %s; exit %d, %+v\n%s", rule, what, r.code, entries, r.stderr)
	}
	return entries[i]
}

// wantBlocked wants a finding that naming it would not get repaired.
func (r result) wantBlocked(rule string, consequences ...string) printedEntry {
	r.t.Helper()
	return r.wantEntry(rule, "blocked for "+strings.Join(consequences, ", "), func(e printedEntry) bool {
		return e.Outcome == "" && e.foresees(consequences...) && !e.liftedBy("--only")
	})
}

func (r result) wantLiftedBy(rule, flag string, consequences ...string) printedEntry {
	r.t.Helper()
	return r.wantEntry(rule, "held until "+flag+" "+strings.Join(consequences, ", "), func(e printedEntry) bool {
		return e.Outcome == "" && e.foresees(consequences...) && e.liftedBy(flag)
	})
}

func (r result) wantRepaired(rule string, consequences ...string) {
	r.t.Helper()
	r.wantEntry(rule, "repaired "+strings.Join(consequences, ", "), func(e printedEntry) bool { return e.Outcome == "repaired" && e.foresees(consequences...) })
}
