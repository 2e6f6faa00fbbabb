package medik8s

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var (
	agentRemediations = state.Define[remediation](state.Kind{
		Group: "fence-agents-remediation.medik8s.io", Version: "v1alpha1", Name: "FenceAgentsRemediation", Resource: "fenceagentsremediations",
		Namespaced: true, ServesAllNamespaces: true, HoldsCredentials: true,
	})
	selfRemediations = state.Define[remediation](state.Kind{
		Group: "self-node-remediation.medik8s.io", Version: "v1alpha1", Name: "SelfNodeRemediation", Resource: "selfnoderemediations",
		Namespaced: true, ServesAllNamespaces: true,
	})
)

// remediation leaves out the spec, which can hold the password of a machine's management controller.
type remediation struct {
	state.Meta `json:"metadata"`
	Status     struct {
		Conditions []state.Condition `json:"conditions,omitempty"`
		// Phase and AssumedRebooted are those of Self Node Remediation.
		Phase           string     `json:"phase,omitempty"`
		AssumedRebooted state.Time `json:"timeAssumedRebooted,omitempty"`
	} `json:"status,omitzero"`
}

// nodeNameAnnotation names the node of a remediation that is not named after it.
const nodeNameAnnotation = "remediation.medik8s.io/node-name"

// latestFor returns the newest remediation of a node, or nil. One from before the Node was made is about another machine.
func latestFor(v *state.View, kind state.Of[*remediation], trace node.Trace) *remediation {
	if trace.Node == nil {
		return nil
	}
	var latest *remediation
	for r := range kind.Each(v.Quietly()) {
		outdated := r.Created != 0 && r.Created < trace.Node.Created
		if outdated || cmp.Or(r.Annotations.Get(nodeNameAnnotation), r.Name) != trace.Name {
			continue
		}
		if latest == nil || r.Created > latest.Created {
			latest = r
		}
	}
	return latest
}

func fenceAgentResult(v *state.View, trace node.Trace) node.Sign {
	var action state.Condition
	if r := latestFor(v, agentRemediations, trace); r != nil {
		for _, condition := range r.Status.Conditions {
			if condition.Type == "FenceAgentActionSucceeded" {
				action = condition
			}
		}
	}
	switch action.Status {
	case string(metav1.ConditionTrue):
		return fenceAgentSucceeded(trace, action.Since)
	case string(metav1.ConditionFalse):
		return node.Sign{
			Proof:  fmt.Sprintf("the fence agent of Fence Agents Remediation did not succeed (%s)", cmp.Or(action.Reason, "no reason is given")),
			Caveat: "The machine may still be running.",
		}
	case string(metav1.ConditionUnknown):
		return node.Sign{Proof: "the fence agent of Fence Agents Remediation has not finished yet"}
	}
	// Our roles may not read remediations. Only that operator sends this event, and only after its fence agent has succeeded.
	if event := trace.Event("NodeRemediationCompleted"); event != nil {
		return fenceAgentSucceeded(trace, event.Last())
	}
	return node.Sign{}
}

func fenceAgentSucceeded(trace node.Trace, at state.Time) node.Sign {
	proof := fmt.Sprintf("the fence agent of Fence Agents Remediation succeeded at %s", at)
	return endedAt(trace, at, proof, "That stopped everything that was running on the machine. By default the agent reboots the machine, so it may be powered on again.")
}

// The phases of Self Node Remediation in which it takes the machine for rebooted.
const (
	rebootAssumed    = "Reboot-Completed"
	fencingCompleted = "Fencing-Completed"
)

func selfRemediationPhase(v *state.View, trace node.Trace) node.Sign {
	r := latestFor(v, selfRemediations, trace)
	switch {
	case r == nil || r.Status.AssumedRebooted == 0:
		return node.Sign{}
	case r.Status.Phase != rebootAssumed && r.Status.Phase != fencingCompleted:
		return node.Sign{Proof: fmt.Sprintf("Self Node Remediation is waiting until %s for the machine to reboot itself", r.Status.AssumedRebooted)}
	}
	proof := fmt.Sprintf("Self Node Remediation assumes that the machine had rebooted by %s", r.Status.AssumedRebooted)
	return endedAt(trace, r.Status.AssumedRebooted, proof, "That assumption is based on a timer and a watchdog. Nothing has confirmed the reboot.")
}

// endedAt is the sign of a fence at some time. It says nothing of a node that has reported since, and may have started new pods.
func endedAt(trace node.Trace, at state.Time, proof, caveat string) node.Sign {
	if trace.Node == nil || trace.Node.ReadyCondition().Since > at.Add(node.ReadyLag) {
		return node.Sign{Proof: proof, Caveat: "The node may have run pods since then."}
	}
	return node.Sign{Kind: node.MachineOff, Proof: proof, Caveat: caveat}
}
