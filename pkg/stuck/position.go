package stuck

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These functions place a pod by its status and that of its node. They read no events.

// position returns nil for a pod that is well. One that has no sandbox yet is at Sandbox, until its events say more.
func position(v *state.View, pod *state.Pod) *Wait {
	if !pod.Terminating() && !pod.Finished() {
		if w := betweenCrashes(v, pod); w != nil || pod.Ready() {
			return w
		}
	}
	if !pod.Terminating() && pod.Status.Phase() == string(corev1.PodSucceeded) {
		return nil
	}
	w := &Wait{Pod: pod, Node: pod.Spec.NodeName, Since: max(pod.Created, pod.Condition(corev1.PodScheduled).Since)}
	switch {
	case pod.Terminating():
		w.placeLeaving()
	case pod.Finished():
		w.placeFailed()
		return w
	case w.Node == "":
		scheduled := pod.Condition(corev1.PodScheduled)
		w.Stage = Scheduling
		w.said(scheduled.Reason, scheduled.Message)
		return w
	case pod.Running() && lastExit(pod) != 0:
		return w.placeWindingDown()
	default:
		w.placeStarting()
	}
	if node := state.Nodes.Find(v.Quietly(), "", w.Node); node != nil && w.isHeldBy(node) {
		held := OfNode(node)
		held.Pod, held.Since = pod, max(held.Since, w.Since)
		return held
	}
	return w
}

// betweenCrashes places a pod whose container runs at this moment, and is in a crash loop all the same. It returns nil for any other.
func betweenCrashes(v *state.View, pod *state.Pod) *Wait {
	const several = 3
	if pod.Restarts() < several {
		return nil
	}
	for _, status := range pod.Status.Containers() {
		ended := status.Last.Terminated
		runsAgain := status.Restarts >= several && status.State.Running != nil
		// A reboot ends a run for an unknown reason.
		if !runsAgain || ended == nil || ended.Reason == "Unknown" {
			continue
		}
		// The kubelet forgets its back-off after a run of 10 minutes.
		if ended.FinishedAt.Sub(ended.StartedAt) < lately && v.Now().Sub(ended.FinishedAt) < lately {
			w := &Wait{Stage: Running, Since: ended.StartedAt, Pod: pod, Node: pod.Spec.NodeName, Container: &status}
			w.saidOfExit(ended)
			return w
		}
	}
	return nil
}

// said adds an error from a status.
func (w *Wait) said(reason, message string) {
	if reason != "" || message != "" {
		w.Errors = append(w.Errors, Error{Reason: reason, Text: secret.FromProse(message)})
	}
}

func (w *Wait) placeLeaving() {
	pod := w.Pod
	w.Since = pod.Deleted()
	switch {
	case pod.Running():
		w.Stage = Stop
	case len(pod.Finalizers()) > 0:
		w.Stage = Finalizers
		w.said("Finalizers", strings.Join(pod.Finalizers(), ", "))
	case slices.ContainsFunc(pod.Spec.Volumes, isMounted):
		w.Stage = Unmount
	default:
		w.Stage = Stop
	}
}

// isMounted tells the volumes that a driver mounts from those that are directories of the node.
func isMounted(volume state.PodVolume) bool {
	return volume.EmptyDir == nil && volume.InTree().HostPath == nil
}

func (w *Wait) placeFailed() {
	pod := w.Pod
	w.Stage, w.Since = Failed, pod.Ended()
	w.said(pod.Status.Reason(), pod.Status.Message())
	if disruption := pod.Condition(corev1.DisruptionTarget); disruption.Status == "True" {
		w.said(disruption.Reason, disruption.Message)
	}
	for status := range pod.Statuses() {
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			w.Container = status
			w.saidOfExit(ended)
			return
		}
	}
}

func (w *Wait) saidOfExit(ended *state.Termination) {
	message := fmt.Sprintf("container %s exited with code %d", w.Container.Name, ended.ExitCode)
	if ended.Message != "" {
		message += ": " + ended.Message
	}
	w.said(ended.Reason, message)
}

// lastExit is when the latest container ended that will not be restarted, or 0.
func lastExit(pod *state.Pod) state.Time {
	var last state.Time
	for _, status := range pod.Status.Containers() {
		ended, policy := status.State.Terminated, corev1.RestartPolicy(pod.Spec.RestartPolicy)
		if ended == nil {
			continue
		}
		if policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && ended.ExitCode == 0 {
			last = max(last, ended.FinishedAt)
		}
	}
	return last
}

// endless matches the containers that serve the others of their pod, and never end by themselves.
var endless = regexp.MustCompile(`-proxy$|^vault-agent$`)

