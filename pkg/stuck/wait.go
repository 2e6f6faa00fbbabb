package stuck

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Of says where one pod stands, however briefly it has waited. It returns nil for a pod that is well.
func Of(v *state.View, pod *state.Pod) *Wait {
	w := position(v, pod)
	if w == nil {
		return nil
	}
	w.refine(v)
	switch w.Stage {
	case Scheduling:
		// That a node is on its way matters more than why the present ones do not fit.
		w.Errors = append(errorsOf(v, &pod.Meta, "TriggeredScaleUp", "Nominated"), w.Errors...)
		w.addEvents(v, "FailedScheduling", "NotTriggerScaleUp")
	case Images:
		w.addEvents(v, "Failed", "InspectFailed", "FailedToRetrieveImagePullSecret")
	case Init, Running, Readiness:
		w.addEvents(v, "Unhealthy", "Killing", "FailedPostStartHook")
	}
	return w
}

// Pods returns the waits of all pods that have been stuck for After. It reads events only
// for those that storage, the network or the runtime may hold up.
func Pods(v *state.View) []*Wait { return pods(v) }

var pods = state.Derive(func(v *state.View) []*Wait {
	var waits []*Wait
	for pod := range state.Pods.Each(v) {
		w := position(v, pod)
		if w == nil || w.Stage == Failed || !w.Lasted(v) {
			continue
		}
		if w.refine(v); w.Lasted(v) {
			waits = append(waits, w)
		}
	}
	return waits
})

// PodsAt is Pods for some stages. It returns none while a read is pending, because the rule runs again and a diagnosis is costly.
func PodsAt(v *state.View, stages ...Stage) []*Wait {
	all := Pods(v)
	if v.Waiting() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(all), func(w *Wait) bool { return !slices.Contains(stages, w.Stage) })
}

// refine tells apart the stages that look alike in a pod's status.
func (w *Wait) refine(v *state.View) {
	switch w.Stage {
	case Scheduling:
		w.refineUnscheduled(v)
	case Sandbox:
		w.refineStarting(v)
	case Stop, Unmount, Finalizers:
		w.refineLeaving(v)
	}
}

func (w *Wait) refineLeaving(v *state.View) {
	// The kubelet sets the last phase only once the pod's containers and sandbox have stopped.
	if w.Stage == Finalizers && (w.Pod.Finished() || w.Node == "") {
		return
	}
	if failures := errorsOf(v.Quietly(), &w.Pod.Meta, "FailedKillPod"); len(failures) > 0 {
		w.Stage, w.Errors = Stop, failures
	}
	if w.Stage == Unmount {
		w.Storage = only(storageOf(v.Quietly(), w.Pod))
	}
}

// stageOfEvent places the events of a pod that has no running container yet.
var stageOfEvent = map[string]Stage{
	"FailedAttachVolume": Attach,
	"FailedMount":        Mount, "FailedMapVolume": Mount,
	"FailedCreatePodSandBox": Sandbox, "NetworkNotReady": Sandbox, "FailedCreatePodContainer": Sandbox, "FailedPrepareDynamicResources": Sandbox,
}

// refineStarting goes by the latest error, because the kubelet tries a stage only when those before it are done.
func (w *Wait) refineStarting(v *state.View) {
	pod := w.Pod
	var errors []Error
	for reason := range stageOfEvent {
		errors = append(errors, errorsOf(v, &pod.Meta, reason)...)
	}
	if hasRun(pod) {
		errors = slices.DeleteFunc(errors, func(e Error) bool { return e.Last < pod.SandboxLost() }) // Those are of a start that worked in the end.
	}
	sortLatestFirst(errors)
	if !eventsAreKnown(v) {
		w.Stage = Starting
		return
	}
	if w.hasGoneOn(v, errors) {
		w.Stage = Images
		return
	}
	w.allowForItsNode(v, errors)
	volumes := storageOf(v, pod)
	w.Stage = stageOfStart(pod, errors, volumes)
	for _, e := range errors {
		if stageOfEvent[e.Reason] == w.Stage {
			w.Errors = append(w.Errors, e)
		}
	}
	if w.Stage == Attach || w.Stage == Mount {
		w.pickStorage(volumes)
	}
	w.Since = max(w.Since, w.began(errors, volumes))
}

// eventsAreKnown reports that the lack of an event means something.
func eventsAreKnown(v *state.View) bool {
	read, _ := v.Ask(state.Need{Verb: state.List, Kind: state.Events.Kind, Scope: state.WithReason("FailedMount")})
	return read.Outcome == state.Complete || read.Outcome == state.Partial || read.Outcome == state.Unproven
}

// hasGoneOn reports a pod that has got its sandbox since its last error. Until a pull ends, its status may not show that.
func (w *Wait) hasGoneOn(v *state.View, errors []Error) bool {
	if w.Pod.Condition(corev1.PodReadyToStartContainers).Status == "True" {
		return len(errors) == 0 || errors[0].Last < w.Pod.Condition(corev1.PodReadyToStartContainers).Since
	}
	pulls := errorsOf(v, &w.Pod.Meta, "Pulling")
	if len(pulls) == 0 || hasRun(w.Pod) && pulls[0].Last < w.Pod.SandboxLost() {
		return false
	}
	return len(errors) == 0 || pulls[0].Last >= errors[0].Last
}

// allowForItsNode starts the wait when the node became Ready, unless the pod has gone on failing on a node that is not new.
func (w *Wait) allowForItsNode(v *state.View, errors []Error) {
	node := state.Nodes.Find(v.Quietly(), "", w.Node)
	if node == nil || !node.Ready() {
		return
	}
	if ready := node.ReadyCondition().Since; len(errors) == 0 || errors[0].Last < ready || Joining(v, node) {
		w.Since = max(w.Since, ready)
	}
}

func stageOfStart(pod *state.Pod, errors []Error, volumes []Storage) Stage {
	var latest Stage
	if len(errors) > 0 {
		latest = stageOfEvent[errors[0].Reason]
	}
	// While a disk is held elsewhere it has no attachment here, and the kubelet says only that its mount has timed out.
	isRefused := func(s Storage) bool {
		return s.Attachment == nil && slices.ContainsFunc(errors, func(e Error) bool { return stageOfEvent[e.Reason] == Attach && s.isNamedIn(e.Text) })
	}
	switch {
	case latest == Sandbox:
		return Sandbox
	case slices.ContainsFunc(volumes, Storage.isUnattached), slices.ContainsFunc(volumes, isRefused):
		return Attach
	case latest == Attach && !slices.ContainsFunc(volumes, func(s Storage) bool { return s.Attachment != nil }):
		return Attach
	case latest != "":
		return Mount
	case len(pod.Status.Containers()) == 0:
		return Node // The kubelet has not said a word about it.
	case len(volumes) > 0:
		return Mount
	}
	return Sandbox
}

// began is when the pod came to its stage, as far as its errors and its attachments show. It may be 0.
func (w *Wait) began(all []Error, volumes []Storage) state.Time {
	var began state.Time
	for _, e := range all {
		if stageOfEvent[e.Reason] == w.Stage {
			began = min(cmp.Or(began, e.First), e.First)
		}
	}
	if began == 0 {
		for _, s := range volumes {
			if s.Attachment != nil {
				began = max(began, s.Attachment.Created)
			}
		}
	}
	// The kubelet's mount times out for as long as the attach fails.
	if i := slices.IndexFunc(all, func(e Error) bool { return stageOfEvent[e.Reason] == Attach }); i >= 0 && w.Stage != Attach {
		return max(began, all[i].Last)
	}
	return began
}
