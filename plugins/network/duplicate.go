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
	ID: address.DuplicateRule, Severity: check.Critical, Title: "One address on two live pods of one network",
	Explanation: "The CNI plugin lost its record of an IP and issued it again, or host-local serves a network that spans nodes. Traffic for one pod can reach the other. " +
		"It is a suspected warning if one of them is on a node that is not Ready, or if they are on different nodes of a network that is not known to span them.",
	Silent: "hostNetwork pods, pods that have not started or have finished, a terminating pod on a Ready node, the pods of one VM, " +
		"different networks and VPCs, an annotation of an earlier sandbox, and pods on different nodes with static IPs or on a network that ends at the node.",
	Advice: "Re-create both pods: the plugin may take the address back from either when the other ends. Then look at its state on the node.",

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
			Evidence: []string{"No record has that address, so it is the next that its pool hands out."},
			Advice:   []check.Advice{check.Say("Before you drain, get the IP of pod " + c.Objects[1].Key() + " recorded:"), p.Safety("repair")},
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
			p.Unchecked("one IP is on several nodes of network %s, whose definition does not say whether that is a clash", where.network.Name)
		default:
			f := duplicateFinding(p, clashing)
			f.Severity, f.Confidence = check.Warning, check.Suspected
			f.Evidence = append(f.Evidence, "The network's definition does not show whether it spans nodes. If each node has a network of its own, this is harmless.")
			p.Report(f)
		}
	}
}

func duplicateFinding(p *check.Pass, holders []address.Use) check.Finding {
	first := holders[0]
	subject := address.Subject(p.Quietly(), first)
	f := check.Finding{
		Subject: subject, Summary: fmt.Sprintf("%d live pods have this address at once.", len(holders)),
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
		alive := "has run since " + use.Pod.Started().String()
		if use.Pod.Restarting() {
			alive = "keeps it while its containers restart"
		}
		f.Evidence = append(f.Evidence, fmt.Sprintf("Pod %s on %s shows it, and %s.", use.Pod.Key(), use.Pod.Spec.NodeName, alive))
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
	f.Evidence = append(f.Evidence, "The network gets its IPs from host-local, with which every node hands out the same range and knows nothing of the others.")
	f.Advice = []check.Advice{check.Say("Give NetworkAttachmentDefinition " + first.Interface.Definition(first.Pod) +
		" an IPAM plugin that serves the whole cluster, such as Whereabouts or dhcp. Then re-create its pods.")}
}
