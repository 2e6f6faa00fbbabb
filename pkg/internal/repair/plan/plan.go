// Package plan turns findings into a guarded plan. It writes nothing to a cluster.
package plan

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
)

// Plan is the document that is shown and saved, and the jobs behind it.
type Plan struct {
	api.Plan

	// jobs has no entry for a repair of a saved plan that no longer applies.
	jobs map[*api.PlannedRepair][]*Job
	// requiredFlags would unblock the blocked findings, by ID.
	requiredFlags map[string][]check.RequiredFlag
	// blockedResume means that a repair which an earlier run began is blocked.
	blockedResume bool
	// owesReplacement means that a controller has yet to replace a pod that a fence removed.
	owesReplacement bool
}

// Repair is one of a plan's repairs, with its jobs.
type Repair struct {
	*api.PlannedRepair
	Jobs []*Job
}

func (p *Plan) add(repair Repair) {
	p.Repairs = append(p.Repairs, repair.PlannedRepair)
	p.jobs[repair.PlannedRepair] = repair.Jobs
}

// All returns the repairs, in the order to run them.
func (p *Plan) All() []Repair {
	var all []Repair
	for _, planned := range p.Repairs {
		all = append(all, Repair{PlannedRepair: planned, Jobs: p.jobs[planned]})
	}
	return all
}

// Runnable returns the repairs that are still to be run.
func (p *Plan) Runnable() []Repair {
	return filter.Keep(p.All(), func(r Repair) bool { return r.Outcome == api.Pending })
}

// RequiredFlags returns the flags that would unblock a finding.
func (p *Plan) RequiredFlags(blocked api.Blocked) []check.RequiredFlag {
	return p.requiredFlags[blocked.Finding]
}

// Done reports that nothing is blocked, and that every repair was made in full.
func (p *Plan) Done() bool {
	for _, repair := range p.All() {
		partly := slices.ContainsFunc(repair.Jobs, func(j *Job) bool { return j.Outcome != api.Repaired })
		if repair.Outcome != api.Repaired || partly {
			return false
		}
	}
	return len(p.Blocked) == 0
}

// LeavesWork reports what a scan may not show: an unfinished repair, or a pod that a fence removed and that does not run again.
func (p *Plan) LeavesWork() bool { return p.LeavesUnfinished() || p.owesReplacement }

// LeavesUnfinished reports that a repair which an earlier run began is still not done.
func (p *Plan) LeavesUnfinished() bool {
	for _, repair := range p.All() {
		ended := repair.Outcome == api.Repaired || repair.Outcome == api.Dropped
		for _, j := range repair.Jobs {
			resumes := j.Unscanned || j.cleansUp()
			if (resumes && !ended) || j.isOvertakenCleanup() {
				return true
			}
		}
	}
	return p.blockedResume
}
