package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Replacement is a pod that a controller would create in place of a removed pod.
type Replacement struct {
	Of    *state.Pod
	Owner *state.Workload
	// Pod is the replacement as Outcome.State has it, on one of the Nodes. Its UID is made up, and so is a generated name.
	Pod *state.Pod
	// Nodes are where it may run. It cannot start if there are none. The slice may be shared.
	Nodes []string
	// Overlaps means that it may start while the old pod still holds its IP and its mounts.
	Overlaps bool
	// Changed means that it is made from another template than the old pod was.
	Changed bool
	// migrated means that the old pod hands over to it, so that nothing is lost and only one of them writes.
	migrated bool
}

// answer is what a controller does about a removed pod. The zero value means that it creates an equal pod once the old pod is gone.
type answer struct {
	// kind and why are set if it does anything else.
	kind api.ConsequenceKind
	why  string
	// item names what is unknown.
	item     string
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

func perhaps(item, format string, args ...any) answer {
	return answer{kind: api.UnknownConsequence, item: item, why: fmt.Sprintf(format, args...)}
}

func changed(format string, args ...any) answer {
	return answer{kind: api.ComesBackChanged, why: fmt.Sprintf(format, args...)}
}

// replace works out the pods that each controller would create, places them, and records the consequences.
func (s *simulation) replace() {
	for _, pod := range s.Removed {
		if r := s.replacementOf(pod); r != nil {
			s.Replacements = append(s.Replacements, *r)
		}
	}
	s.placeAll()
	for i := range s.Replacements {
		// What a rollout costs follows from the workload itself; see Workloads.
		if r := &s.Replacements[i]; s.gone[r.Of.UID].forced && !r.migrated {
			s.overlapWriters(r)
			s.loseLocalData(r)
		}
	}
}

// replacementOf returns nil if there would be none.
func (s *simulation) replacementOf(pod *state.Pod) *Replacement {
	rolledTo, rolls := s.rollouts[pod.UID]
	switch {
	case s.isNotMissed(pod), rolls && rolledTo == nil:
		return nil
	case rolls && !s.gone[pod.UID].forced:
		return &Replacement{Of: pod, Owner: rolledTo, Changed: true, Overlaps: overlapsInRollout(pod, rolledTo)}
	case !s.gone[pod.UID].forced:
		return nil
	}
	switch s.fateOf(pod) {
	case NotMissed:
		return nil
	case Migrates:
		return &Replacement{Of: pod, Overlaps: true, migrated: true}
	case UpToItsController:
	}
	owner, presence := s.next.Controller(pod)
	got := s.ask(pod, owner, presence)
	switch got.kind {
	case api.NotRecreated:
		s.foresee(got.kind, pod, "", fmt.Sprintf("nothing would re-create pod %s: %s", pod.Key(), got.why)).Expected = got.surplus || pod.Terminating()
		return nil
	case api.UnknownConsequence:
		s.foresee(got.kind, pod, got.item, fmt.Sprintf("it is not known whether, or how, pod %s would be re-created: %s", pod.Key(), got.why))
	case api.ComesBackChanged:
		s.foresee(got.kind, pod, "", fmt.Sprintf("pod %s would be re-created from a different template: %s", pod.Key(), got.why))
	}
	return &Replacement{
		Of: pod, Owner: cmp.Or(rolledTo, owner), Changed: rolls || got.kind == api.ComesBackChanged,
		// A pod on a machine that is powered off uses no IP and no mount.
		Overlaps: (got.overlaps || s.outlastsItsReplacement(pod)) && !s.fenced(pod.Spec.NodeName),
	}
}

// outlastsItsReplacement reports a pod that is evicted only once its replacement is Available.
func (s *simulation) outlastsItsReplacement(pod *state.Pod) bool {
	return s.change.StartFirst && slices.ContainsFunc(s.change.Evict, func(evicted *state.Pod) bool { return evicted.UID == pod.UID })
}

// isNotMissed reports a pod whose removal leads to no replacement: its controller no longer counts it,
// it is a mirror pod, or it is the DaemonSet pod of a machine that is powered off.
func (s *simulation) isNotMissed(pod *state.Pod) bool {
	if pod.Mirror() || pod.ControlledBy("DaemonSet") && s.fenced(pod.Spec.NodeName) {
		return true
	}
	keepsItsPlace := pod.ControlledBy("StatefulSet") || pod.ControlledBy("DaemonSet")
	replacedAtOnce := pod.ControlledBy("ReplicaSet") || pod.ControlledBy("ReplicationController")
	return pod.Finished() && !keepsItsPlace || pod.Terminating() && replacedAtOnce
}

func (s *simulation) ask(pod *state.Pod, owner *state.Workload, presence state.Presence) answer {
	ref := pod.Controller()
	switch {
	case ref == nil:
		return never("it has no controller")
	case presence == state.Absent, owner != nil && owner.Terminating():
		return never("its %s %s has been deleted", ref.Kind, ref.Name)
	case owner == nil:
		// An operator may create the next pod as soon as this one is Terminating.
		got := perhaps("controller", "that depends on its %s %s", ref.Kind, ref.Name)
		got.overlaps = !numbered(pod)
		return got
	}
	var got answer
	switch ref.Kind {
	case "StatefulSet":
		got = s.askStatefulSet(pod, owner)
	case "DaemonSet":
		got = s.askDaemonSet(pod, owner)
	case "Job":
		got = s.askJob(pod, owner)
	default:
		got = s.askReplicaSet(pod, owner)
	}
	if observed := owner.Status.ObservedGeneration; got.kind == "" && observed != 0 && observed < owner.Generation {
		behind := perhaps("template", "its %s has changed, and the controller has not processed the change yet", ref.Kind)
		behind.overlaps = got.overlaps
		return behind
	}
	return got
}

// numbered reports a name like db-0. An operator reuses it, so its next pod must wait for this one.
func numbered(pod *state.Pod) bool {
	_, _, ok := state.SplitOrdinal(pod.Name)
	return ok
}

// askReplicaSet also answers for a ReplicationController.
func (s *simulation) askReplicaSet(pod *state.Pod, set *state.Workload) answer {
	kind, wanted := pod.Controller().Kind, ptr.Deref(set.Spec.Replicas, 1)
	if len(s.survivingSiblings(pod)) >= int(wanted) {
		return surplus("the replica count of %s %s is only %d", kind, set.Name, wanted)
	}
	got := answer{}
	if ref := set.Controller(); ref != nil && ref.Kind == "Deployment" {
		deployment, _ := state.Deployments.Get(s.View, set.Namespace, ref.Name)
		if deployment != nil && !deployment.Spec.Paused && deployment.Annotations.Get(state.DeploymentRevision) != set.Annotations.Get(state.DeploymentRevision) {
			got = perhaps("rollout", "Deployment %s is rolling out, and may replace the pod from the new template", ref.Name)
		}
	} else if ref == nil && set.Generation > 1 {
		got = perhaps("template", "%s %s has been edited, and does not record which template a pod was created from", kind, set.Name)
	}
	got.overlaps = true // A Terminating pod is not counted, whatever the Deployment's strategy.
	return got
}

// survivingSiblings are the other active pods of a pod's controller.
func (s *simulation) survivingSiblings(pod *state.Pod) []*state.Pod {
	if pod.Controller() == nil {
		return nil
	}
	siblings := slices.Clone(podOwners(s.View, pod.Namespace).objectsOwnedBy[pod.Controller().UID])
	return slices.DeleteFunc(siblings, func(other *state.Pod) bool {
		return !sameController(pod, other) || other.Finished() || other.Terminating() || s.surelyGoes(other.UID)
	})
}

func sameController(a, b *state.Pod) bool {
	return a.Controller() != nil && b.Controller() != nil && a.Controller().UID == b.Controller().UID
}

func (s *simulation) askDaemonSet(pod *state.Pod, set *state.Workload) answer {
	got := answer{}
	mine, latest := pod.Labels().Get("pod-template-generation"), set.Annotations.Get(state.DaemonSetRevision)
	if mine != "" && latest != "" && mine != latest {
		got = changed("the pod has template generation %s, and DaemonSet %s is at generation %s", mine, set.Name, latest)
	}
	// The controller makes no pod for a node that it could not be scheduled to.
	if node, presence := state.Nodes.Get(s.View, "", pod.Spec.NodeName); presence == state.Present && set.Template() != nil {
		spec := daemonSpec(pod, set)
		if why := requirementsOf(spec).filter()(upstreamNode(node)); why != "" {
			return never("node %s %s, so DaemonSet %s keeps an existing pod there but does not create a new one", node.Name, why, set.Name)
		}
	}
	got.overlaps = daemonSurges(set)
	return got
}

func daemonSurges(set *state.Workload) bool {
	surge := set.Spec.UpdateStrategy.RollingUpdate.MaxSurge
	return surge != nil && surge.String() != "0" && surge.String() != "0%"
}

// daemonSpec is the template, with the tolerations that the controller adds.
func daemonSpec(pod *state.Pod, set *state.Workload) *state.PodSpec {
	spec := set.Template().Spec
	spec.Unshare()
	spec.Tolerations = slices.Clone(spec.Tolerations)
	for _, toleration := range pod.Spec.Tolerations {
		if strings.HasPrefix(toleration.Key, "node.kubernetes.io/") {
			spec.Tolerations = append(spec.Tolerations, toleration)
		}
	}
	return &spec
}
