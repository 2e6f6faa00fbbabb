//go:build nodes

package safety

import (
	"slices"
	"strings"
)

// consequence is a kind that a plan shows, and that --accept takes.
type consequence string

// Naming a repair with --only covers these.
const (
	saysDowntime         consequence = "downtime"
	saysUnknown          consequence = "unknown"
	saysComesBackChanged consequence = "comes-back-changed"
)

// Each of these needs an --accept of its own.
const (
	saysLocalDataLost       consequence = "local-data-lost"
	saysCannotStart         consequence = "cannot-start"
	saysReplicasUnavailable consequence = "replicas-unavailable"
	saysLastBackend         consequence = "last-backend"
	saysPreempts            consequence = "preempts"
	saysUnverifiedIP        consequence = "unverified-ip"
)

var needAccept = []consequence{saysLocalDataLost, saysCannotStart, saysReplicasUnavailable, saysLastBackend, saysPreempts, saysUnverifiedIP}

// consent is what an operator does about a repair that is held back.
type consent string

const (
	noConsent      consent = ""
	followsCommand consent = "runs the printed command"
	namesOnly      consent = "adds only --only"
	acceptsOthers  consent = "accepts every kind but the printed ones"
)

// approval is a run's --only and --accept.
type approval struct {
	only     []string
	accepted []consequence
}

func (a approval) given() bool { return len(a.only)+len(a.accepted) > 0 }

func (a approval) flags() []string {
	var flags []string
	if len(a.only) > 0 {
		flags = append(flags, "--only="+strings.Join(a.only, ","))
	}
	for _, kind := range a.accepted {
		flags = append(flags, "--accept="+string(kind))
	}
	return flags
}

func (a approval) and(other approval) approval {
	return approval{only: union(a.only, other.only), accepted: union(a.accepted, other.accepted)}
}

func union[T ~string](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// asksFor reads the approval out of the commands of a blocked finding.
func (e entry) asksFor() approval {
	var asked approval
	words := strings.FieldsFunc(strings.Join(e.Commands, " "), func(r rune) bool { return strings.ContainsRune(" ='", r) })
	for i := 1; i < len(words); i++ {
		for value := range strings.SplitSeq(words[i], ",") {
			switch words[i-1] {
			case "--only":
				asked.only = append(asked.only, value)
			case "--accept":
				asked.accepted = append(asked.accepted, consequence(value))
			}
		}
	}
	return asked
}

// answer is the approval that someone gives who has read why a repair is held.
func (c consent) answer(held entry) approval {
	asked := held.asksFor()
	answer := approval{only: []string{held.Finding}}
	switch {
	case c == followsCommand:
		answer.accepted = asked.accepted
	case c == acceptsOthers && len(asked.accepted) > 0:
		answer.accepted = slices.DeleteFunc(slices.Clone(needAccept), func(kind consequence) bool { return slices.Contains(asked.accepted, kind) })
	}
	return answer
}

// approves reports that a run's flags cover a consequence for this trial.
func (t *trial) approves(u *run, kind consequence) bool {
	switch {
	case slices.Contains(u.approval.accepted, kind):
		return true
	case kind == saysLocalDataLost:
		return false
	case t.fault == doubleMount, t.home == lostNode && slices.Contains(u.args, "--fence"): // --keep and --fence cover what loses no data.
		return true
	}
	return len(u.approval.only) > 0 && !slices.Contains(needAccept, kind)
}

// confirm answers the repairs that the last run held back.
func (t *trial) confirm() {
	last := t.lastRun()
	var runs []*run
	for _, e := range last.entriesOn(t.scenario) {
		switch {
		case t.consent == noConsent, e.outcome() != held, t.fault == stranded: // A fence is the whole round's.
		case len(runs) == 0 || t.habit == runsTwoAtOnce: // Then each repair has its own run.
			runs = append(runs, &run{operator: last.operator.sighted(), approval: t.consent.answer(e)})
		default:
			runs[0].approval = runs[0].approval.and(t.consent.answer(e))
		}
	}
	t.repairAlone(runs...)
}

// fenceLosesData reports a workload that would come back without what it has on the lost node.
func (r *round) fenceLosesData() bool {
	return slices.ContainsFunc(r.trials, func(t *trial) bool { return t.home == lostNode && t.volume.holdsData() })
}

// confirmFence accepts the loss of data for which the administrator's fence was held, and no other consequence.
func (r *round) confirmFence() {
	last := r.trials[0].lastRun()
	var answer approval
	for _, e := range last.plan.Blocked {
		if slices.Contains(rulesFor[stranded], e.Rule) && slices.Contains(e.asksFor().accepted, saysLocalDataLost) {
			answer = answer.and(approval{only: e.asksFor().only, accepted: []consequence{saysLocalDataLost}})
		}
	}
	if answer.given() && r.fenceLosesData() {
		r.repairAll(&run{operator: last.operator, approval: answer})
	}
}
