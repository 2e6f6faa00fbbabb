package forecast

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// defaultBackoffLimit is the API's.
const defaultBackoffLimit = 6

var endsAJob = []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet}

func (f *future) askJob(pod *state.Pod, job *state.Workload) answer {
	spec := job.Spec
	waits := spec.PodFailurePolicy != nil || spec.PodReplacementPolicy == string(batchv1.Failed)
	action := actionOnDisruption(spec.PodFailurePolicy)
	limit := int(ptr.Deref(spec.BackoffLimit, defaultBackoffLimit))
	var got answer
	switch {
	case slices.ContainsFunc(job.Status.Conditions, endsJob):
		return never("Job %s has ended", job.Name)
	case spec.Suspend:
		return never("Job %s is suspended", job.Name)
	case pod.Terminating() && !waits:
		got = perhaps("Job %s has counted it as failed already", job.Name)
	case action == batchv1.PodFailurePolicyActionFailJob, action == batchv1.PodFailurePolicyActionFailIndex:
		return never("the podFailurePolicy of Job %s is %s", job.Name, action)
	case action != batchv1.PodFailurePolicyActionIgnore && int(job.Status.Failed)+f.removedFrom(pod) > limit:
		return never("it would count as a failure, and Job %s has no retry left (backoffLimit %d)", job.Name, limit)
	case action == "":
		got = perhaps("the podFailurePolicy of Job %s goes by how it ends", job.Name)
	case spec.BackoffLimitPerIndex != nil:
		got = perhaps("Job %s counts retries for each index", job.Name)
	case pod.AtWork():
		got = perhaps("if it exits with 0 when it is told to stop, Job %s takes its work for done", job.Name)
	case job.Status.Succeeded > 0 && !pod.Labels.Has(batchv1.JobCompletionIndexAnnotation):
		got = perhaps("Job %s may have all the completions that it needs", job.Name)
	}
	got.overlaps = !waits
	return got
}

// mayBeCleanedUp returns a pod's Job if the pod's removal may end it, and it is deleted once it has ended.
func (f *future) mayBeCleanedUp(pod *state.Pod) *state.Workload {
	if !pod.ControlledBy("Job") || pod.Finished() {
		return nil
	}
	job, _ := f.Controller(pod)
	if job == nil || f.askJob(pod, job).kind == "" {
		return nil
	}
	// A CronJob keeps only its last few Jobs.
	if owner := job.Controller(); job.Spec.TTLAfterFinished == nil && (owner == nil || owner.Kind != state.CronJobs.Name) {
		return nil
	}
	return job
}

func endsJob(condition state.Condition) bool {
	return condition.Status == string(corev1.ConditionTrue) && slices.Contains(endsAJob, batchv1.JobConditionType(condition.Type))
}

// actionOnDisruption is "" if a rule that we cannot judge comes first.
func actionOnDisruption(policy *state.PodFailurePolicy) batchv1.PodFailurePolicyAction {
	if policy == nil || len(policy.Rules) == 0 {
		return batchv1.PodFailurePolicyActionCount
	}
	first := policy.Rules[0]
	for _, condition := range first.OnPodConditions {
		if condition.Type == string(corev1.DisruptionTarget) && condition.Status != string(corev1.ConditionFalse) {
			return batchv1.PodFailurePolicyAction(first.Action)
		}
	}
	return ""
}

// removedFrom counts the unfinished pods that a pod's controller loses in this change.
func (f *future) removedFrom(pod *state.Pod) int {
	count := 0
	for _, other := range f.Removed {
		if sameController(pod, other) && !other.Finished() {
			count++
		}
	}
	return count
}
