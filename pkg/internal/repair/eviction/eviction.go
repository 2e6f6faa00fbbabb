// Package eviction says what follows from ending one pod, and whether its replacement can start first.
//
// Kubernetes has no end of reasons why a pod does not come back, so this package asks the cluster
// where it can: admission by a dry run, the kubelet for what it measures, the workload for its status. It only reads.
package eviction

import (
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/filter"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Case is one eviction.
type Case struct {
	Pod  *state.Pod
	Step *check.Step
	// Repaired are the pods, as namespace/name, that earlier repairs make Ready.
	Repaired []string
	// MeasuredSince is how recent the kubelet's measurements must be. If it is 0, any will do, and so will one that is still to come.
	MeasuredSince state.Time
}

// Result is what the checks found.
type Result struct {
	Consequences []api.Consequence
	// Warnings say what could not be checked.
	Warnings []string
}

// checker is a Result in the making.
type checker struct {
	Case
	Result
	v *state.View
	// controller and replacement are nil where there is none, or it is of a kind that we do not know.
	controller  *state.Workload
	replacement *forecast.Replacement
	// onTrial marks a replacement that this run has started, and is taking back.
	onTrial bool
}

func newChecker(v *state.View, eviction Case) *checker {
	c := &checker{Case: eviction, v: v}
	c.controller, _ = v.Controller(eviction.Pod)
	return c
}

// Check adds what the cluster says to the forecast of an eviction.
func Check(v *state.View, eviction Case, outcome *forecast.Outcome) Result {
	c := newChecker(v, eviction)
	c.Consequences = filter.Drop(outcome.Consequences, c.knowsBetter)
	if i := slices.IndexFunc(outcome.Replacements, func(r forecast.Replacement) bool { return r.Of.UID == c.Pod.UID }); i >= 0 {
		c.replacement = &outcome.Replacements[i]
	}
	c.checkFiles()
	c.checkReplicas()
	if !c.startsFirst() {
		c.checkDowntime()
		c.checkBackends()
	}
	if c.replacement == nil || c.controller == nil {
		return c.Result
	}
	c.checkReplicaFailure()
	if admitted := c.admit(); admitted != nil {
		c.checkReferences(admitted)
		c.checkRoom(admitted)
		c.checkImages(admitted)
	}
	return c.Result
}

func (c *checker) startsFirst() bool { return c.Step.Replacement.StartsFirst }

// knowsBetter reports a consequence of the forecast that these checks overrule.
func (c *checker) knowsBetter(foreseen api.Consequence) bool {
	if foreseen.Objects[0].UID != c.Pod.UID.String() {
		return false
	}
	switch foreseen.Kind {
	case api.NotRecreated:
		// A detached pod has no controller, because its replacement exists.
		return c.startsFirst() && c.Pod.Controller() == nil && len(foreseen.Objects) == 1
	case api.LocalDataLost:
		return slices.ContainsFunc(c.Pod.Spec.Volumes, func(volume state.PodVolume) bool {
			return volume.EmptyDir != nil && api.VolumeItem(volume.Name) == foreseen.Item
		})
	}
	return false
}

func (c *checker) foresee(kind api.ConsequenceKind, item, format string, args ...any) {
	c.Consequences = append(c.Consequences, api.Consequence{
		Kind: kind, Objects: []state.Ref{state.Pods.Ref(c.Pod)}, Item: item, Summary: fmt.Sprintf(format, args...),
	})
}

func (c *checker) warn(warning string) {
	if !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
}

// checkDowntime is what holds every working pod whose replacement cannot start first.
func (c *checker) checkDowntime() {
	if c.Pod.Controller() != nil && Works(c.v, c.Pod, c.Step) {
		c.foresee(api.Downtime, "", "pod %s would stop before a replacement is known to work", c.Pod.Key())
	}
}

// Works reports a pod whose end somebody may notice.
func Works(v *state.View, pod *state.Pod, step *check.Step) bool {
	isBrokenDaemon := step.Replacement.OfBrokenDaemon && pod.ControlledBy("DaemonSet")
	return !isBrokenDaemon && !pod.Finished() && !pod.Terminating() && hasStarted(v, pod)
}

// hasStarted reports that one of the application's containers has run. An injected sidecar is none of them.
func hasStarted(v *state.View, pod *state.Pod) bool {
	if pod.Status.Phase() == "Running" {
		return true
	}
	controller, _ := v.Controller(pod)
	for _, status := range pod.Status.Containers() {
		injected := controller != nil && controller.Template() != nil && controller.Template().Spec.Container(status.Name) == nil
		if status.HasRun() && !injected {
			return true
		}
	}
	return false
}
