package eviction

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// Trial is what a replacement that starts first has to show.
type Trial struct {
	// Soak is how long it must stay Ready, if its Deployment's minReadySeconds is less.
	Soak time.Duration
	// MayChangeImage lets it run another image under the same tag.
	MayChangeImage bool
}

// StartFirst returns the steps that start a pod's replacement, and evict the pod once that has passed its trial.
// If it does not pass, the first step's Reverse puts things back.
func StartFirst(v *state.View, pod *state.Pod, evict check.Step, trial Trial) []check.Step {
	set, _ := v.Controller(pod)
	t := twin{old: pod, set: set, sound: evict.Replacement.Sound, trial: trial, earlier: steps.ActivePods(v, set)}
	t.trial.Soak = max(trial.Soak, minReady(set))
	prepareEviction := evict.Prepare

	detach := steps.Detach(pod, state.Deployments.Ref(DeploymentOf(v, pod)))
	prepareDetach := detach.Prepare
	detach.Prepare = func(v *state.View) (*check.Write, error) {
		// What would stop the eviction is better found before anything is started.
		if write, err := prepareEviction(v); write == nil || err != nil {
			return nil, err
		}
		return prepareDetach(v)
	}
	detach.Reverse = t.takeBack

	wait := check.Step{
		Action: check.Wait, Target: state.ReplicaSets.Ref(set), Why: fmt.Sprintf("until the replacement pod is healthy and has been Ready for %s", t.trial.Soak),
		Done: t.passed, Patience: t.trial.Soak,
	}

	evict.Replacement.StartsFirst = true
	evict.Prepare = func(v *state.View) (*check.Write, error) {
		detached, err := steps.StillDetached(v, pod)
		if detached == nil {
			return nil, err
		}
		write, err := prepareEviction(v)
		if write == nil || err != nil {
			return nil, err
		}
		// The version keeps us from evicting a pod that another run has just put back.
		write.Version = detached.ResourceVersion
		return write, t.passed(v)
	}
	return []check.Step{detach, wait, evict}
}

// twin is the replacement of a pod that still runs.
type twin struct {
	old *state.Pod
	set *state.Workload
	// earlier are the pods that cannot be the replacement, because they were there before.
	earlier []*state.Pod
	sound   func(*state.View, *state.Pod) error
	trial   Trial
}

// wasThere returns a pod as it was before the trial, or nil if it is new.
func (t twin) wasThere(pod *state.Pod) *state.Pod {
	if i := slices.IndexFunc(t.earlier, func(other *state.Pod) bool { return other.UID == pod.UID }); i >= 0 {
		return t.earlier[i]
	}
	return nil
}

// takeBack lets no pod go in the new one's place, because the plan does not name it. The next run's plan does.
func (t twin) takeBack(v *state.View) *check.Repair {
	repair := steps.EndDetachment(v, t.old, t.earlier)
	if repair == nil {
		return nil
	}
	for _, step := range repair.Steps {
		for _, ref := range step.Displaced() {
			pod, _ := state.Pods.Get(v, ref.Namespace, ref.Name)
			if pod != nil && !pod.Ready() && t.wasThere(pod) != nil {
				return check.Blocked(fmt.Sprintf("the ReplicaSet would delete pod %s, which is not Ready", pod.Key()), "")
			}
		}
	}
	return repair
}

