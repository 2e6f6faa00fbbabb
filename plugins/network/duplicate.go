package network

import (
	"fmt"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/holder"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
)

var duplicateIP = &check.Rule{
	ID: address.DuplicateRule, Severity: check.Critical, Title: "Two running pods with the same IP on one network",
	Explanation: "The CNI plugin lost its record of an IP and allocated the IP again, or host-local is used for a network that spans nodes. Traffic for one pod can reach the other pod. " +
		"The finding is only a suspected warning if one of the pods is on a node that is not Ready, or if the pods are on different nodes and their network is not known to span nodes.",
	Silent: "The rule does not report hostNetwork pods, pods that have not started or have finished, a terminating pod on a Ready node, or the pods of one VM. " +
		"It also skips pods on different networks or VPCs, an annotation from an earlier pod sandbox, and pods on different nodes that have static IPs or a node-local network.",
	Advice: "Re-create both pods, because the CNI plugin may free the IP of one pod when the other pod stops. Then check the CNI plugin's state on the node.",

	TwoLooks: true, Origins: []check.Origin{check.FromCluster, check.FromDrain},
	Inputs: forecast.Inputs().With(check.Inputs{OnDemand: []*state.Kind{attach.Definitions.Kind}}),
	Check: func(p *check.Pass) {
		reportReissued(p)
		for uses := range allUses(p.View).ByIP {
			if uses.At(0).Pod != uses.At(uses.Len()-1).Pod {
				judgeAddress(p, uses)
			}
		}
	},
}

// reportReissued reports the duplicates that a drain would bring about.
func reportReissued(p *check.Pass) {
	outcome := forecast.OfPreflight(p, check.FromDrain)
	for _, c := range outcome.Of(api.AddressReissued) {
		p.Report(check.Finding{
			Subject: c.Objects[1].Key(), Origin: check.FromDrain, Objects: c.Objects, Summary: text.Sentence(c.Summary),
			Evidence: []string{"The IP is not recorded as allocated, so it is the next IP that its pool will allocate."},
			Advice:   []check.Advice{check.Say("Before you drain the node, record the IP of pod " + c.Objects[1].Key() + " as allocated:"), p.Safety("repair")},
		})
	}
}

// judgeAddress groups the holders of one address by where they use it.
func judgeAddress(p *check.Pass, uses address.Uses) {
	type place struct {
		network address.Network
		node    string
	}
	type holding struct {
		place
		holder state.Ref
	}
	holders, counted := map[place][]address.Use{}, map[holding]bool{}
	add := func(where place, use address.Use) {
		if held := (holding{where, holder.Of(p.View, use.Pod)}); !counted[held] {
			holders[where], counted[held] = append(holders[where], use), true
		}
	}
	attachments := map[string]bool{}
	for use := range uses.All {
		if !use.Active(p.View) {
			continue
		}
		if name := use.Attachment(); name != "" && !use.RepeatsStatus() {
			attachments[name] = true
		}
		network := address.NetworkOf(p.Quietly(), use)
		if network.Reach != address.AllNodes {
			add(place{network, use.Pod.Spec.NodeName}, use)
		}
		if network.Reach != address.OneNode {
			add(place{network: network}, use)
		}
	}
	if len(attachments) > 1 {
		attach.Definitions.All(p.View) // Only they show whether these networks are on one link.
	}
	for where, clashing := range holders {
		switch {
		case len(clashing) < 2:
		case where.node != "" || where.network.Reach == address.AllNodes:
			p.Report(duplicateFinding(p, clashing))
		case attach.ConfigOf(p.View, clashing[0]).IsEmpty():
			p.Unchecked("a possible duplicate IP was not checked: pods on several nodes have the same IP on network %s, whose NetworkAttachmentDefinition does not show whether the network spans nodes", where.network.Name)
		default:
			f := duplicateFinding(p, clashing)
			f.Severity, f.Confidence = check.Warning, check.Suspected
			f.Evidence = append(f.Evidence, "The NetworkAttachmentDefinition does not show whether the network spans nodes. If each node has a separate network, the duplicate IP is harmless.")
			p.Report(f)
		}
	}
}

func duplicateFinding(p *check.Pass, holders []address.Use) check.Finding {
	first := holders[0]
	subject := address.Subject(p.Quietly(), first)
	f := check.Finding{
		Subject: subject, Summary: fmt.Sprintf("%d running pods have the same IP, %s.", len(holders), first.IP),
		Details: map[string]string{"ip": first.IP.String(), "network": address.NetworkName(p.Quietly(), first)},
	}
	certain := 0
	for _, use := range holders {
		condition := "last known"
		// Where Nodes cannot be read, nothing speaks against the pod's status.
		if name := use.Pod.Spec.NodeName; node.Healthy(p.View, name) || state.Nodes.Find(p.View, "", name) == nil {
			condition, certain = "running", certain+1
		}
		f.Objects, f.Nodes = append(f.Objects, state.Pods.Ref(use.Pod)), append(f.Nodes, use.Pod.Spec.NodeName)
		f.Holders = append(f.Holders, use.Holder(condition))
		alive := "has been running since " + use.Pod.Started().String()
		if use.Pod.Restarting() {
			alive = "keeps the IP while its containers restart"
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf("Pod %s on node %s reports this IP, and %s.", use.Pod.Key(), use.Pod.Spec.NodeName, alive))
	}
	explainByClones(p, &f)
	explainByHostLocal(p, &f, holders)
	if certain < 2 {
		f.Severity, f.Confidence = check.Warning, check.Suspected
	}
	return f
}

// explainByHostLocal names the cause where each node has issued the IP from records of its own.
func explainByHostLocal(p *check.Pass, f *check.Finding, holders []address.Use) {
	first, last := holders[0], holders[len(holders)-1]
	if first.Pod.Spec.NodeName == last.Pod.Spec.NodeName || !attach.ConfigOf(p.Quietly(), first).IPAM.HostLocal() {
		return
	}
	f.Evidence = append(f.Evidence, "The network gets its IPs from host-local. With host-local, every node allocates from the same range and does not know what other nodes have allocated.")
	f.Advice = []check.Advice{check.Say("Give NetworkAttachmentDefinition " + first.Interface.Definition(first.Pod) +
		" an IPAM plugin that works across the whole cluster, such as Whereabouts or dhcp. Then re-create the pods that use this network.")}
}
