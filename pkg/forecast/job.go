package forecast

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var endsAJob = []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet}

func hasEnded(job *state.Workload) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(condition state.Condition) bool {
		return condition.Status == string(corev1.ConditionTrue) && slices.Contains(endsAJob, batchv1.JobConditionType(condition.Type))
	})
}

// waitsForFailure reports a Job that neither counts nor replaces a Terminating pod until it has ended.
func waitsForFailure(job *state.Workload) bool {
	return job.Spec.PodFailurePolicy != nil || job.Spec.PodReplacementPolicy == string(batchv1.Failed)
}

// countedAlready reports a pod that its Job has already counted, so that removing the pod changes nothing.
func countedAlready(pod *state.Pod, job *state.Workload) bool {
	return pod.Finished() || pod.Terminating() && !waitsForFailure(job)
}

func managedElsewhere(job *state.Workload) bool {
	return job.Spec.ManagedBy != "" && job.Spec.ManagedBy != batchv1.JobControllerName
}

// mayExitCleanly reports a pod that is told to stop. A pod on a machine that is powered off is not told.
func (s *simulation) mayExitCleanly(pod *state.Pod) bool {
	return pod.AtWork() && !s.fenced(pod.Spec.NodeName)
}

func (s *simulation) askJob(pod *state.Pod, job *state.Workload) answer {
	expected := s.costOf(pod, job, expectedCase)
	worst := s.costOf(pod, job, worstCase)
	var got answer
	switch {
	case s.failedJobs[job.UID] != "":
		return never("%s", s.failedJobs[job.UID])
	case hasEnded(job):
		return never("Job %s has finished", job.Name)
	case job.Spec.Suspend:
		return never("Job %s is suspended", job.Name)
	case countedAlready(pod, job):
		got = perhaps("retries", "Job %s has already counted the pod as failed", job.Name)
	case expected == failsIndex:
		return never("the pod would count as a failure, and Job %s allows no retry of its index", job.Name)
	case managedElsewhere(job):
		got = perhaps("controller", "Job %s is managed by %s", job.Name, job.Spec.ManagedBy)
	case worst != expected && job.Spec.PodFailurePolicy != nil:
		got = perhaps("retries", "the podFailurePolicy of Job %s depends on how the pod terminates", job.Name)
	case worst != expected:
		got = perhaps("retries", "Job %s counts retries for each index, and the pod does not show how many are left", job.Name)
	case s.mayExitCleanly(pod):
		got = perhaps("completions", "if the pod exits with code 0 when it is stopped, Job %s counts it as completed", job.Name)
	case job.Status.Succeeded > 0 && !pod.Labels().Has(batchv1.JobCompletionIndexAnnotation):
		got = perhaps("completions", "Job %s may have all the completions that it needs", job.Name)
	}
	got.overlaps = !waitsForFailure(job)
	return got
}

// endJobs follows the Jobs that lose a pod. One that fails deletes its other pods, wherever they run.
func (s *simulation) endJobs(namespace string, horizon Certainty) {
	seen := map[state.UID]bool{}
	for _, pod := range s.losses[namespace].pods {
		if !pod.ControlledBy("Job") || pod.Finished() || seen[pod.Controller().UID] {
			continue
		}
		seen[pod.Controller().UID] = true
		job, _ := s.Controller(pod)
		if job == nil {
			continue
		}
		pods := controlledBy(podOwners(s.View, namespace), job.UID)
		lost := keep(pods, func(pod *state.Pod) bool { return s.gone[pod.UID] != nil && !countedAlready(pod, job) })
		if horizon == eventually {
			s.mayEndJob(job, pod, lost)
		} else if why := s.whyJobFails(job, lost, expectedCase); why != "" && s.failedJobs[job.UID] == "" {
			s.failJob(job, pods, s.gone[lost[0].UID], why)
		}
	}
}

func (s *simulation) failJob(job *state.Workload, pods []*state.Pod, with *removal, why string) {
	s.failedJobs[job.UID] = why
	state.Update(s.State, state.Jobs, job.Namespace, job.Name, func(job *state.Workload) {
		failed := state.Condition{Type: string(batchv1.JobFailed), Status: string(corev1.ConditionTrue)}
		job.Status.Conditions = append(slices.Clip(job.Status.Conditions), failed)
	})
	for _, pod := range pods {
		if !pod.Finished() {
			s.collect(pod, with, fmt.Sprintf("removing pod %s would fail Job %s, which then deletes its pod %s on %s",
				with.pod.Key(), job.Name, pod.Key(), cmp.Or(pod.Spec.NodeName, "no node")))
		}
	}
}

// mayEndJob follows a Job that loses a pod, if that can end it at all.
func (s *simulation) mayEndJob(job *state.Workload, pod *state.Pod, lost []*state.Pod) {
	with := &removal{pod: s.gone[pod.UID].pod, certainty: eventually, forced: true}
	mayFail := s.failedJobs[job.UID] != "" || s.whyJobFails(job, lost, worstCase) != "" || managedElsewhere(job)
	maySucceed := job.Spec.SuccessPolicy != nil && slices.ContainsFunc(lost, s.mayExitCleanly)
	if mayFail || maySucceed {
		s.mayLoseJobsBelow(job.UID, with, "Job "+job.Name)
	}
	owner := job.Controller()
	scheduled := owner != nil && owner.Kind == state.CronJobs.Name
	if mayFail && owner != nil && !scheduled {
		// Such an owner, as a JobSet, may stop or restart all its Jobs when one fails.
		s.mayLoseJobsBelow(owner.UID, with, owner.Kind+" "+owner.Name)
	}
	// A CronJob keeps only its last few Jobs.
	cleanedUp := job.Spec.TTLAfterFinished != nil || scheduled
	if cleanedUp && (mayFail || s.askJob(pod, job).kind != "") {
		s.lose(job, with)
	}
}

// mayLoseJobsBelow notes that an owner may delete the running pods of its Jobs, or of itself.
func (s *simulation) mayLoseJobsBelow(uid state.UID, with *removal, owner string) {
	for _, other := range podOwners(s.View, with.pod.Namespace).below([]state.UID{uid}) {
		if other.ControlledBy("Job") && !other.Finished() && s.lose(other, with) {
			s.foresee(api.UnknownConsequence, with.pod, podItem(other),
				fmt.Sprintf("removing pod %s may terminate %s, which would then delete pod %s", with.pod.Key(), owner, other.Key()), state.Pods.Ref(other))
		}
	}
}
