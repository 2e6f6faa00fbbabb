package forecast

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// NewNode stands in Replacement.Nodes for a node that is yet to be made or found. No Node can have this name.
// It is also the Item of the consequence that says so.
const NewNode = "(new node)"

// withoutANode records that no existing node fits a replacement. It returns NewNode if a node may still be provided.
func (s *simulation) withoutANode(r *Replacement, objection string) []string {
	finder, obstacles := s.whoMayFindANode(r, nil)
	if finder == "" {
		s.cannotStart(r, "", strings.Join(append([]string{objection}, obstacles...), "; "))
		return nil
	}
	s.foresee(api.CannotStart, r.Of, NewNode, fmt.Sprintf("the replacement of pod %s waits until %s provides a node: %s", r.Of.Key(), finder, objection))
	return []string{NewNode}
}

// whoMayFindANode names the provisioner or scheduler that may provide a node for a replacement.
// If there is none, it returns "" and why each provisioner cannot help. See keepsRunning for waiting.
func (s *simulation) whoMayFindANode(r *Replacement, waiting []string) (finder string, obstacles []string) {
	if !s.drains(r.Of) || s.isTiedToANode(r) {
		return "", nil
	}
	for _, find := range Provisioners.All(s.View) {
		// If the read fails, the missing node is reported, so the failure hides nothing.
		switch provisioner := find(s.Quietly(), r.Of); {
		case provisioner == nil:
		case !provisioner.mayMeet(s.needsOf(r.newPod())):
			obstacles = append(obstacles, provisioner.Name+" provisions no node that matches the pod's node selector or affinity")
		case !s.keepsRunning(provisioner, waiting):
			obstacles = append(obstacles, provisioner.Name+" would have no running pod, so it could not add a node")
		default:
			return provisioner.Name, nil
		}
	}
	if name := r.Of.Spec.SchedulerName; name != "" && name != corev1.DefaultSchedulerName {
		return "its scheduler " + name, nil
	}
	return "", obstacles
}

// comesBack assumes that a removed pod becomes Ready again if it has a controller, and some node would take it or may be made for it.
// It does not read the Replacements, because it is called while they are worked out. See keepsRunning for waiting.
func (s *simulation) comesBack(pod *state.Pod, waiting []string) bool {
	owner, presence := s.next.Controller(pod)
	if pod.Controller() == nil || presence == state.Absent {
		return false
	}
	if rolledTo, rolls := s.rollouts[pod.UID]; rolls && rolledTo == nil {
		return false // The manifests scale it away.
	}
	r := &Replacement{Of: pod, Owner: owner}
	if nodes, _ := s.candidates(r); len(nodes) > 0 {
		return true
	}
	finder, _ := s.whoMayFindANode(r, waiting)
	return finder != ""
}

var (
	hostnameKey = regexp.MustCompile(`^` + regexp.QuoteMeta(corev1.LabelHostname) + `$`)
	// localVolumeKey also matches the topology keys of node-local CSI drivers, such as topology.topolvm.io/node.
	localVolumeKey = regexp.MustCompile(`(?i)(node|host|instance)[-_]?(name|id)?$`)
)

// isTiedToANode reports a replacement that asks for certain nodes, so that no new one can take it.
func (s *simulation) isTiedToANode(r *Replacement) bool {
	pod, home := r.newPod(), r.Of.Spec.NodeName
	needs := requirementsOf(&pod.Spec)
	selectsItsNode := slices.ContainsFunc(needs.Selector.All(), func(label state.Tag) bool {
		return label.Key == corev1.LabelHostname || label.Value == home
	})
	if needs.NodeName != "" || selectsItsNode {
		return true
	}
	if needs.Affinity != nil && namesNodes(needs.Affinity, hostnameKey, home) {
		return true
	}
	return slices.ContainsFunc(s.volumeAffinities(pod), func(volume volumeAffinity) bool {
		return volume.local || namesNodes(volume.Nodes, localVolumeKey, home)
	})
}

// namesNodes reports that each term of a selector lists single nodes.
// A term does that with a key that identifies a node, or with the name of the pod's own node as a value.
func namesNodes(selector *corev1.NodeSelector, identifying *regexp.Regexp, home string) bool {
	lists := func(r corev1.NodeSelectorRequirement) bool { return r.Operator == corev1.NodeSelectorOpIn }
	listsNodes := func(r corev1.NodeSelectorRequirement) bool {
		return lists(r) && (identifying.MatchString(r.Key) || slices.Contains(r.Values, home))
	}
	for _, term := range selector.NodeSelectorTerms {
		// The only field that a term can match is the node's name.
		if !slices.ContainsFunc(term.MatchFields, lists) && !slices.ContainsFunc(term.MatchExpressions, listsNodes) {
			return false
		}
	}
	return true
}
