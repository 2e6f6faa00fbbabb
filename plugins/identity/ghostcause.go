package identity

import (
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// ghostCause is why a kubelet has not stopped a deleted pod. Of several on one node, the greatest decides the advice.
type ghostCause int

const (
	// unexplained is a kubelet that has not said whether it wants the pod.
	unexplained ghostCause = iota
	// runtimeStuck is a kubelet that reports, and has dropped the pod.
	runtimeStuck
	// kubeletDown is a machine that is up while its kubelet does not work.
	kubeletDown
	// cutOff is a node that neither answers nor reports.
	cutOff
	// outOfTouch is a kubelet that answers us, and no longer reports.
	outOfTouch
	// staleServer is a kubelet that wants the pod, although it has reached an API server since the deletion.
	staleServer
)

func causeOf(v *state.View, g node.Ghost) ghostCause {
	v = v.Quietly() // A read that fails only makes the advice more general.
	switch node.Of(v, g.Node).Condition {
	case node.MachineUp:
		return kubeletDown
	case node.Unreachable, node.Deleted, node.Off:
		return cutOff
	}
	switch {
	case g.Evidence != nil, !saidWhatItWants(v, g.Node):
		return unexplained
	case g.Wanted && reportedSinceDeletion(v, g):
		return staleServer
	case inTouch(v, g.Node):
		return runtimeStuck
	}
	return outOfTouch
}

func saidWhatItWants(v *state.View, name string) bool {
	desired, _ := v.Desired(name)
	return desired.Outcome == state.Complete
}

// reportedSinceDeletion is also true of a kubelet that has fallen silent since, as one does on a server that is cut off from etcd.
func reportedSinceDeletion(v *state.View, g node.Ghost) bool {
	return inTouch(v, g.Node) || g.Successor != nil && node.LastHeard(v, g.Node) > g.Successor.Created
}

// inTouch goes by the Node's condition where there is no Lease to read, as in many dumps.
func inTouch(v *state.View, name string) bool {
	if node.LastHeard(v, name) == 0 {
		return node.Reports(state.Nodes.Find(v, "", name))
	}
	return node.RenewsLease(v, name)
}

// advice is what to do after the ghost has been stopped, and before its kubelet starts again.
func (c ghostCause) advice(p *check.Pass, name string) []check.Advice {
	on := platform.Of(p.View, name)
	withLog := func(sentence string) []check.Advice {
		if on.NoLogin {
			return nil // Nobody can read the log, and the machine is about to be replaced.
		}
		return on.Rewrite([]check.Advice{check.Say(sentence), check.Command("journalctl", "-u", "kubelet", "--lines", "100", "--no-pager")})
	}
	switch c {
	case staleServer:
		return findStaleServer(p, name)
	case cutOff:
		if fencer := node.FencerOf(p.View, state.Nodes.Find(p.View, "", name)); fencer != nil {
			return fencer.Advice(p.Settings, name)
		}
		return []check.Advice{
			check.Say("If you cannot log in to " + name + ", power off its machine instead, which stops the ghost pod. Then move the remaining pods off the node:"),
			p.Safety("repair", "--powered-off", name, "--fence"),
			check.Say("Restore the connection between " + name + " and the API server. The node is unreachable, so its kubelet does not know that the pod was deleted."),
		}
	case kubeletDown:
		return withLog("The kubelet of " + name + " was not working, so nothing stopped the pod. The kubelet's log shows why:")
	case runtimeStuck:
		return withLog("The kubelet of " + name + " is trying to stop the pod, but has not been able to stop its containers. The kubelet's log shows why:")
	case outOfTouch:
		return append(withLog("The kubelet of "+name+" has stopped reporting, so it may not know that the pod was deleted. "+
			"Restore its connection to the API server. The kubelet's log shows what fails:"), ruleOutStaleServer(p, name)...)
	}
	return append(withLog("Read the kubelet's log on "+name+" to find out why the kubelet has not stopped the pod:"), ruleOutStaleServer(p, name)...)
}

// ruleOutStaleServer is for a cause that is not known. A kubelet that starts against such a server kills healthy pods.
func ruleOutStaleServer(p *check.Pass, name string) []check.Advice {
	if platform.ServiceOf(p.View, name, "").Name != "" {
		return nil // A provider's servers cannot be reached one by one.
	}
	return []check.Advice{check.Say("If the log shows that the kubelet does reach an API server, check that every server is up to date:"), probeAPIServers(p)}
}