// placeWindingDown returns nil while some container still has work to do, as the later steps of a workflow have.
func (w *Wait) placeWindingDown() *Wait {
	for _, status := range w.Pod.Status.Containers() {
		if status.State.Terminated != nil {
			continue
		}
		if !endless.MatchString(status.Name) {
			return nil
		}
		w.Container = &status
	}
	if w.Container == nil {
		return nil
	}
	w.Stage, w.Since = Completion, lastExit(w.Pod)
	return w
}

// stageOfReason places a container that waits. With any other reason, the kubelet has not come to it yet.
var stageOfReason = map[string]Stage{
	"ErrImagePull": Images, "ImagePullBackOff": Images, "InvalidImageName": Images, "ErrImageNeverPull": Images,
	"ImageInspectError": Images, "RegistryUnavailable": Images, "SignatureValidationFailed": Images,
	"CreateContainerConfigError": Configuration,
	"CreateContainerError":       Containers, "PreCreateHookError": Containers, "PreStartHookError": Containers,
	"CrashLoopBackOff": Running, "RunContainerError": Running, "StartError": Running, "PostStartHookError": Running,
}

func (w *Wait) placeStarting() {
	pod := w.Pod
	if lacksASandbox(pod) {
		w.Stage, w.Since = Sandbox, max(w.Since, pod.SandboxLost())
		return
	}
	w.Since = max(w.Since, pod.Condition(corev1.PodReady).Since)
	w.Container = blockingContainer(pod)
	switch {
	case w.Container != nil:
		w.placeContainer()
	case len(pod.Status.Containers()) == 0:
		w.Stage = Sandbox
	default:
		ready := pod.Condition(corev1.PodReady)
		w.Stage = Readiness
		w.said(ready.Reason, ready.Message)
	}
}

func lacksASandbox(pod *state.Pod) bool {
	if pod.SandboxLost() == 0 || pod.Running() {
		return false
	}
	// A new pod's container can have an error only in a sandbox, whatever the condition still says.
	return hasRun(pod) || !hasWaitingError(pod)
}

func hasRun(pod *state.Pod) bool {
	return slices.ContainsFunc(slices.Collect(pod.Statuses()), (*state.ContainerStatus).HasRun)
}

func hasWaitingError(pod *state.Pod) bool {
	return slices.ContainsFunc(slices.Collect(pod.Statuses()), waitsOnAnError)
}

func waitsOnAnError(status *state.ContainerStatus) bool {
	return status.State.Waiting != nil && stageOfReason[status.State.Waiting.Reason] != ""
}

// blockingContainer is the first container that has an error, or else the first that is not ready. It may be nil.
func blockingContainer(pod *state.Pod) *state.ContainerStatus {
	var first *state.ContainerStatus
	for status := range pod.Statuses() {
		ended := status.State.Terminated
		switch {
		case waitsOnAnError(status), ended != nil && ended.ExitCode != 0:
			return status
		case first != nil, status.Ready, ended != nil && isInit(pod, status):
		default:
			first = status
		}
	}
	return first
}

func isInit(pod *state.Pod, status *state.ContainerStatus) bool {
	return slices.ContainsFunc(pod.Status.InitContainers(), func(other state.ContainerStatus) bool { return other.Name == status.Name })
}

func (w *Wait) placeContainer() {
	now := w.Container.State
	switch {
	case now.Running != nil:
		w.Stage = Readiness
	case now.Terminated != nil:
		w.Stage = Running
	case waitsOnAnError(w.Container):
		w.Stage = stageOfReason[now.Waiting.Reason]
		w.said(now.Waiting.Reason, now.Waiting.Message)
	case w.Pod.Started() != 0:
		w.Stage = Images // The sandbox is there, and the kubelet has gone on to this container.
	default:
		w.Stage, w.Container = Sandbox, nil
		return
	}
	if w.Stage != Running && w.Stage != Readiness {
		return
	}
	if ended := cmp.Or(now.Terminated, w.Container.Last.Terminated); ended != nil && w.Stage == Running {
		// How it ended says more than the back-off does.
		backOff := w.Errors
		w.Errors = nil
		w.saidOfExit(ended)
		w.Errors = append(w.Errors, backOff...)
	}
	if isInit(w.Pod, w.Container) {
		w.Stage = Init
	}
}

// isHeldBy reports that the node is what holds the pod up. A pod that fails by itself on a node that is
// not Ready may be the reason for that, as a CNI plugin's is, and so keeps its own stage.
func (w *Wait) isHeldBy(node *state.Node) bool {
	switch ready := node.ReadyCondition(); {
	case ready.Status == "True", ready.Status == "", w.Stage == Finalizers:
		return false
	case ready.Status == "Unknown":
		return true
	case w.Pod.Spec.HostNetwork && strings.Contains(ready.Message, "NetworkReady=false"):
		return false
	}
	onlyMarkedNotReady := w.Stage == Readiness && w.Container == nil
	return onlyMarkedNotReady || slices.Contains(At(Sandbox, Stop, Unmount), w.Stage)
}
