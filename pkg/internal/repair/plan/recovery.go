package plan

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// recovery is what became of a pod that a fence removed, and whether to wait for more.
type recovery struct {
	api.Recovery
	// owed means that a controller should have a replacement running.
	owed bool
	// hopeless means that waiting will not bring one.
	hopeless bool
}

func (r recovery) missing() bool { return r.owed && !r.Running }

// schedulingPatience is ample for a controller to create a pod, and for the scheduler to place it.
const schedulingPatience = 15 * time.Second

// AwaitRecovery waits until the pods that the plan's fences removed run again, or plainly will not. It reports whether it had to wait.
func (s *Session) AwaitRecovery(ctx context.Context, plan *Plan) (waited bool, err error) {
	for began := time.Now(); ; waited = true {
		var recoveries []recovery
		_, err := source.Resolve(ctx, s.Runner.Source, s.Runner.NewState(), func(v *state.View) { recoveries = s.recoveries(v, plan) })
		if err != nil {
			return waited, err
		}
		plan.Recoveries = nil
		for _, r := range recoveries {
			plan.Recoveries = append(plan.Recoveries, r.Recovery)
		}
		plan.owesReplacement = slices.ContainsFunc(recoveries, recovery.missing)
		i := slices.IndexFunc(recoveries, func(r recovery) bool {
			mayYetStart := r.Node != "" || time.Since(began) < schedulingPatience
			return r.missing() && !r.hopeless && mayYetStart
		})
		if i < 0 || time.Since(began) > s.VerifyTimeout {
			return waited, nil
		}
		s.Progress(kube.Remaining("waiting for pod "+plan.Recoveries[i].Pod.Key()+" to run again", began.Add(s.VerifyTimeout)))
		if err := kube.Sleep(ctx, time.Second); err != nil {
			return waited, err
		}
	}
}

func (s *Session) recoveries(v *state.View, plan *Plan) []recovery {
	var all []recovery
	taken := map[*state.Pod]bool{}
	for _, repair := range plan.All() {
		for _, step := range repair.Steps {
			for _, ref := range step.Affects {
				old, _ := s.planned.Find(state.Pods.Kind, ref.Namespace, ref.Name).(*state.Pod)
				if repair.fenced() && old != nil && isMissed(old) {
					all = append(all, s.recovery(v, repair, old, s.replacementOf(v, old, taken)))
				}
			}
		}
	}
	return all
}

// isMissed leaves out the pods that belong to the machine, and those that had been replaced before the fence.
func isMissed(pod *state.Pod) bool {
	replacedAlready := pod.Terminating() && (pod.ControlledBy("ReplicaSet") || pod.ControlledBy("ReplicationController"))
	return !pod.Mirror() && !pod.ControlledBy("DaemonSet") && !pod.Finished() && (!replacedAlready || len(pod.Spec.Volumes) > 0)
}

// replacementOf returns a pod of the same controller that was not running before, and that stands for no other.
func (s *Session) replacementOf(v *state.View, old *state.Pod, taken map[*state.Pod]bool) *state.Pod {
	pods, _ := state.Pods.Select(v, state.Scope{Namespace: old.Namespace})
	var started *state.Pod
	for _, pod := range pods {
		sibling := old.Controller() != nil && pod.Controller() != nil && pod.Controller().UID == old.Controller().UID
		if !sibling || taken[pod] || pod.Terminating() || pod.UID == old.UID || old.ControlledBy("StatefulSet") && pod.Name != old.Name {
			continue
		}
		if before, _ := s.planned.Find(state.Pods.Kind, pod.Namespace, pod.Name).(*state.Pod); before == nil || before.UID != pod.UID || !before.Running() {
			taken[pod] = true
			return pod
		}
		if old.Terminating() && pod.Created > old.Deleted().Add(-time.Duration(old.Spec.Grace()+1)*time.Second) {
			started = pod // It replaced the old pod as soon as that was deleted.
		}
	}
	return started
}

func (s *Session) recovery(v *state.View, repair Repair, old, replacement *state.Pod) recovery {
	r := recovery{Recovery: api.Recovery{Pod: state.Pods.Ref(old), Reason: "the pod has not been re-created"}}
	if owner, _ := v.Controller(old); owner != nil {
		r.owed = owner.Status.ObservedGeneration != 0
		r.Command = s.Runner.Settings.Kubectl("describe", strings.ToLower(old.Controller().Kind), owner.Name, "--namespace", old.Namespace).Command
	}
	if replacement != nil {
		r.Replacement, r.Node, r.owed = new(state.Pods.Ref(replacement)), replacement.Spec.NodeName, true
		r.Reason = "the replacement pod has not been scheduled"
		r.Command = s.Runner.Settings.Kubectl("describe", "pod", replacement.Name, "--namespace", old.Namespace).Command
		if replacement.Restarting() {
			r.Reason = "the replacement pod on " + r.Node + " is in a crash loop"
		} else if r.Node != "" {
			r.Reason = "the replacement pod on " + r.Node + " has not started"
		}
		if replacement.Status.Phase() == "Succeeded" || replacement.Status.Phase() == "Running" && replacement.Running() {
			r.Running, r.Reason, r.Command = true, "", ""
		}
	}
	for _, c := range repair.Consequences {
		if !r.Running && r.Node == "" && c.Objects[0] == r.Pod && (c.Kind == api.CannotStart || c.Kind == api.NotRecreated) {
			r.Reason, r.hopeless, r.owed = c.Summary, true, c.Kind == api.CannotStart
		}
	}
	return r
}
