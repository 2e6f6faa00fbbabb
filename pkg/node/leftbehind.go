package node

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// collectedWithin is how soon the pods of a deleted Node are force-deleted, and replaced.
	collectedWithin = 2 * time.Minute
	// eventsCover is how far back the lack of an event says something.
	eventsCover = Remembered - time.Minute
	// forcedWithin is how soon after a node's end people force-delete its pods.
	forcedWithin = 30 * time.Minute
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
		if needsDraining(pod) && matters(pod) {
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
		if pod := state.Pods.Find(v, about.Namespace, about.Name); pod != nil && pod.RuntimeUID().String() == about.UID {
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
	found := false
	// It goes on after the first, so that the owners of all are read in one round.
	for _, pod := range createdSince(v, from) {
		if pod.Created <= until && matters(pod) && !replacesAStoppedPod(v, trace, pod) && mayBeASuccessor(v, pod, from.Add(ReadyLag)) {
			found = true
		}
	}
	return found
}

// replacementSpan is when the successors of a node's pods would have been created, had no kubelet stopped those.
// It starts when the kubelet may have fallen silent, because its pods may have been force-deleted at once.
func replacementSpan(v *state.View, trace Trace) (from, until state.Time) {
	noticed, until := v.Now(), v.Now()
	switch {
	case trace.Deleted == 0:
	case trace.Event(removedReason) != nil:
		noticed, until = trace.Deleted, trace.Deleted.Add(collectedWithin)
	case trace.Event(signsOfANode...) != nil:
		noticed = trace.Event(signsOfANode...).Last() // It went at some time since.
	}
	if last := trace.Event("NodeNotReady", "NodeReady"); last != nil && last.Reason == "NodeNotReady" {
		noticed = min(noticed, last.Last())
	}
	if trace.Node != nil && !trace.Node.Ready() {
		noticed = min(noticed, trace.Node.ReadyCondition().Since)
	}
	return noticed.Add(-ReadyLag), until
}

func createdSince(v *state.View, from state.Time) []*state.Pod {
	pods := podsByAge(v)
	first, _ := slices.BinarySearchFunc(pods, from, func(pod *state.Pod, t state.Time) int { return cmp.Compare(pod.Created, t) })
	return pods[first:]
}

// podsByAge are the pods that could replace another, the oldest first.
var podsByAge = state.Derive(func(v *state.View) []*state.Pod {
	pods := state.Pods.Where(v, func(pod *state.Pod) bool { return pod.Controller() != nil && !partOfItsNode(pod) })
	slices.SortFunc(pods, func(a, b *state.Pod) int { return cmp.Compare(a.Created, b.Created) })
	return pods
})

// mayBeASuccessor leaves out new work. A workload that is younger than a node's silence had no pod there,
// and one that is younger than the events would have left the event of that pod's start.
func mayBeASuccessor(v *state.View, pod *state.Pod, silentBy state.Time) bool {
	owner, presence := v.Quietly().Controller(pod)
	if presence == state.Present && (owner.Created > silentBy || v.Now().Sub(owner.Created) < eventsCover) {
		return false
	}
	return !hasNewClaims(v, pod)
}

// replacesAStoppedPod reports that a kubelet stopped the pod's predecessor.
func replacesAStoppedPod(v *state.View, trace Trace, pod *state.Pod) bool {
	if v.Now().Sub(pod.Created) < eventsCover {
		return followsAStop(v, pod)
	}
	// That event has expired. A pod that came just after the node's end stays in doubt, and others were routine.
	if trace.Node == nil || trace.Node.Ready() {
		return true
	}
	afterItsEnd := pod.Created.Sub(trace.Node.ReadyCondition().Since)
	return afterItsEnd < 0 || afterItsEnd > forcedWithin
}

// followsAStop reports that some kubelet stopped a pod of the same workload at about the time when this one was created.
func followsAStop(v *state.View, pod *state.Pod) bool {
	_, workload := pod.WorkloadByName()
	return slices.ContainsFunc(podHistory(v).stopsIn[pod.Namespace], func(stop *state.Event) bool {
		isPredecessor := strings.HasPrefix(stop.About.Name, workload+"-")
		if pod.ControlledBy("StatefulSet") {
			isPredecessor = stop.About.Name == pod.Name
		}
		since := pod.Created.Sub(stop.Last())
		return isPredecessor && stop.About.UID != pod.UID.String() && since < replacedWithin && since > -rolloutLead
	})
}

// hasNewClaims reports a pod that came with its PVCs, and so is nobody's successor.
func hasNewClaims(v *state.View, pod *state.Pod) bool {
	claims := claimsOf(pod)
	return len(claims) > 0 && !slices.ContainsFunc(claims, func(name string) bool {
		claim, _ := state.Claims.Get(v.Quietly(), pod.Namespace, name)
		return claim == nil || pod.Created.Sub(claim.Created) > time.Minute
	})
}
