package forecast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// neighbour is a pod, with those of its anti-affinity terms that are known to apply to its own namespace.
type neighbour struct {
	*state.Pod
	avoids []avoidance
}

// avoidance is a term of required anti-affinity.
type avoidance struct {
	pods        labels.Selector
	topologyKey string
}

func neighbourOf(pod *state.Pod) neighbour {
	n := neighbour{Pod: pod}
	for _, term := range antiAffinityOf(&pod.Spec) {
		selector, err := metav1.LabelSelectorAsSelector(term.Selector)
		if err == nil && coversNamespace(term, pod.Namespace) {
			n.avoids = append(n.avoids, avoidance{pods: selector, topologyKey: term.TopologyKey})
		}
	}
	return n
}

func antiAffinityOf(spec *state.PodSpec) []state.AntiAffinityTerm {
	if spec.Affinity == nil || spec.Affinity.Anti == nil {
		return nil
	}
	return spec.Affinity.Anti.Required
}

func coversNamespace(term state.AntiAffinityTerm, namespace string) bool {
	namesNone := term.NamespaceSelector == nil && len(term.Namespaces) == 0
	return namesNone || slices.Contains(term.Namespaces, namespace) || selectsByName(term.NamespaceSelector, namespace)
}

// selectsByName is false for a selector that asks about other labels of the namespace, which are not read.
func selectsByName(selector *metav1.LabelSelector, namespace string) bool {
	aboutAnother := func(r metav1.LabelSelectorRequirement) bool { return r.Key != corev1.LabelMetadataName }
	return state.Tags{}.With(corev1.LabelMetadataName, namespace).Match(selector) && !slices.ContainsFunc(selector.MatchExpressions, aboutAnother)
}

// hasUnjudgedAffinity reports a requirement that is not modelled: affinity to pods, or anti-affinity to other namespaces.
func hasUnjudgedAffinity(pod *state.Pod) bool {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.Pod != nil && len(affinity.Pod.Required) > 0 {
		return true
	}
	return slices.ContainsFunc(antiAffinityOf(&pod.Spec), func(term state.AntiAffinityTerm) bool {
		return term.NamespaceSelector != nil || slices.ContainsFunc(term.Namespaces, func(name string) bool { return name != pod.Namespace })
	})
}

// neighbourhood is the pods of a namespace. Few have anti-affinity, and only those matter to a pod that has none.
type neighbourhood struct{ all, avoiding []neighbour }

func (h *neighbourhood) add(pod *state.Pod) {
	n := neighbourOf(pod)
	h.all = append(h.all, n)
	if len(n.avoids) > 0 {
		h.avoiding = append(h.avoiding, n)
	}
}

var neighbourhoods = byKey[*neighbourhood]()

// neighbourhoodOf is shared by all forecasts.
func neighbourhoodOf(v *state.View, namespace string) *neighbourhood {
	return neighbourhoods(v, namespace, func(v *state.View) *neighbourhood {
		h := &neighbourhood{}
		pods, _ := state.Pods.Select(v, state.Scope{Namespace: namespace})
		for _, pod := range pods {
			if !pod.Finished() && !pod.Terminating() {
				h.add(pod)
			}
		}
		return h
	})
}

// clearOf returns the nodes on which anti-affinity allows a pod. The scheduler applies the pod's own terms and those of its neighbours.
func (s *simulation) clearOf(h *neighbourhood, pod *state.Pod, nodes []string) []string {
	if pod.Spec.NodeName != "" {
		return nodes // The pod bypasses the scheduler.
	}
	newcomer := neighbourOf(pod)
	others := h.avoiding
	if len(newcomer.avoids) > 0 {
		others = h.all
	}
	taken := map[state.Tag]bool{}
	take := func(other neighbour, terms []avoidance, selected state.Tags) {
		for _, term := range terms {
			if !term.pods.Matches(selected) || s.surelyGoes(other.UID) && !s.outlastsItsReplacement(other.Pod) {
				continue
			}
			if value, labelled := s.labelsOf(other.Spec.NodeName).Lookup(term.topologyKey); labelled {
				taken[state.Tag{Key: term.topologyKey, Value: value}] = true
			}
		}
	}
	for _, other := range others {
		take(other, newcomer.avoids, other.Labels())
		take(other, other.avoids, pod.Labels())
	}
	if len(taken) == 0 {
		return nodes
	}
	return keep(nodes, func(node string) bool {
		return !slices.ContainsFunc(s.labelsOf(node).All(), func(label state.Tag) bool { return taken[label] })
	})
}

func (s *simulation) labelsOf(name string) state.Tags {
	if node := state.Nodes.Find(s.View, "", name); node != nil {
		return node.Labels()
	}
	return state.Tags{}
}
