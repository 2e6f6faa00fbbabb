package forecast

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Replacement is a pod that a controller would create for one that goes.
type Replacement struct {
	Of    *state.Pod
	Owner *state.Workload
	// Nodes are where it may run. It cannot start if there are none.
	Nodes []string
	// Overlaps means that it may start while the old pod still runs.
	Overlaps bool
	// changed means that it is made from another template than the old pod was.
	changed bool
}

// answer is what a controller does about a pod that goes. The zero value is an equal pod, once the old one is gone.
type answer struct {
	// kind and why are set if it does anything else.
	kind     api.ConsequenceKind
	why      string
	overlaps bool
	// surplus means that the controller is about to remove the pod anyway.
	surplus bool
}

func never(format string, args ...any) answer {
	return answer{kind: api.NotRecreated, why: fmt.Sprintf(format, args...)}
}

func surplus(format string, args ...any) answer {
	got := never(format, args...)
	got.surplus = true
	return got
}

func perhaps(format string, args ...any) answer {
	return answer{kind: api.UnknownConsequence, why: fmt.Sprintf(format, args...)}
}

func changed(format string, args ...any) answer {
	return answer{kind: api.ComesBackChanged, why: fmt.Sprintf(format, args...)}
}

func (f *future) replace(pod *state.Pod) {
	if f.isNotMissed(pod) {
		return
	}
	owner, presence := f.Controller(pod)
	got := f.ask(pod, owner, presence)
	switch got.kind {
	case api.NotRecreated:
		f.foresee(got.kind, pod, fmt.Sprintf("nothing would re-create pod %s: %s", pod.Key(), got.why)).Expected = got.surplus || pod.Terminating()
		return
	case api.UnknownConsequence:
		f.foresee(got.kind, pod, fmt.Sprintf("cannot tell whether, or how, pod %s would come back: %s", pod.Key(), got.why))
	case api.ComesBackChanged:
		f.foresee(got.kind, pod, fmt.Sprintf("pod %s would come back from another template: %s", pod.Key(), got.why))
	}
	r := Replacement{Of: pod, Owner: owner, changed: got.kind == api.ComesBackChanged}
	r.Overlaps = got.overlaps && pod.AtWork() && !f.fenced(pod.Spec.NodeName)
	r.Nodes = f.place(&r)
	f.Replacements = append(f.Replacements, r)
	f.overlapWriters(&r)
	f.loseLocalData(&r)
}

// isNotMissed reports a pod that its controller has written off already, or that belongs to a machine which is off.
func (f *future) isNotMissed(pod *state.Pod) bool {
	if pod.Mirror() || pod.ControlledBy("DaemonSet") && f.fenced(pod.Spec.NodeName) {
		return true
	}
	keepsItsPlace := pod.ControlledBy("StatefulSet") || pod.ControlledBy("DaemonSet")
	replacedAtOnce := pod.ControlledBy("ReplicaSet") || pod.ControlledBy("ReplicationController")
	return pod.Finished() && !keepsItsPlace || pod.Terminating() && replacedAtOnce
}

func (f *future) ask(pod *state.Pod, owner *state.Workload, presence state.Presence) answer {
	ref := pod.Controller()
	switch {
	case ref == nil:
		return never("it has no controller")
	case presence == state.Absent, owner != nil && owner.Terminating():
		return never("its %s %s is deleted", ref.Kind, ref.Name)
	case owner == nil:
		// An operator may create the next pod as soon as this one is Terminating.
		return answer{kind: api.UnknownConsequence, why: fmt.Sprintf("that is up to its %s %s", ref.Kind, ref.Name), overlaps: !numbered(pod)}
	}
	var got answer
	switch ref.Kind {
	case "StatefulSet":
		got = f.askStatefulSet(pod, owner)
	case "DaemonSet":
		got = f.askDaemonSet(pod, owner)
	case "Job":
		got = f.askJob(pod, owner)
	default:
		got = f.askReplicaSet(pod, owner)
	}
	if observed := owner.Status.ObservedGeneration; got.kind == "" && observed != 0 && observed < owner.Generation {
		got.kind, got.why = api.UnknownConsequence, fmt.Sprintf("its %s has changed, and the controller has not caught up", ref.Kind)
	}
	return got
}

// numbered reports a name like db-0. An operator reuses it, so its next pod must wait for this one.
func numbered(pod *state.Pod) bool {
	_, ok := ordinalOf(pod)
	return ok
}

// askReplicaSet also answers for a ReplicationController.
func (f *future) askReplicaSet(pod *state.Pod, set *state.Workload) answer {
	kind, wanted := pod.Controller().Kind, ptr.Deref(set.Spec.Replicas, 1)
	if len(f.survivingSiblings(pod)) >= int(wanted) {
		return surplus("%s %s wants only %d", kind, set.Name, wanted)
	}
	got := answer{}
	if ref := set.Controller(); ref != nil && ref.Kind == "Deployment" {
		deployment, _ := state.Deployments.Get(f.View, set.Namespace, ref.Name)
		if deployment != nil && !deployment.Spec.Paused && deployment.Annotations.Get(state.DeploymentRevision) != set.Annotations.Get(state.DeploymentRevision) {
			got = perhaps("Deployment %s is rolling out, and may replace it from the new template", ref.Name)
		}
	} else if ref == nil && set.Generation > 1 {
		got = perhaps("%s %s has been edited, and does not record from which template a pod was made", kind, set.Name)
	}
	got.overlaps = true // A Terminating pod is not counted, whatever the Deployment's strategy.
	return got
}

// survivingSiblings are the other active pods of a pod's controller.
func (f *future) survivingSiblings(pod *state.Pod) []*state.Pod {
	if pod.Controller() == nil {
		return nil
	}
	siblings := slices.Clone(podFamily(f.View, pod.Namespace).members[pod.Controller().UID])
	return slices.DeleteFunc(siblings, func(other *state.Pod) bool {
		return !sameController(pod, other) || other.Finished() || other.Terminating() || f.gone[other.UID] != nil
	})
}

func sameController(a, b *state.Pod) bool {
	return a.Controller() != nil && b.Controller() != nil && a.Controller().UID == b.Controller().UID
}

func (f *future) askDaemonSet(pod *state.Pod, set *state.Workload) answer {
	got := answer{}
	mine, latest := pod.Labels.Get("pod-template-generation"), set.Annotations.Get(state.DaemonSetRevision)
	if mine != "" && latest != "" && mine != latest {
		got = changed("it is of generation %s, and DaemonSet %s is at %s", mine, set.Name, latest)
	}
	// The controller makes no pod for a node that it could not be scheduled to.
	if node, presence := state.Nodes.Get(f.View, "", pod.Spec.NodeName); presence == state.Present && set.Template() != nil {
		spec := daemonSpec(pod, set)
		if why := requirementsOf(spec).objection(upstreamNode(node)); why != "" {
			return never("node %s %s, so DaemonSet %s only lets a pod that is there stay", node.Name, why, set.Name)
		}
	}
	surge := set.Spec.UpdateStrategy.RollingUpdate.MaxSurge
	got.overlaps = surge != nil && surge.String() != "0" && surge.String() != "0%"
	return got
}

// daemonSpec is the template, with the tolerations that the controller adds.
func daemonSpec(pod *state.Pod, set *state.Workload) *state.PodSpec {
	spec := set.Template().Spec
	spec.Tolerations = slices.Clone(spec.Tolerations)
	for _, toleration := range pod.Spec.Tolerations {
		if strings.HasPrefix(toleration.Key, "node.kubernetes.io/") {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	return &spec
}
