package repair

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
)

// job is one finding on its way through a repair.
type job struct {
	finding check.Finding
	rule    *check.Rule
	// standing jobs do not rest on the rule firing: resumed repairs, undos and probes.
	standing, undo bool
	// askedFor means that the command is about this very job, so that it needs no --only.
	askedFor bool

	repair *check.Repair
	// leftOut says why the repair has only its first steps, if it has.
	leftOut      string
	consequences []forecast.Consequence
	warnings     []string
	// turn is above 0 for a job that is safe only after earlier ones.
	turn int

	next    int
	wrote   bool
	outcome Outcome
	reason  string
}

func (j *job) step() *check.Step { return &j.repair.Steps[j.next] }

func (j *job) firstStep() stepKey {
	step := j.repair.Steps[0]
	return stepKey{step.Action, step.Target, step.Item}
}

func (j *job) active() bool { return j.outcome == "" && j.next < len(j.repair.Steps) }

// cutShort leaves a repair only the steps that need no naming.
func (j *job) cutShort(why string) {
	repair := j.repair
	repair.Steps, repair.Named, repair.Unnamed, repair.Block = repair.Steps[:repair.Unnamed], false, 0, nil
	j.leftOut = why
}

// evicted returns the pods that the job evicts, as namespace/name.
func (j *job) evicted() []string {
	var pods []string
	for _, step := range j.repair.Steps {
		if step.RemovesPod() {
			pods = append(pods, step.Target.Key())
		}
	}
	return pods
}

func (j *job) wouldNotComeBack() bool {
	return j.repair != nil && j.repair.Block != nil && j.foresaw(forecast.NotRecreated)
}

func (j *job) foresaw(kind forecast.Kind) bool {
	return slices.ContainsFunc(j.consequences, func(c forecast.Consequence) bool { return c.Kind == kind })
}

// stop ends a job that cannot go on. That is a failure only once it has written.
func (j *job) stop(reason string) {
	j.outcome, j.reason = Dropped, reason
	if j.wrote {
		j.outcome = Failed
	}
}

func (j *job) fail(reason string) { j.outcome, j.reason = Failed, reason }
