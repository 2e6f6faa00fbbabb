package stuck

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// OfNode returns nil for a node that is Ready, has no other problem, and is prepared for pods.
func OfNode(node *state.Node) *Wait {
	w := &Wait{Stage: Node, Node: node.Name}
	if ready := node.ReadyCondition(); ready.Status != "True" && ready.Status != "" {
		w.Since = cmp.Or(ready.Since, node.Created)
		w.said(ready.Reason, cmp.Or(ready.Message, "Ready is "+ready.Status))
	}
	for _, condition := range node.Status.Conditions {
		if condition.Status == "True" && nodeProblem.MatchString(condition.Type) {
			w.Since = cmp.Or(w.Since, condition.Since, node.Created)
			w.said(condition.Reason, condition.Type+": "+condition.Message)
		}
	}
	for _, taint := range node.Spec.Taints {
		if IsStartupTaint(taint) {
			w.Since = cmp.Or(w.Since, taint.Added, node.Created)
			w.said("Taint", taint.Key)
		}
	}
	if len(w.Errors) == 0 {
		return nil
	}
	return w
}

// nodeProblem matches the conditions of the kubelet and of node-problem-detector that tell of a problem when they are True.
var nodeProblem = regexp.MustCompile(`Pressure$|^NetworkUnavailable$|^KernelDeadlock$|^ReadonlyFilesystem$|Unhealthy$|Problem$|^Corrupt`)

// IsStartupTaint reports a taint that a new node has until some program has prepared it.
func IsStartupTaint(taint state.Taint) bool {
	return strings.HasSuffix(taint.Key, "/agent-not-ready") || taint.Key == "node.cloudprovider.kubernetes.io/uninitialized"
}

// joining is how long a new node may take to get its daemons, and their images.
const joining = 10 * time.Minute

// Joining reports a node that is so new that its daemons may still be starting.
func Joining(v *state.View, node *state.Node) bool { return v.Now().Sub(node.Created) < joining }
