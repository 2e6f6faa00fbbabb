package node

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// These decide what a node that does not show its pods means for a report.

// DuplicatesUnchecked starts what a report says when kubelets were not asked.
const DuplicatesUnchecked = "duplicate pods were not checked, because "

func noteDenied(v *state.View, record *state.Node, read state.Read) {
	if read.Declined() {
		v.Notice(DuplicatesUnchecked + read.Reason)
		return
	}
	if hasFreshEvidence(v, record.Name) && !v.Strict() {
		return
	}
	// Unlike the proxy's refusal, this may be that of a few nodes only.
	if read.Cause.AtTheNode() {
		v.AddUnchecked(state.Gap{
			Text:  "duplicate pods were not checked on " + record.Name + ", because " + read.Reason,
			Cause: read.Cause, Resource: state.DirectKubeletResource, Node: record.Name, Remedy: RemedyAtTheNode(read.Cause),
		})
		return
	}
	gap := state.Gap{Text: DuplicatesUnchecked + read.Reason, Cause: read.Cause, Resource: state.KubeletResource, Command: read.Command}
	switch service := platform.ServiceOf(v, record.Name, read.Reason); {
	case read.Cause == state.CauseForbidden && service.ClosesKubelets:
		gap.Cause, gap.Remedy = state.CauseRejected, service.Name+" blocks that for every role, so add --kubelets=off, or try --kubelet-access=direct from a pod"
	case read.Cause == state.CauseForbidden:
		gap.Remedy = "bind the role that `kubectl safety rbac --kubelets` prints, try --kubelet-access=direct, or add --kubelets=off"
	case read.Command == "":
		gap.Remedy = "to skip that check, add --kubelets=off"
	}
	v.AddUnchecked(gap)
}

// RemedyAtTheNode says what to do about a cause that is AtTheNode.
func RemedyAtTheNode(cause state.Cause) string {
	switch cause {
	case state.CauseUntrustedKubelet:
		return "set serverTLSBootstrap: true for the kubelets and approve their CSRs, or pass their CA to --kubelet-ca; no credentials were sent, and to send them " +
			"without verifying the kubelet, add --kubelet-insecure-tls"
	case state.CauseOldKubelet:
		return "upgrade the nodes, or enable their feature gate KubeletFineGrainedAuthz; until then, only the role that `kubectl safety rbac --kubelets` prints is " +
			"sufficient, and that role allows exec in every pod"
	}
	return "bind the role that `kubectl safety rbac --kubelet-access=direct` prints"
}

func noteBlind(v *state.View, record *state.Node, read state.Read) {
	switch {
	case v.Strict():
		noteUnread(v, record, read)
	case hasFreshEvidence(v, record.Name):
	case Reports(record):
		// A kubelet that is in touch with the API server stops what it does not know.
		v.Notice("containers that a kubelet no longer tracks were not checked on some nodes, because their kubelets have debugging handlers disabled")
	default:
		noteUnseen(v, Status{Name: record.Name, Proof: "it is not Ready, and " + read.Reason, Alive: true})
	}
}

func noteSilent(v *state.View, record *state.Node, read state.Read) {
	status := Of(v, record.Name)
	switch {
	case v.Strict():
		noteUnread(v, record, read)
	case !status.MayHidePods():
	case record.Ready():
		// The API vouches for the pods of a Ready node, so rules would take their status for current.
		noteUnread(v, record, read)
	case !hasFreshEvidence(v, record.Name):
		noteUnseen(v, status)
	}
}

func noteDeleted(v *state.View) {
	for _, name := range LatelyDeleted(v) {
		if status := Of(v, name); status.MayHidePods() || v.Strict() && !status.Accounted() {
			noteUnseen(v, status)
		}
	}
}

func noteUnread(v *state.View, record *state.Node, read state.Read) {
	v.AddGap(state.Gap{Text: "the kubelet of " + record.Name + " could not be checked: " + read.Reason, Node: record.Name})
}

func noteUnseen(v *state.View, status Status) {
	gap := state.Gap{
		Text:   "what runs on node " + status.Name + " was not checked: " + status.Proof,
		Remedy: "after you have verified that the machine is powered off, add --powered-off " + status.Name,
		Cause:  state.CauseNodeUnseen, Node: status.Name,
	}
	if status.Alive {
		gap.Cause, gap.Remedy = state.CauseNodeAlive, "fix the kubelet, or power off the machine; --powered-off does not apply while the machine shows signs of running"
	}
	v.AddUnchecked(gap)
}

// hasFreshEvidence reports node evidence that stands in for a kubelet's answer.
func hasFreshEvidence(v *state.View, name string) bool {
	quiet := v.Quietly()
	proof := evidence.Of(quiet, name)
	if proof == nil || proof.Old {
		return false
	}
	_, collected := evidence.Sandboxes.Of(quiet, proof)
	return collected
}
