package node

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// noticedWithin is how long a node stays Ready after its kubelet has fallen silent.
	noticedWithin = time.Minute
	// The pods of a deleted Node are force-deleted 40 to 60 s later, and then replaced.
	collectedFrom, collectedUntil = 30 * time.Second, 2 * time.Minute
	// replacedWithin is how long a successor may follow its predecessor's stop, and rolloutLead how long it may precede it.
	replacedWithin, rolloutLead = 15 * time.Minute, 5 * time.Minute
)

// podFilter says whether a pod matters. Nil stands for a pod of which nothing is known any more.
type podFilter func(*state.Pod) bool

// Stateful reports a pod of which a second copy does harm.
func Stateful(pod *state.Pod) bool {
	return pod != nil && (pod.ControlledBy("StatefulSet") || len(claimsOf(pod)) > 0)
}

// anyWork is a pod that runs until it is stopped, and that does not go with its node.
func anyWork(pod *state.Pod) bool {
	return pod == nil || !partOfItsNode(pod) && !pod.ControlledBy("Job")
}

func claimsOf(pod *state.Pod) []string {
	var names []string
	for _, volume := range pod.Spec.Volumes {
		if volume.Claim != nil {
			names = append(names, volume.Claim.Name)
		}
	}
	return names
}

// leftBehind reports a sign that a node went with a pod that its kubelet never stopped.
// Nothing records what ran on a Node that is gone, so it goes by the pods and events that are left.
func leftBehind(v *state.View, trace Trace, matters podFilter) bool {
	for _, pod := range v.PodsOn(trace.Name) {
		if pod.Live() && !partOfItsNode(pod) && matters(pod) {
			return true
		}
	}
	stillMounted := trace.Node != nil && !trace.Node.Ready() && len(trace.Node.Status.VolumesInUse) > 0
	return stillMounted || startedAndNeverStopped(v, trace.Name, matters) || replacedWithoutAStop(v, trace, matters)
}

func startedAndNeverStopped(v *state.View, name string, matters podFilter) bool {
	history := podHistory(v)
	return slices.ContainsFunc(history.startsOn[name], func(start *state.Event) bool {
		about := start.About
		if pod := state.Pods.Find(v, about.Namespace, about.Name); pod != nil && pod.RuntimeUID() == about.UID {
			return false
		}
		return !history.stopped[about.UID] && matters(relativeOf(v, about))
	})
}

// relativeOf returns a pod with the name or the workload of one that is gone, or nil.
func relativeOf(v *state.View, gone state.Ref) *state.Pod {
	if namesake := state.Pods.Find(v, gone.Namespace, gone.Name); namesake != nil {
		return namesake
	}
	stem := gone.Name[:strings.LastIndex(gone.Name, "-")+1]
	return podsByStem(v)[state.Key(gone.Namespace, stem)]
}

var podsByStem = state.Derive(func(v *state.View) map[string]*state.Pod {
	pods := map[string]*state.Pod{}
	for pod := range state.Pods.Each(v) {
		if owner := pod.Controller(); owner != nil {
			pods[state.Key(pod.Namespace, owner.Name+"-")] = pod
		}
	}
	return pods
})

// replacedWithoutAStop finds the successors of pods that started too long ago to have an event.
func replacedWithoutAStop(v *state.View, trace Trace, matters podFilter) bool {
	from, until := replacementSpan(v, trace)
	return slices.ContainsFunc(youngPods(v), func(pod *state.Pod) bool {
		inSpan := pod.Created >= from && pod.Created <= until
		return inSpan && matters(pod) && !followsAStop(v, pod) && !hasNewClaims(v, pod)
	})
}

// replacementSpan is when the successors of a node's pods would have been created, had no kubelet stopped those.
func replacementSpan(v *state.View, trace Trace) (from, until state.Time) {
	from, until = v.Now(), v.Now()
	switch {
	case trace.Deleted == 0:
	case trace.Event(removedReason) != nil:
		from, until = trace.Deleted.Add(collectedFrom), trace.Deleted.Add(collectedUntil)
	case trace.Event(signsOfANode...) != nil:
		from = trace.Event(signsOfANode...).Last() // It went at some time since.
	}
	if last := trace.Event("NodeNotReady", "NodeReady"); last != nil && last.Reason == "NodeNotReady" {
		from = min(from, last.Last().Add(-noticedWithin))
	}
	if trace.Node != nil && !trace.Node.Ready() {
		from = min(from, trace.Node.ReadyCondition().Since.Add(-noticedWithin))
	}
	return from, until
}

// youngPods are the controlled pods that are so young that their predecessor's stop would still have its event.
var youngPods = state.Derive(func(v *state.View) []*state.Pod {
	return state.Pods.Where(v, func(pod *state.Pod) bool {
		return pod.Controller() != nil && !partOfItsNode(pod) && v.Now().Sub(pod.Created) < Remembered-time.Minute
	})
})

// followsAStop reports that some kubelet stopped a pod of the same workload at about the time when this one was created.
func followsAStop(v *state.View, pod *state.Pod) bool {
	workload := strings.TrimSuffix(pod.Controller().Name, "-"+pod.Labels.Get(appsv1.DefaultDeploymentUniqueLabelKey))
	return slices.ContainsFunc(podHistory(v).stopsIn[pod.Namespace], func(stop *state.Event) bool {
		isPredecessor := strings.HasPrefix(stop.About.Name, workload+"-")
		if pod.ControlledBy("StatefulSet") {
			isPredecessor = stop.About.Name == pod.Name
		}
		since := pod.Created.Sub(stop.Last())
		return isPredecessor && stop.About.UID != pod.UID && since < replacedWithin && since > -rolloutLead
	})
}

// hasNewClaims reports a pod that came with its PVCs, and so is nobody's successor.
func hasNewClaims(v *state.View, pod *state.Pod) bool {
	claims := claimsOf(pod)
	return len(claims) > 0 && !slices.ContainsFunc(claims, func(name string) bool {
		claim, _ := state.Claims.Get(v.Quietly(), pod.Namespace, name)
		return claim == nil || pod.Created.Sub(claim.Created) > noticedWithin
	})
}

// history is what kubelets have said of starting and stopping containers.
type history struct {
	// startsOn and stopsOn are by node, and stopsIn by namespace.
	startsOn, stopsOn, stopsIn map[string][]*state.Event
	// stopped is by the pod's UID.
	stopped map[string]bool
}

var podHistory = state.Derive(func(v *state.View) history {
	h := history{
		startsOn: map[string][]*state.Event{}, stopsOn: map[string][]*state.Event{}, stopsIn: map[string][]*state.Event{},
		stopped: map[string]bool{},
	}
	starts, _ := state.Events.Select(v, state.WithReason("Started"))
	for _, start := range starts {
		if start.About.Kind == state.Pods.Name {
			h.startsOn[start.Host()] = append(h.startsOn[start.Host()], start)
		}
	}
	stops, _ := state.Events.Select(v, state.WithReason("Killing"))
	for _, stop := range stops {
		h.stopsOn[stop.Host()] = append(h.stopsOn[stop.Host()], stop)
		h.stopsIn[stop.About.Namespace] = append(h.stopsIn[stop.About.Namespace], stop)
		h.stopped[stop.About.UID] = true
	}
	return h
})
