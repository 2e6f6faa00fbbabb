package forecast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// Provisioner is a system that makes nodes for Pending pods.
type Provisioner struct {
	Name string
	// Labels are on every node that it makes. An empty value stands for one that is not known.
	Labels state.Tags
	// Lacks are the keys of labels that are on no node that it makes.
	Lacks []string
	// Pods are the provisioner's own pods. There are none if a cloud provider runs it outside the cluster.
	Pods []*state.Pod
}

// Provisioners each return the system that may make a node for the replacement of a pod, or nil.
// They are asked when a drain leaves a pod no node. A repair needs proof of room, and does not ask them.
var Provisioners = state.NewSlot[func(*state.View, *state.Pod) *Provisioner]()

// controlPlaneLabels mark nodes that no provisioner makes.
var controlPlaneLabels = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"}

// mayMeet is false if a pod's selector or affinity, or that of a PV, excludes every node that the provisioner makes.
func (p *Provisioner) mayMeet(needs requirements) bool {
	for _, label := range needs.Selector.All() {
		if p.cannotMeet(corev1.NodeSelectorRequirement{Key: label.Key, Operator: corev1.NodeSelectorOpIn, Values: []string{label.Value}}) {
			return false
		}
	}
	if needs.Affinity != nil && !p.mayMatch(needs.Affinity) {
		return false
	}
	return !slices.ContainsFunc(needs.Volumes, func(volume volumeAffinity) bool { return !p.mayMatch(volume.Nodes) })
}

func (p *Provisioner) mayMatch(selector *corev1.NodeSelector) bool {
	return slices.ContainsFunc(selector.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchExpressions, p.cannotMeet)
	})
}

// cannotMeet is false for a label of which nothing is known, because a node pool may set any.
func (p *Provisioner) cannotMeet(r corev1.NodeSelectorRequirement) bool {
	if slices.Contains(p.Lacks, r.Key) || slices.Contains(controlPlaneLabels, r.Key) {
		return r.Operator != corev1.NodeSelectorOpDoesNotExist && r.Operator != corev1.NodeSelectorOpNotIn
	}
	value, isSet := p.Labels.Lookup(r.Key)
	if value == "" {
		return isSet && r.Operator == corev1.NodeSelectorOpDoesNotExist
	}
	if r.Operator == corev1.NodeSelectorOpIn {
		return !slices.Contains(r.Values, value)
	}
	if r.Operator == corev1.NodeSelectorOpNotIn {
		return slices.Contains(r.Values, value)
	}
	return r.Operator == corev1.NodeSelectorOpDoesNotExist
}

// keepsRunning reports that one of a provisioner's pods outlasts the change, or comes back.
// Waiting names the provisioners whose own survival depends on this answer, and that therefore cannot provide a node.
func (s *simulation) keepsRunning(p *Provisioner, waiting []string) bool {
	if slices.Contains(waiting, p.Name) {
		return false
	}
	if len(p.Pods) == 0 {
		return true
	}
	waiting = append(slices.Clip(waiting), p.Name)
	return slices.ContainsFunc(p.Pods, func(pod *state.Pod) bool {
		if s.surelyGoes(pod.UID) {
			return s.comesBack(pod, waiting)
		}
		return pod.Status.Phase() != string(corev1.PodPending) && !pod.Restarting()
	})
}