// passed returns nil once the ReplicaSet is whole without the old pod, and all its new pods have passed.
func (t twin) passed(v *state.View) error {
	detached, err := steps.StillDetached(v, t.old)
	if detached == nil {
		return err // It is gone or back, so there is nothing to evict.
	}
	set, presence := state.ReplicaSets.Get(v, t.set.Namespace, t.set.Name)
	members := steps.ActivePods(v, t.set)
	switch {
	case presence == state.Unknown:
		return check.ErrUnknown
	case presence == state.Absent, set.UID != t.set.UID:
		return check.Fatal("ReplicaSet %s was deleted during the repair", t.set.Name)
	case detached.Controller() != nil:
		return fmt.Errorf("ReplicaSet %s has not released pod %s", set.Name, t.old.Key())
	case failsToCreate(set):
		return check.Fatal("ReplicaSet %s cannot create the replacement pod; its events say why", set.Name)
	}

	newPods := withoutThese(members, t.earlier)
	for _, pod := range newPods {
		if err := t.judge(v, pod); err != nil {
			return aboutReplacement(pod, err)
		}
	}
	switch {
	case len(members) < int(ptr.Deref(set.Spec.Replicas, 1)):
		return fmt.Errorf("pod %s has no replacement yet", t.old.Key())
	case len(newPods) == 0:
		return check.Fatal("ReplicaSet %s was scaled down during the repair, so it creates no replacement pod", set.Name)
	}
	return t.checkOthersStayReady(members)
}

// checkOthersStayReady notices that the replacement of an earlier repair has failed after its trial, as this one then may.
func (t twin) checkOthersStayReady(members []*state.Pod) error {
	for _, member := range members {
		if before := t.wasThere(member); before != nil && before.Ready() && !member.Ready() {
			return fmt.Errorf("pod %s, another replica, is no longer Ready", member.Key())
		}
	}
	return nil
}

func (t twin) judge(v *state.View, pod *state.Pod) error {
	if err := checkStarts(pod); err != nil {
		return err
	}
	if t.sound != nil {
		if err := t.sound(v, pod); err != nil {
			return err
		}
	}
	if err := t.checkSameImages(v, pod); err != nil {
		return err
	}
	return checkAvailable(v, pod, t.trial.Soak)
}

// checkSameImages goes by what the kubelets run, which a tag does not tell.
func (t twin) checkSameImages(v *state.View, pod *state.Pod) error {
	if t.trial.MayChangeImage {
		return nil
	}
	c := &checker{v: v, controller: t.set}
	old, _ := c.detailsOf(t.old)
	next, _ := c.detailsOf(pod)
	for _, pair := range c.pairImages(old, next) {
		if pair.next.ID != "" && digestOf(pair.next.ID) != digestOf(pair.old.ID) {
			return check.Fatal("got a different image for %s than the old pod runs; to accept that, add --accept comes-back-changed", pair.next.Name)
		}
	}
	return nil
}

// hopeless are the reasons for which a container waits that do not pass by themselves within minutes.
var hopeless = []string{"CreateContainerConfigError", "ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}

// crashesAllowed is one, because many applications fail once while their sidecar starts.
const crashesAllowed = 1

func checkStarts(pod *state.Pod) error {
	for status := range pod.Statuses() {
		if waiting := status.State.Waiting; waiting != nil && slices.Contains(hopeless, waiting.Reason) {
			return check.Fatal("cannot start its container %s (%s)", status.Name, waiting.Reason)
		}
	}
	for _, status := range pod.Status.Containers() {
		if status.Restarts > crashesAllowed {
			return check.Fatal("keeps restarting its container %s", status.Name)
		}
	}
	return nil
}

func checkAvailable(v *state.View, pod *state.Pod, minReady time.Duration) error {
	switch untilAvailable(v, pod, minReady) {
	case 0:
		return nil
	case notReady:
		return errors.New("is not Ready")
	}
	return fmt.Errorf("has not been Ready for %s", minReady)
}

func aboutReplacement(pod *state.Pod, problem error) error {
	if pod.Spec.NodeName == "" {
		return fmt.Errorf("the replacement pod %s has not been scheduled", pod.Name)
	}
	return fmt.Errorf("the replacement pod %s on %s %w", pod.Name, pod.Spec.NodeName, problem)
}

func withoutThese(pods, earlier []*state.Pod) []*state.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *state.Pod) bool {
		return slices.ContainsFunc(earlier, func(other *state.Pod) bool { return other.UID == pod.UID })
	})
}
