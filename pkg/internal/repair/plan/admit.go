package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// guardInTurn guards a plan's jobs. A member of a StatefulSet may come back
// only once an earlier one is repaired, so such jobs get a later turn.
func (s *Session) guardInTurn(ctx context.Context, look *state.State, jobs []*Job) error {
	var repaired []string
	for turn := 0; len(jobs) > 0; turn++ {
		if err := s.Guard(ctx, look, jobs, repaired); err != nil {
			return err
		}
		before := len(repaired)
		for _, j := range jobs {
			if j.Repair != nil && j.Repair.Block == nil {
				j.Turn, repaired = turn, append(repaired, j.evicted()...)
			}
		}
		if len(repaired) == before {
			break
		}
		jobs = filter.Keep(jobs, (*Job).WouldNotComeBack)
		for _, j := range jobs {
			j.Repair.Block = nil
		}
	}
	return nil
}

// Guard blocks the repairs that the user's flags or a guard forbid, and records what each leads to.
func (s *Session) Guard(ctx context.Context, look *state.State, jobs []*Job, repaired []string) error {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *Job) bool { return j.Repair == nil || j.Repair.Block != nil })
	g := s.Guards()
	err := s.ForEach(ctx, look, jobs,
		func(j *Job, v *state.View) {
			if j.Repair.Block = s.outsideNamespace(v, j); j.Repair.Block != nil {
				return
			}
			s.noteUnknownVersions(v, look, j.Repair)
			judged := s.climbLadder(v, g, j, repaired)
			j.Consequences = judged.Consequences
			s.planQuestion(v, j)
			j.warnings = slices.Concat(s.warnings(v, look, j.Repair), judged.Warnings, v.Notices())
			if j.Repair.ApprovalReason != "" {
				j.warnings = append(j.warnings, j.Repair.ApprovalReason)
			}
			obstacle := judged.Obstacle()
			if gaps := slices.Concat(j.unplanned, v.Gaps()); s.FromFiles && len(gaps) > 0 {
				obstacle = judged.Block() // A guard that could not decide is a warning, and only a refusal blocks.
				j.warnings = append(j.warnings, notChecked(gaps)...)
			}
			j.Repair.Block = withFlagsOf(obstacle, s.heldBack(j))
		},
		func(j *Job, gap state.Gap) {
			if !s.FromFiles {
				j.Repair.Block, j.Consequences = s.unknown(gap), nil
			}
		})
	if err != nil {
		return err
	}
	// The first steps of such a repair save data, and must not wait for the rest.
	jobs = slices.DeleteFunc(jobs, func(j *Job) bool { return j.Repair.Block == nil || j.Repair.SafeSteps == 0 })
	for _, j := range jobs {
		j.cutShort(fmt.Sprintf("the remaining steps are blocked: %s; %s", j.Repair.Block.Reason, s.Runner.Settings.WithFlags(j.Repair.Block.Remedy)))
	}
	if len(jobs) == 0 {
		return nil
	}
	return s.Guard(ctx, look, jobs, repaired)
}

// Guards returns those for what the user has confirmed so far.
func (s *Session) Guards() *guard.Guards {
	g := guard.New(s.Attest)
	g.FromFiles = s.FromFiles
	// A plan hopes for measurements that are still to come, because the run waits for them. It need not wait for what is accepted.
	if s.Writing || s.Attest.Accepts(api.LocalDataLost) {
		g.MeasuredSince = s.Began
	}
	return g
}

// outsideNamespace confines every write to the namespace of an explicit -n.
func (s *Session) outsideNamespace(v *state.View, j *Job) *check.Block {
	if s.Namespace == "" {
		return nil
	}
	block := func(what string) *check.Block {
		return &check.Block{Reason: what + ", and -n limits this run to namespace " + s.Namespace, Remedy: "run repair without -n"}
	}
	if j.Repair.NodeWide {
		return block("the repair affects a whole node")
	}
	for _, step := range slices.Backward(j.Repair.Steps) {
		if step.Action != check.Wait && s.namespaceOf(v, &step, &j.Finding) != s.Namespace {
			return block(fmt.Sprintf("the repair would %s %s", step.Action, step.Target))
		}
	}
	return nil
}

// namespaceOf says whose a step's target is. A volume is its claim's, and an allocator's record its pod's.
func (s *Session) namespaceOf(v *state.View, step *check.Step, f *check.Finding) string {
	switch kind := s.Runner.Schema.Kind(step.Target.APIVersion, step.Target.Kind); {
	case step.Effect.Release() != nil && step.Effect.Release().Holder != "":
		namespace, _, _ := strings.Cut(step.Effect.Release().Holder, "/")
		return namespace
	case kind == state.Volumes.Kind:
		if volume, _ := state.Volumes.Get(v, "", step.Target.Name); volume != nil && volume.Spec.ClaimRef != nil {
			return volume.Spec.ClaimRef.Namespace
		}
	case kind != nil && kind.Custom():
		if i := slices.IndexFunc(f.Objects, state.Pods.Is); i >= 0 {
			return f.Objects[i].Namespace
		}
	}
	return step.Target.Namespace
}

// noteUnknownVersions leaves a gap if a step's target was read at a version that we do not know.
func (s *Session) noteUnknownVersions(v *state.View, look *state.State, repair *check.Repair) {
	for _, step := range repair.Steps {
		kind := s.Runner.Schema.Kind(step.Target.APIVersion, step.Target.Kind)
		if read, _ := look.Read(state.Need{Verb: state.List, Kind: kind}); read.Cause == state.CauseUnknownVersion {
			v.Unread(kind, read)
		}
	}
}

// warnings says what may refuse or undo a repair.
func (s *Session) warnings(v *state.View, look *state.State, repair *check.Repair) []string {
	var warnings []string
	for _, step := range repair.Steps {
		target := look.Find(s.Runner.Schema.Kind(step.Target.APIVersion, step.Target.Kind), step.Target.Namespace, step.Target.Name)
		if pod, ok := target.(*state.Pod); ok && step.Action == check.Evict && !step.Replacement.StartsFirst {
			for _, budget := range forecast.BudgetsAgainst(v.Quietly(), pod) {
				warnings = append(warnings, fmt.Sprintf("PodDisruptionBudget %s does not allow evicting %s now", budget.Key(), pod.Name))
			}
		} else if target != nil && !ok && step.Action != check.Wait && target.Metadata().GitOps() != "" {
			warnings = append(warnings, fmt.Sprintf("a GitOps tool (%s) manages %s and may undo this change; pause its sync, or make the same change in its source",
				target.Metadata().GitOps(), step.Target))
		}
	}
	return warnings
}
