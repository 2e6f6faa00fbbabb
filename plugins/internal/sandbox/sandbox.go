// Package sandbox finds the pods that are waiting for a network, and why.
package sandbox

import (
	"fmt"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

// recent is a few of the kubelet's retries, allowing for event throttling.
const recent = 15 * time.Minute

// Failure is the latest sandbox error of a pod that still has no sandbox.
type Failure struct {
	Pod   *state.Pod
	Event *state.Event
}

// Waiting reports a scheduled pod that has no address yet, or only that of a sandbox which has died.
func Waiting(pod *state.Pod) bool {
	noSandbox := len(pod.IPs()) == 0 || pod.SandboxLost() != 0
	return pod.Spec.NodeName != "" && !pod.Spec.HostNetwork && !pod.Terminating() && !pod.Finished() && !pod.Running() && noSandbox
}

// Failures reads events only if some pod is waiting.
func Failures(v *state.View) []Failure { return failures(v) }

var failures = state.Derive(func(v *state.View) []Failure {
	var found []Failure
	for pod := range state.Pods.Each(v) {
		if !Waiting(pod) {
			continue
		}
		// Earlier events are of a sandbox that came up in the end.
		if event := latestFailure(v, pod); event != nil && event.Last() >= pod.SandboxLost() {
			found = append(found, Failure{Pod: pod, Event: event})
		}
	}
	return found
})

// latestFailure returns nil if there is no recent one.
func latestFailure(v *state.View, pod *state.Pod) *state.Event {
	var latest *state.Event
	for _, event := range stuck.Events(v, &pod.Meta, "FailedCreatePodSandBox") {
		if v.Now().Sub(event.Last()) < recent && (latest == nil || event.Last() > latest.Last()) {
			latest = event
		}
	}
	return latest
}

// Quote is the kubelet's word, as evidence.
func (f Failure) Quote() string {
	return fmt.Sprintf("At %s, the kubelet reported for pod %s: %s", f.Event.Last(), f.Pod.Key(), f.Event.Quote())
}

// Explain quotes, in a finding, the first of the sandbox errors that it is the cause of, and stands for their own findings.
func Explain(v *state.View, f *check.Finding, caused func(Failure) bool) {
	quoted := false
	for _, failure := range Failures(v) {
		if !caused(failure) {
			continue
		}
		f.Explains(ruleid.SandboxFailing, failure.Pod.Key())
		f.Explains(stuck.InspectRule, failure.Pod.Key())
		if !quoted {
			f.Evidence, quoted = append(f.Evidence, failure.Quote()), true
		}
	}
}
