package plan

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/eviction"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/guard"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// climbLadder chooses how each pod of a job ends, and judges the steps that come of that.
// A rule only says that a pod must go. Where a working pod may have a twin, its replacement starts first.
func (s *Session) climbLadder(v *state.View, g *guard.Guards, j *Job, repaired []string) guard.Judgement {
	chosen := make([]check.Step, 0, len(j.proposed))
	whyNotFirst := ""
	j.Workloads = nil
	for _, step := range j.proposed {
		pod := podOf(v, &step)
		if pod == nil {
			chosen = append(chosen, step)
			continue
		}
		if workload, ok := steps.WorkloadOf(v, pod); ok && !slices.Contains(j.Workloads, workload) {
			j.Workloads = append(j.Workloads, workload)
		}
		if !step.RemovesPod() || step.Replacement.StartsFirst {
			chosen = append(chosen, step)
			continue
		}
		if j.Finding.Confidence != check.Confirmed {
			step.Replacement.OfBrokenDaemon = false // A suspicion proves nothing.
		}
		if eviction.Works(v, pod, &step) && eviction.DeploymentOf(v, pod) != nil {
			twin, obstacle := s.startFirst(v, g, pod, step, repaired)
			if obstacle == "" {
				chosen = append(chosen, twin...)
				continue
			}
			whyNotFirst = obstacle
		}
		chosen = append(chosen, eviction.EvictFirst(v, pod, step))
	}
	j.Repair.Steps = chosen
	judged := g.Judge(v, chosen, repaired)
	explainDowntime(judged.Consequences, whyNotFirst)
	return judged
}

// explainDowntime says why the replacement cannot start first, unless another consequence does.
func explainDowntime(consequences []api.Consequence, whyNotFirst string) {
	if whyNotFirst == "" || slices.ContainsFunc(consequences, func(c api.Consequence) bool { return c.Summary == whyNotFirst }) {
		return
	}
	for i, c := range consequences {
		if c.Kind == api.Downtime {
			consequences[i].Summary += "; its replacement cannot start first, because " + whyNotFirst
		}
	}
}

// podOf returns the pod that a step ends or returns to its ReplicaSet, or nil.
func podOf(v *state.View, step *check.Step) *state.Pod {
	if !state.Pods.Is(step.Target) {
		return nil
	}
	pod := steps.PodNow(v, step.Target)
	if pod == nil {
		return nil
	}
	if _, detached := steps.DetachmentOf(pod); !detached && !step.RemovesPod() {
		return nil
	}
	return pod
}

// startFirst returns the steps that start a pod's replacement first, or says what is in the way.
func (s *Session) startFirst(v *state.View, g *guard.Guards, pod *state.Pod, evict check.Step, repaired []string) (twin []check.Step, obstacle string) {
	trial := eviction.Trial{Soak: s.Runner.Settle, MayChangeImage: s.Attest.Accepts(api.ComesBackChanged)}
	twin = eviction.StartFirst(v, pod, evict, trial)
	judged := g.Judge(v, twin, repaired)
	if err := eviction.CheckTwin(v, pod, &evict); err != nil {
		return nil, err.Error()
	}
	for _, c := range judged.Consequences {
		switch c.Kind {
		case api.LocalDataLost, api.ReplicasUnavailable:
			// An eviction would lead to that too, and to downtime besides.
		case api.ComesBackChanged:
			trial.MayChangeImage = true
			twin = eviction.StartFirst(v, pod, evict, trial)
		default:
			return nil, c.Summary
		}
	}
	return twin, ""
}
