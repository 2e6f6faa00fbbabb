package inspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/text/secret"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// removals are the reasons of the pod events that belong in the timeline of the pod's node too.
var removals = []string{"Evicted", "TaintManagerEviction", "Preempted", "Preempting", "NodeNotReady", "FailedAttachVolume"}

// routine are the reasons of events that every healthy pod or node has, and that would bury the rest.
var routine = []string{
	"Pulling", "Pulled", "Created", "RegisteredNode", "NodeAllocatableEnforced", "CgroupV1", "MissingClusterDNS",
	"NodeHasSufficientMemory", "NodeHasSufficientPID", "NodeHasNoDiskPressure",
}

type history []api.Moment

func (h *history) add(at state.Time, object state.Ref, format string, args ...any) {
	if at != 0 {
		*h = append(*h, api.Moment{Time: at, Object: object, Text: fmt.Sprintf(format, args...)})
	}
}

// timeline joins the times that objects carry with their events, oldest first.
func (t *tracer) timeline(subject check.Subject, tree check.Branch) (moments []api.Moment, eventsSince state.Time) {
	h := history{}
	// A node's pods are many, so only their removal is told.
	crowd := state.Nodes.Is(subject.Object)
	related := map[[3]string]bool{}
	walk(tree, func(b check.Branch) {
		if b.Object == nil {
			return
		}
		related[[3]string{b.Object.Kind, b.Object.Namespace, b.Object.Name}] = true
		t.stamps(&h, *b.Object, crowd)
	})
	for _, event := range state.Events.All(t.View) {
		if eventsSince == 0 || event.Created != 0 && event.Created < eventsSince {
			eventsSince = cmp.Or(event.Created, event.Last())
		}
		about := event.About
		if about.Kind == state.Nodes.Name {
			about.Namespace = ""
		}
		wanted := related[[3]string{about.Kind, about.Namespace, about.Name}]
		if crowd && about.Kind == state.Pods.Name {
			wanted = (wanted || event.Host() == subject.Object.Name) && slices.Contains(removals, event.Reason)
		}
		// The subject's own events are those that `kubectl describe` shows.
		own := about.Kind == subject.Object.Kind && about.Key() == subject.Object.Key()
		if wanted && (own || !slices.Contains(routine, event.Reason)) {
			message := secret.FromEvent(event.Reason, event.Message)
			if own {
				message = event.Quote()
			}
			h.add(event.Last(), about, "%s%s%s%s", event.Reason, whichCopy(event), howOften(event), when(message != "", ": "+text.OneLine(message)))
		}
	}
	slices.SortStableFunc(h, func(a, b api.Moment) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Object.String(), b.Object.String()))
	})
	seen := map[api.Moment]bool{}
	return slices.DeleteFunc(h, func(m api.Moment) bool {
		repeated := seen[m]
		seen[m] = true
		return repeated
	}), eventsSince
}

func howOften(event *state.Event) string {
	return when(event.Count > 1, fmt.Sprintf(", %d times since %s", event.Count, event.First()))
}

// whichCopy tells the pods of one name apart.
func whichCopy(event *state.Event) string {
	if event.About.Kind != state.Pods.Name || event.About.UID == "" {
		return ""
	}
	return fmt.Sprintf(" (uid %.8s%s)", event.About.UID, when(event.From.Host != "", " on "+event.From.Host))
}

func (t *tracer) stamps(h *history, ref state.Ref, crowd bool) {
	lifetime := func(meta *state.Meta, born, deleted string) {
		h.add(meta.Created, ref, "%s", born)
		h.add(meta.Deleted(), ref, "%s", deleted)
	}
	switch {
	case ref.UID == "":
	case state.Pods.Is(ref):
		if pod := state.Pods.Find(t.View, ref.Namespace, ref.Name); pod != nil && pod.UID.String() == ref.UID {
			podStamps(h, pod, crowd)
		}
		for _, ghost := range node.Ghosts(t.View) {
			if ghost.UID.String() == ref.UID {
				h.add(ghost.Created, ref, "created as uid %.8s, which is now a ghost pod on %s", ghost.UID, ghost.Node)
			}
		}
	case state.Nodes.Is(ref):
		node := state.Nodes.Find(t.View, "", ref.Name)
		lifetime(&node.Meta, "registered", "deleted")
		conditionStamps(h, ref, node.Status.Conditions)
		for _, taint := range node.Spec.Taints {
			h.add(taint.Added, ref, "tainted %s", taint.Key)
		}
	case state.Claims.Is(ref):
		lifetime(&state.Claims.Find(t.View, ref.Namespace, ref.Name).Meta, "created", "deleted")
	case state.Volumes.Is(ref):
		lifetime(&state.Volumes.Find(t.View, "", ref.Name).Meta, "created", "deleted")
	case state.Attachments.Is(ref):
		va := state.Attachments.Find(t.View, "", ref.Name)
		if name := va.Spec.Source.VolumeName; name != "" {
			ref = state.Volumes.Named("", name)
		}
		lifetime(&va.Meta, "attachment to "+va.Spec.NodeName+" requested", "detachment from "+va.Spec.NodeName+" requested")
	}
}

func podStamps(h *history, pod *state.Pod, onlyRemoval bool) {
	ref := state.Pods.Ref(pod)
	// The order of these decides between times of the same second.
	if !onlyRemoval {
		h.add(pod.Created, ref, "created as uid %.8s", pod.UID)
		containerStamps(h, pod)
	}
	conditionStamps(h, ref, slices.DeleteFunc(slices.Clone(pod.Status.Conditions()), func(c state.Condition) bool { return onlyRemoval && c.Type == "Ready" }))
	h.add(pod.Deleted(), ref, "deletion grace period ends")
}

func containerStamps(h *history, pod *state.Pod) {
	ref := state.Pods.Ref(pod)
	for status := range pod.Statuses() {
		for _, run := range []state.ContainerState{status.Last, status.State} {
			if run.Running != nil {
				h.add(run.Running.StartedAt, ref, "container %s started (uid %.8s on %s)", status.Name, pod.UID, pod.Spec.NodeName)
			} else if run.Terminated != nil {
				h.add(run.Terminated.FinishedAt, ref, "container %s exited with code %d (uid %.8s on %s)", status.Name, run.Terminated.ExitCode, pod.UID, pod.Spec.NodeName)
			}
		}
	}
}

func conditionStamps(h *history, ref state.Ref, conditions []state.Condition) {
	for _, c := range conditions {
		reason := when(c.Reason != "", " ("+c.Reason+")")
		switch {
		case c.Type == "Ready", state.Nodes.Is(ref):
			h.add(c.Since, ref, "%s became %s%s", c.Type, c.Status, reason)
		case c.Type == "DisruptionTarget" && c.Status == "True":
			h.add(c.Since, ref, "chosen for eviction%s", reason)
		}
	}
}
