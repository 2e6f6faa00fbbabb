package forecast

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Runs reports whether the workload would have any pod.
func (w Workload) Runs(p *check.Pass) bool {
	if w.spec == nil {
		return true
	}
	return !w.spec.Spec.Suspend && (w.replicas(p) > 0 || w.wakes(p))
}

// wakes reports that an autoscaler would start the workload when it has no replicas.
func (w Workload) wakes(p *check.Pass) bool {
	autoscaler := w.Autoscaler(p)
	if autoscaler == nil {
		return false
	}
	if autoscaler.ScalesFromZero() {
		return true
	}
	if p.Offline() {
		return false
	}
	// A manifest has no status. If it raises the minimum, it starts a workload that the live autoscaler of the same name has scaled to zero.
	live, _ := state.Autoscalers.Within(p.View, autoscaler.Namespace, autoscaler.Name)
	return live != nil && live.ScalesFromZero()
}

// Concurrency says why the workload can have two pods at once, or returns "".
func (w Workload) Concurrency(p *check.Pass) string {
	if why := w.Replication(p); why != "" || !w.Surges(p) {
		return why
	}
	return "the workload's rolling update keeps the old pod until the new one is Ready"
}

// Replication says why the workload is meant to have several pods, or returns "".
func (w Workload) Replication(p *check.Pass) string {
	if w.spec == nil {
		return ""
	}
	pods := w.replicas(p)
	switch {
	case state.DaemonSets.Is(w.Ref):
		return "the workload runs a pod on every node"
	case pods > 1 && w.spec.Spec.Replicas == nil && w.scalable():
		return fmt.Sprintf("the workload keeps the %d replicas that it has in the cluster", pods)
	case pods > 1:
		return fmt.Sprintf("the workload runs %d pods at once", pods)
	}
	if pods == 0 && !w.wakes(p) {
		return ""
	}
	if autoscaler := w.Autoscaler(p); autoscaler != nil && autoscaler.Spec.MaxReplicas > 1 {
		return fmt.Sprintf("autoscaler %s scales the workload to as many as %d replicas", autoscaler.Name, autoscaler.Spec.MaxReplicas)
	}
	return ""
}

// Surges reports a Deployment of one replica whose rollout has two pods at once.
func (w Workload) Surges(p *check.Pass) bool {
	return state.Deployments.Is(w.Ref) && w.replicas(p) == 1 && surges(w.spec)
}

func (w Workload) scalable() bool {
	return !state.Jobs.Is(w.Ref) && !state.CronJobs.Is(w.Ref) && !state.DaemonSets.Is(w.Ref)
}

// replicas that a manifest omits stay as they are.
func (w Workload) replicas(p *check.Pass) int32 {
	spec := &w.spec.Spec
	count := cmp.Or(spec.Replicas, spec.Parallelism)
	if spec.JobTemplate != nil {
		count = spec.JobTemplate.Spec.Parallelism
	}
	if count == nil && w.scalable() {
		if live := liveWorkload(p, w.Ref); live != nil {
			count = live.Spec.Replicas
		}
	}
	// A Job runs no more pods than it needs.
	completions := spec.Completions
	if spec.JobTemplate != nil {
		completions = spec.JobTemplate.Spec.Completions
	}
	return min(ptr.Deref(count, 1), ptr.Deref(completions, math.MaxInt32))
}

// Autoscaler returns the workload's, or nil. It prefers those of the manifests, and of several the nearest.
func (w Workload) Autoscaler(p *check.Pass) *state.Autoscaler {
	others := func(a *state.Autoscaler) bool { return !a.Scales(w.Ref) }
	candidates := Nearest(w, slices.DeleteFunc(check.Proposed(p, state.Autoscalers), others))
	if len(candidates) == 0 && !p.Offline() && w.scalable() {
		candidates, _ = state.Autoscalers.Select(p.View, state.Scope{Namespace: w.Ref.Namespace})
		candidates = slices.DeleteFunc(candidates, others)
	}
	if len(candidates) == 0 {
		return nil
	}
	return slices.MaxFunc(candidates, func(a, b *state.Autoscaler) int { return cmp.Compare(a.Spec.MaxReplicas, b.Spec.MaxReplicas) })
}

// surges is for one replica. With maxUnavailable of 1 the old pod is removed at once, whatever the surge.
func surges(deployment *state.Workload) bool {
	strategy := deployment.Spec.Strategy
	if strategy.Type == "Recreate" || strategy.RollingUpdate == nil {
		return strategy.Type != "Recreate"
	}
	surge, surgeErr := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxSurge, 1, true)
	unavailable, _ := intstr.GetScaledValueFromIntOrPercent(strategy.RollingUpdate.MaxUnavailable, 1, false)
	return (surgeErr != nil || surge > 0) && unavailable == 0
}

// Nearest returns those of several manifests that share the most folders with a workload's.
// A repository may hold several environments, each with its own object of a name.
func Nearest[T state.Object](w Workload, candidates []T) []T {
	var nearest []T
	most := -1
	for _, candidate := range candidates {
		shared := sharedFolders(w.Pod.Source(), candidate.Metadata().Source())
		if shared > most {
			nearest, most = nil, shared
		}
		if shared == most {
			nearest = append(nearest, candidate)
		}
	}
	return nearest
}

func sharedFolders(a, b *state.Location) int {
	if a == nil || b == nil {
		return 0
	}
	first, second := strings.Split(filepath.Dir(a.File), string(filepath.Separator)), strings.Split(filepath.Dir(b.File), string(filepath.Separator))
	shared := 0
	for shared < min(len(first), len(second)) && first[shared] == second[shared] {
		shared++
	}
	return shared
}
