//go:build nodes

package safety

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// plan is as much of `repair -o json` as is needed to tell what it did, and what it foretold.
type plan struct {
	Repairs, Blocked []entry
}

// entry is a repair, or a finding that was blocked.
type entry struct {
	Finding, Rule, Subject, Outcome, Reason string
	Notes, Commands                         []string
	Steps                                   []struct{ Target, Affects json.RawMessage }
	Consequences                            []struct {
		Kind    consequence
		Objects json.RawMessage
	}
}

type outcome string

// The outcomes, from the one that says most about a scenario to the one that says least.
const (
	made      outcome = "made"
	failed    outcome = "failed"
	held      outcome = "held"
	dropped   outcome = "dropped"
	blocked   outcome = "blocked"
	refused   outcome = "refused"
	notListed outcome = "not listed"
)

var outcomes = []outcome{made, failed, held, dropped, blocked, refused, notListed}

func (e entry) outcome() outcome {
	switch {
	case e.Outcome == "repaired":
		return made
	case e.Outcome == "failed":
		return failed
	case e.Outcome != "":
		return dropped
	case e.asksFor().given():
		return held
	}
	return blocked
}

func (e entry) String() string {
	var kinds []consequence
	for _, shown := range e.Consequences {
		kinds = append(kinds, shown.Kind)
	}
	return fmt.Sprintf("%s %s %v: %s%s", e.Rule, e.outcome(), kinds, e.Reason, strings.Join(e.Notes, "; "))
}

// unfinished is the rule for a replacement that a killed run has begun.
const unfinished = "replacement.unfinished"

var rulesFor = map[fault][]string{
	unrecorded:  {"whereabouts.unrecorded"},
	duplicate:   {"whereabouts.duplicate", unfinished},
	leak:        {"whereabouts.orphan"},
	staticPod:   {"whereabouts.orphan"},
	abandoned:   {"whereabouts.orphan"},
	stranded:    {"identity.stranded"},
	doubleMount: {"volume.double-mount"},
	misplaced:   {"network.outside-range", unfinished},
	mismatch:    {"volume.claim-uid-mismatch"},
}

// entriesOn returns what a run says of a scenario's fault. One fence serves all that are stranded.
func (u *run) entriesOn(s scenario) []entry {
	return slices.DeleteFunc(slices.Concat(u.plan.Repairs, u.plan.Blocked), func(e entry) bool {
		return !slices.Contains(rulesFor[s.fault], e.Rule) || s.fault != stranded && !s.named(e.Subject+fx.JSON(e.Steps))
	})
}

func (u *run) outcomeFor(s scenario) outcome {
	if u.code == 2 {
		return refused
	}
	entries := u.entriesOn(s)
	for _, o := range outcomes {
		if slices.ContainsFunc(entries, func(e entry) bool { return e.outcome() == o }) {
			return o
		}
	}
	return notListed
}

// foretold reports that a repair of this run showed a consequence for a scenario.
func (u *run) foretold(s scenario, kind consequence) bool {
	for _, repair := range u.plan.Repairs {
		for _, shown := range repair.Consequences {
			if shown.Kind == kind && s.named(string(shown.Objects)) {
				return true
			}
		}
	}
	return false
}
