package forecast

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// FenceTaint is the taint that a fence sets.
func FenceTaint() state.Taint {
	return state.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: string(corev1.TaintEffectNoExecute)}
}

// RemovedByFence reports a pod that does not outlast the fence of its node.
func RemovedByFence(pod *state.Pod) bool {
	_, evicted := evictedBy(pod, upstreamTaint(FenceTaint()))
	return pod.Terminating() || evicted
}

// EvictedAfter returns how long a pod stays on a node that has a NoExecute taint. It is false if the pod stays for ever.
func EvictedAfter(pod *state.Pod, taintKey string) (time.Duration, bool) {
	return evictedBy(pod, corev1.Taint{Key: taintKey, Effect: corev1.TaintEffectNoExecute})
}

// evictedBy goes by the first toleration that matches, as Kubernetes does.
func evictedBy(pod *state.Pod, taint corev1.Taint) (time.Duration, bool) {
	for _, toleration := range pod.Spec.Tolerations {
		if tolerates(upstreamTolerations([]state.Toleration{toleration}), taint) {
			return time.Duration(ptr.Deref(toleration.Seconds, 0)) * time.Second, toleration.Seconds != nil
		}
	}
	return 0, true
}

// place returns where a replacement may run, and foresees that it cannot.
func (f *future) place(r *Replacement) []string {
	pod := r.Of
	for _, name := range r.keptClaims() {
		switch claim := f.deletedClaim(pod.Namespace, name); {
		case claim == nil, r.Owner != nil && fromClaimTemplate(r.Owner, pod, name):
		case claim.Terminating():
			f.foresee(api.CannotStart, pod, fmt.Sprintf("the replacement of pod %s could not start: its claim %s would be deleted", pod.Key(), name))
			return nil
		default:
			f.foresee(api.UnknownConsequence, pod, fmt.Sprintf("the replacement of pod %s starts only if it is scheduled before its claim %s is deleted", pod.Key(), name))
		}
	}
	nodes, objection := f.candidates(r)
	affinity := r.spec().Affinity
	besideOthers := affinity != nil && (affinity.Pod != nil && len(affinity.Pod.Required) > 0 || affinity.Anti != nil && len(affinity.Anti.Required) > 0)
	switch {
	case len(nodes) == 0 && state.Nodes.Whole(f.View):
		f.foresee(api.CannotStart, pod, fmt.Sprintf("the replacement of pod %s could not start: %s", pod.Key(), objection))
	case besideOthers && !slices.Contains(nodes, pod.Spec.NodeName):
		f.foresee(api.UnknownConsequence, pod, fmt.Sprintf("the replacement of pod %s must move, and its pod affinity or anti-affinity may leave it no node", pod.Key()))
	}
	return nodes
}

// spec is the old pod's while its template stands, because that has what admission added.
func (r *Replacement) spec() *state.PodSpec {
	spec := r.Of.Spec
	spec.NodeName = ""
	if r.Owner == nil || r.Owner.Template() == nil {
		return &spec
	}
	template := &r.Owner.Template().Spec
	if r.changed {
		return template
	}
	spec.NodeName = template.NodeName
	return &spec
}

// keptClaims are those that the replacement would use again. An ephemeral volume gets a new one.
func (r *Replacement) keptClaims() []string {
	var names []string
	for _, volume := range r.Of.Spec.Volumes {
		if volume.Claim != nil {
			names = append(names, volume.Claim.Name)
		}
	}
	return names
}

// candidates returns the nodes that would take a replacement, and why its own node would not.
func (f *future) candidates(r *Replacement) (nodes []string, objection string) {
	pod := r.Of
	if pod.ControlledBy("DaemonSet") {
		return []string{pod.Spec.NodeName}, ""
	}
	needs := requirementsOf(r.spec())
	for _, name := range r.keptClaims() {
		if claim, _ := state.Claims.Get(f.View, pod.Namespace, name); claim != nil && claim.Spec.VolumeName != "" && f.deletedClaim(pod.Namespace, name) == nil {
			if volume, _ := state.Volumes.Get(f.View, "", claim.Spec.VolumeName); volume != nil && volume.Spec.NodeAffinity != nil && volume.Spec.NodeAffinity.Required != nil {
				needs.volumes = append(needs.volumes, volume)
			}
		}
	}
	needs.taken = f.takenFrom(r)
	objection = "no node would take it"
	all := upstreamNodes(f.View)
	nodes = make([]string, 0, len(all))
	for _, node := range all {
		why := f.outOfUse(node)
		if why == "" {
			why = needs.objection(node)
		}
		switch {
		case why == "":
			nodes = append(nodes, node.Name)
		case node.Name == pod.Spec.NodeName:
			objection = fmt.Sprintf("node %s %s, and no other node would take it", node.Name, why)
		}
	}
	return nodes, objection
}

func (f *future) outOfUse(node *corev1.Node) string {
	switch {
	case f.fenced(node.Name):
		return "is fenced"
	case slices.Contains(f.change.Drain, node.Name):
		return "is drained"
	case node.Status.Conditions[0].Status == corev1.ConditionUnknown:
		return "does not report"
	}
	return ""
}

// requirements is what a pod asks of a node.
type requirements struct {
	// nodeName goes past the scheduler, so that only what the kubelet enforces counts.
	nodeName    string
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	volumes     []*state.Volume
	// taken is where its anti-affinity keeps it from.
	taken []domain
}

func requirementsOf(spec *state.PodSpec) requirements {
	affinity := &corev1.Affinity{}
	if spec.Affinity != nil && spec.Affinity.Node != nil {
		affinity.NodeAffinity = &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: spec.Affinity.Node.Required}
	}
	return requirements{
		nodeName: spec.NodeName, affinity: nodeaffinity.NewRequiredNodeAffinity(asMap(spec.NodeSelector), affinity),
		tolerations: upstreamTolerations(spec.Tolerations),
	}
}

// objection says why a node would not run the pod, or returns "".
func (needs requirements) objection(node *corev1.Node) string {
	if matches, _ := needs.affinity.Match(node); !matches || needs.nodeName != "" && needs.nodeName != node.Name {
		return "does not match its node selector or affinity"
	}
	for _, volume := range needs.volumes {
		if matches, _ := scheduling.MatchNodeSelectorTerms(node, volume.Spec.NodeAffinity.Required); !matches {
			return "does not match the node affinity of volume " + volume.Name
		}
	}
	if needs.nodeName == "" && slices.ContainsFunc(needs.taken, func(d domain) bool { return d.has(node) }) {
		return "is too near a pod that its anti-affinity names"
	}
	for _, taint := range node.Spec.Taints {
		enforced := taint.Effect == corev1.TaintEffectNoExecute || taint.Effect == corev1.TaintEffectNoSchedule && needs.nodeName == ""
		switch {
		case !enforced, tolerates(needs.tolerations, taint):
		case taint.Key == corev1.TaintNodeUnschedulable:
			return "is cordoned"
		default:
			return "has the taint " + taint.ToString()
		}
	}
	return ""
}

func tolerates(tolerations []corev1.Toleration, taint corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(logr.Discard(), tolerations, &taint, true)
}
