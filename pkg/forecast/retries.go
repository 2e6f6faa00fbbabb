package forecast

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// defaultBackoffLimit is the API's.
const defaultBackoffLimit = 6

// cost is what the loss of a pod costs its Job. The milder comes first.
type cost int

const (
	costsNothing cost = iota
	costsARetry
	failsIndex
	failsJob
)

// assumption decides what is not known of how a pod ends.
type assumption int

const (
	// expectedCase is that its containers die of SIGTERM or SIGKILL.
	expectedCase assumption = iota
	// worstCase is that they end in any way.
	worstCase
)

// whyJobFails says why a Job fails once it has lost some pods, or returns "".
func (s *simulation) whyJobFails(job *state.Workload, lost []*state.Pod, assumed assumption) string {
	if len(lost) == 0 || hasEnded(job) || job.Spec.Suspend {
		return ""
	}
	failures := int(job.Status.Failed)
	failedIndexes := countIndexes(job.Status.FailedIndexes)
	for _, pod := range lost {
		switch s.costOf(pod, job, assumed) {
		case failsJob:
			return fmt.Sprintf("the podFailurePolicy of Job %s is %s", job.Name, batchv1.PodFailurePolicyActionFailJob)
		case failsIndex:
			failedIndexes++
			failures++
		case costsARetry:
			failures++
		}
	}
	if limit := backoffLimit(job); failures > limit {
		return fmt.Sprintf("the pod would count as a failure, and Job %s has no retry left (backoffLimit %d)", job.Name, limit)
	}
	if most := job.Spec.MaxFailedIndexes; most != nil && failedIndexes > int(*most) {
		return fmt.Sprintf("the pod's index would fail, and so would Job %s (maxFailedIndexes %d)", job.Name, *most)
	}
	return ""
}

func backoffLimit(job *state.Workload) int {
	if job.Spec.BackoffLimitPerIndex != nil {
		return int(ptr.Deref(job.Spec.BackoffLimit, math.MaxInt32))
	}
	return int(ptr.Deref(job.Spec.BackoffLimit, defaultBackoffLimit))
}

// countIndexes counts a list such as "1,3-5".
func countIndexes(list string) int {
	count := 0
	for part := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		from, to, _ := strings.Cut(part, "-")
		first, _ := strconv.Atoi(from)
		last, _ := strconv.Atoi(to)
		count += max(last-first, 0) + 1
	}
	return count
}

func (s *simulation) costOf(pod *state.Pod, job *state.Workload, assumed assumption) cost {
	var rules []state.PodFailureRule
	if policy := job.Spec.PodFailurePolicy; policy != nil {
		rules = policy.Rules
	}
	result := costsNothing
	for _, code := range s.exitCodesOf(pod) {
		result = max(result, s.costByRules(rules, pod, code, assumed))
	}
	limit := job.Spec.BackoffLimitPerIndex
	if result != costsARetry || limit == nil {
		return result
	}
	failures, err := strconv.Atoi(pod.Annotations.Get(state.IndexFailures))
	if failures >= int(*limit) || err != nil && assumed == worstCase {
		return failsIndex
	}
	return costsARetry
}

// The exit codes of a process that a signal has ended.
const (
	killed     = 137
	terminated = 143
)

// exitCodesOf returns the codes with which a removed pod is expected to end. On a machine that is off,
// it has only those that its containers ended with earlier. No rule matches 0.
func (s *simulation) exitCodesOf(pod *state.Pod) []int32 {
	if !s.fenced(pod.Spec.NodeName) {
		return []int32{killed, terminated}
	}
	codes := []int32{0}
	for status := range pod.Statuses() {
		if ended := status.State.Terminated; ended != nil {
			codes = append(codes, ended.ExitCode)
		}
	}
	return codes
}

// costByRules goes by the first rule that matches. In the worst case, each that may match counts, and so do those after it.
func (s *simulation) costByRules(rules []state.PodFailureRule, pod *state.Pod, code int32, assumed assumption) cost {
	result := costsNothing
	for _, rule := range rules {
		byExitCode := len(rule.OnPodConditions) == 0
		mayMatch := byExitCode && !s.fenced(pod.Spec.NodeName) || slices.ContainsFunc(rule.OnPodConditions, isNotDisruption)
		switch {
		case slices.ContainsFunc(rule.OnPodConditions, isDisruption) && getsDisruptionTarget(pod):
			return max(result, costOfAction(rule.Action))
		case mayMatch && assumed == worstCase:
			result = max(result, costOfAction(rule.Action))
		case matchesCode(rule.OnExitCodes, code):
			return max(result, costOfAction(rule.Action))
		}
	}
	return max(result, costsARetry)
}

func costOfAction(action string) cost {
	switch batchv1.PodFailurePolicyAction(action) {
	case batchv1.PodFailurePolicyActionIgnore:
		return costsNothing
	case batchv1.PodFailurePolicyActionFailIndex:
		return failsIndex
	case batchv1.PodFailurePolicyActionFailJob:
		return failsJob
	}
	return costsARetry
}

func matchesCode(codes *state.ExitCodes, code int32) bool {
	if codes == nil || code == 0 {
		return false
	}
	return slices.Contains(codes.Values, code) == (codes.Operator == string(batchv1.PodFailurePolicyOnExitCodesOpIn))
}

func isDisruption(condition state.Condition) bool {
	return condition.Type == string(corev1.DisruptionTarget) && condition.Status != string(corev1.ConditionFalse)
}

func isNotDisruption(condition state.Condition) bool { return !isDisruption(condition) }

// getsDisruptionTarget is false for a pod that somebody has simply deleted. An eviction and a taint set the condition.
func getsDisruptionTarget(pod *state.Pod) bool {
	return !pod.Terminating() || slices.ContainsFunc(pod.Status.Conditions(), isDisruption)
}
