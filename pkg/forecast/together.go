package forecast

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// tie selects the pods on whose node a workload's must be.
type tie struct {
	selector *metav1.LabelSelector
	// key is equal for equal selectors in one namespace. Every pair of workloads on a PVC is compared, so that must be quick.
	key string
}

func tiesOf(pod *state.Pod) []tie {
	var ties []tie
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.Pod != nil {
		for _, term := range affinity.Pod.Required {
			if term.TopologyKey == corev1.LabelHostname {
				ties = append(ties, tie{selector: term.Selector, key: pod.Namespace + " " + string(check.JSON(term.Selector))})
			}
		}
	}
	return ties
}

// OnOneNode reports pods that can only ever be on the same node.
func (w Workload) OnOneNode(p *check.Pass) bool {
	return w.Node() != "" || slices.ContainsFunc(w.ties, func(t tie) bool {
		return w.Pod.Labels().Match(t.selector) || !spreadOut(p, w.Ref.Namespace, t)
	})
}

// Beside reports two workloads that are tied to one node, to each other, or to the same third.
func (w Workload) Beside(p *check.Pass, other Workload) bool {
	return w.Node() != "" && w.Node() == other.Node() || w.follows(p, other) || other.follows(p, w)
}

func (w Workload) follows(p *check.Pass, other Workload) bool {
	return slices.ContainsFunc(w.ties, func(ours tie) bool {
		shared := slices.ContainsFunc(other.ties, func(theirs tie) bool { return ours.key == theirs.key })
		// A pod whose term selects nothing never starts.
		return ours.selector == nil || shared && !spreadOut(p, w.Ref.Namespace, ours) || other.Pod.Labels().Match(ours.selector)
	})
}

// spreadOut reports that the selected pods are on several nodes, or that the manifests let them be.
func spreadOut(p *check.Pass, namespace string, t tie) bool {
	return spreads(p.View, t.key, func(v *state.View) bool { return isSpreadOut(on(p, v), namespace, t.selector) })
}

var spreads = byKey[bool]()

func isSpreadOut(p *check.Pass, namespace string, selector *metav1.LabelSelector) bool {
	for _, w := range Workloads(p) {
		many := w.spec != nil && (state.DaemonSets.Is(w.Ref) || w.replicas(p) > 1)
		if !many || w.Ref.Namespace != namespace || !w.Pod.Labels().Match(selector) {
			continue
		}
		if mayRunAnywhere := w.Node() == "" && len(w.ties) == 0; mayRunAnywhere {
			return true
		}
	}
	nodes := map[string]bool{}
	if !p.Offline() {
		pods, _ := state.Pods.Select(p.View, state.Scope{Namespace: namespace})
		for _, pod := range pods {
			if pod.Running() && !pod.Terminating() && pod.Labels().Match(selector) {
				nodes[pod.Spec.NodeName] = true
			}
		}
	}
	return len(nodes) > 1
}
