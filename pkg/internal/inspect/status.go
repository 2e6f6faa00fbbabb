package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// These lines are what `kubectl describe` shows of an object's status.

func statusOf(pod *state.Pod) []check.Branch {
	var lines []check.Branch
	if message := pod.Status.Message(); message != "" {
		lines = append(lines, check.Branch{Text: secret.FromProse(message)})
	}
	// A condition that is met tells nothing, but for the one that announces an eviction.
	isMet := func(c state.Condition) bool { return c.Status == "True" && c.Type != "DisruptionTarget" }
	return slices.Concat(lines, containerLines(pod), conditionLines(slices.DeleteFunc(slices.Clone(pod.Status.Conditions()), isMet)))
}

func containerLines(pod *state.Pod) []check.Branch {
	var lines []check.Branch
	for status := range pod.Statuses() {
		line := fmt.Sprintf("Container %s (%s): %s", status.Name, cmp.Or(pod.Spec.Container(status.Name), &state.Container{}).Image, describeState(status.State))
		if status.State.Running != nil && !status.Ready {
			line += ", not ready"
		}
		if status.Restarts > 0 {
			line += ", " + text.Count(int(status.Restarts), "restart")
		}
		if status.Last.Terminated != nil {
			line += "; last state: " + describeState(status.Last)
		}
		lines = append(lines, check.Branch{Text: line})
	}
	return lines
}

func describeState(s state.ContainerState) string {
	switch s = s.WithoutCredentials(); {
	case s.Running != nil:
		return "running"
	case s.Waiting != nil:
		return "waiting" + why(s.Waiting.Reason, s.Waiting.Message)
	case s.Terminated != nil:
		return fmt.Sprintf("exited with code %d", s.Terminated.ExitCode) + why(s.Terminated.Reason, s.Terminated.Message)
	}
	return "not started"
}

func why(reason, message string) string {
	return when(reason != "", " ("+reason+")") + when(message != "", ": "+message)
}

func conditionLines(conditions []state.Condition) []check.Branch {
	var lines []check.Branch
	for _, c := range conditions {
		lines = append(lines, check.Branch{Text: c.Type + " is " + c.Status + why(c.Reason, c.Quote())})
	}
	return lines
}

func (t *tracer) conditionsOfNode(name string) []check.Branch {
	record := state.Nodes.Find(t.View, "", name)
	if record == nil {
		return nil
	}
	isReady := func(c state.Condition) bool { return c.Type == "Ready" && c.Status == "True" }
	lines := conditionLines(slices.DeleteFunc(slices.Clone(record.Status.Conditions), isReady))
	for _, taint := range record.Spec.Taints {
		lines = append(lines, check.Branch{Text: "Taint " + taint.Key + when(taint.Value != "", "="+taint.Value) + ":" + taint.Effect})
	}
	return lines
}
