package forecast

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// avoided returns the anti-affinity that is surely about the pod's own namespace.
func avoided(spec *state.PodSpec, namespace string) []state.AntiAffinityTerm {
	if spec.Affinity == nil || spec.Affinity.Anti == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(spec.Affinity.Anti.Required), func(term state.AntiAffinityTerm) bool {
		namesNone := term.NamespaceSelector == nil && len(term.Namespaces) == 0
		return !namesNone && !slices.Contains(term.Namespaces, namespace) && !selectsByName(term.NamespaceSelector, namespace)
	})
}

// selectsByName is false for a selector that asks about other labels of the namespace, which are not read.
func selectsByName(selector *metav1.LabelSelector, namespace string) bool {
	aboutAnother := func(r metav1.LabelSelectorRequirement) bool { return r.Key != corev1.LabelMetadataName }
	return state.Tags{{Key: corev1.LabelMetadataName, Value: namespace}}.Match(selector) && !slices.ContainsFunc(selector.MatchExpressions, aboutAnother)
}

// domain is the nodes that have one value of a label.
type domain struct{ key, value string }

// takenFrom returns where a pod that stays keeps a replacement away. The scheduler heeds the anti-affinity of both.
func (f *future) takenFrom(r *Replacement) []domain {
	var taken []domain
	take := func(other *state.Pod, topologyKey string) {
		if f.gone[other.UID] != nil || other.Finished() || other.Terminating() {
			return
		}
		if node := state.Nodes.Find(f.View, "", other.Spec.NodeName); node != nil && node.Labels.Has(topologyKey) {
			taken = append(taken, domain{topologyKey, node.Labels.Get(topologyKey)})
		}
	}
	namespace := r.Of.Namespace
	for _, term := range avoided(r.spec(), namespace) {
		for _, other := range f.podsIn(namespace) {
			if other.Labels.Match(term.Selector) {
				take(other, term.TopologyKey)
			}
		}
	}
	for _, other := range withAntiAffinity(f.View, namespace) {
		for _, term := range avoided(&other.Spec, namespace) {
			if other.UID != r.Of.UID && r.Of.Labels.Match(term.Selector) {
				take(other, term.TopologyKey)
			}
		}
	}
	return taken
}

var withAntiAffinityIn = byKey[[]*state.Pod]()

// withAntiAffinity is shared by all forecasts, because few pods have any.
func withAntiAffinity(v *state.View, namespace string) []*state.Pod {
	return withAntiAffinityIn(v, namespace, func(v *state.View) []*state.Pod {
		pods, _ := state.Pods.Select(v, state.Scope{Namespace: namespace})
		return slices.DeleteFunc(pods, func(pod *state.Pod) bool { return len(avoided(&pod.Spec, namespace)) == 0 })
	})
}

func (d domain) has(node *corev1.Node) bool {
	value, labelled := node.Labels[d.key]
	return labelled && value == d.value
}

// followed returns the selectors of the pods on whose node the workload's must be.
func (w Workload) followed() []*metav1.LabelSelector {
	var selectors []*metav1.LabelSelector
	if affinity := w.Pod.Spec.Affinity; affinity != nil && affinity.Pod != nil {
		for _, term := range affinity.Pod.Required {
			if term.TopologyKey == corev1.LabelHostname {
				selectors = append(selectors, term.Selector)
			}
		}
	}
	return selectors
}

// OnOneNode reports pods that can only ever be on the same node.
func (w Workload) OnOneNode(p *check.Pass) bool {
	return w.Node() != "" || slices.ContainsFunc(w.followed(), func(selector *metav1.LabelSelector) bool {
		return w.Pod.Labels.Match(selector) || !spreadOut(p, w.Ref.Namespace, selector)
	})
}

// Beside reports two workloads that are tied to one node, to each other, or to the same third.
func (w Workload) Beside(p *check.Pass, other Workload) bool {
	return w.Node() != "" && w.Node() == other.Node() || w.follows(p, other) || other.follows(p, w)
}

func (w Workload) follows(p *check.Pass, other Workload) bool {
	return slices.ContainsFunc(w.followed(), func(selector *metav1.LabelSelector) bool {
		shared := slices.ContainsFunc(other.followed(), func(theirs *metav1.LabelSelector) bool { return reflect.DeepEqual(selector, theirs) })
		// A pod whose term selects nothing never starts.
		return selector == nil || other.Pod.Labels.Match(selector) || shared && !spreadOut(p, w.Ref.Namespace, selector)
	})
}

// spreadOut reports that the selected pods are on several nodes, or that the manifests let them be.
func spreadOut(p *check.Pass, namespace string, selector *metav1.LabelSelector) bool {
	for _, w := range Workloads(p) {
		many := w.spec != nil && (state.DaemonSets.Is(w.Ref) || w.replicas(p) > 1)
		if many && w.Ref.Namespace == namespace && w.Pod.Labels.Match(selector) && w.Node() == "" && len(w.followed()) == 0 {
			return true
		}
	}
	nodes := map[string]bool{}
	if !p.Offline() {
		pods, _ := state.Pods.Select(p.View, state.Scope{Namespace: namespace})
		for _, pod := range pods {
			if pod.Running() && !pod.Terminating() && pod.Labels.Match(selector) {
				nodes[pod.Spec.NodeName] = true
			}
		}
	}
	return len(nodes) > 1
}
