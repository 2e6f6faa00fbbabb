package execute

import (
	"context"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/eviction"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// measurePatience is longer than the two minutes that a kubelet may leave between measurements of a volume.
	measurePatience = 150 * time.Second
	measurePoll     = 2 * time.Second
)

// awaitMeasurements waits until kubelets have measured what the pods to be ended had written when this run began.
// The recheck then refuses to lose what is still unmeasured.
func (x *executor) awaitMeasurements(ctx context.Context, repair plan.Repair) error {
	if x.dryRun {
		return nil
	}
	deadline := time.Now().Add(measurePatience)
	for {
		awaited := ""
		_, err := source.Resolve(ctx, x.Runner.Source, x.plannedLists(), func(v *state.View) {
			awaited = ""
			for _, j := range repair.Jobs {
				for _, pod := range podsEndedBy(j) {
					if eviction.AwaitsMeasurement(v, pod, x.Began, j.Consequences) {
						awaited = pod.Key()
					}
				}
			}
		})
		if err != nil || awaited == "" || time.Now().After(deadline) {
			return err
		}
		x.Progress(kube.Remaining("waiting for the kubelet to measure the disk usage of pod "+awaited, deadline))
		if err := kube.Sleep(ctx, measurePoll); err != nil {
			return err
		}
	}
}

func podsEndedBy(j *plan.Job) []state.Ref {
	var pods []state.Ref
	for _, step := range j.Repair.Steps {
		if step.RemovesPod() {
			pods = append(pods, step.Target)
		}
		pods = append(pods, step.Displaced()...)
	}
	return pods
}

// plannedLists is a state that has only the plan's whole lists, which spares listing the cluster at every poll.
func (x *executor) plannedLists() *state.State {
	if x.FirstLook == nil {
		return x.Runner.NewState()
	}
	return x.FirstLook.Fork(x.Runner.Source.Now(), func(need state.Need) bool { return need == source.WholeList(need.Kind) })
}
