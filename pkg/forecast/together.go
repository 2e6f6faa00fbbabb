package forecast

import (
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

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
	key := fmt.Sprintf("%p %s %s", p.Change, namespace, metav1.FormatLabelSelector(selector))
	return spreads(p.View, key, func(v *state.View) bool { return isSpreadOut(on(p, v), namespace, selector) })
}

var spreads = byKey[bool]()

func isSpreadOut(p *check.Pass, namespace string, selector *metav1.LabelSelector) bool {
	for _, w := range Workloads(p) {
		many := w.spec != nil && (state.DaemonSets.Is(w.Ref) || w.replicas(p) > 1)
		if !many || w.Ref.Namespace != namespace || !w.Pod.Labels.Match(selector) {
			continue
		}
		if mayRunAnywhere := w.Node() == "" && len(w.followed()) == 0; mayRunAnywhere {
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
