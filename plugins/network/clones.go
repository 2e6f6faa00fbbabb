package network

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

// explainByClones names the cause of a duplicate IP on two nodes that are copies of one machine.
// Such copies are common, and harm nothing unless a network plugin takes its identity from them.
func explainByClones(p *check.Pass, f *check.Finding) {
	names := slices.Compact(slices.Sorted(slices.Values(f.Nodes)))
	if len(names) < 2 || !areClones(p.Quietly(), names) {
		return
	}
	nodes := strings.Join(names, " and ")
	f.Evidence = append(f.Evidence, fmt.Sprintf("Nodes %s have the same machineID and systemUUID, so they are clones of one machine.", nodes))
	if cni.Weave.On(p.View, names[0]) == nil {
		return
	}
	// Weave derives its peer name from those two ids (weaveworks/weave, net/uuid.go).
	const because = ", because Weave Net treats the cloned nodes %s as one peer and gives both the same range."
	f.Summary = strings.TrimSuffix(f.Summary, ".") + fmt.Sprintf(because, nodes)
	f.Fold = check.Fold{Subject: "nodes " + strings.Join(names, ","), Summary: "IPs are each used by two pods" + fmt.Sprintf(because, nodes)}
	f.Details[stuck.CauseKey] = "weave.cloned-machines"
	clone := names[len(names)-1]
	f.Advice = []check.Advice{
		check.Say("Re-creating the pods does not help. Keep one of the cloned nodes as it is, and drain the other node:"),
		p.Kubectl("drain", clone, "--ignore-daemonsets"),
		check.Say("On node " + clone + ", delete /etc/machine-id and /var/lib/dbus/machine-id, and run systemd-machine-id-setup. " +
			"Then delete /var/lib/weave/weave-netdata.db, reboot the node, and uncordon it."),
		check.Say("Empty /etc/machine-id in the image that the nodes are cloned from."),
	}
}

func areClones(v *state.View, names []string) bool {
	first := state.Nodes.Find(v, "", names[0])
	if first == nil || first.Status.Info.MachineID == "" {
		return false
	}
	for _, name := range names[1:] {
		other := state.Nodes.Find(v, "", name)
		if other == nil || other.Status.Info.MachineID != first.Status.Info.MachineID || other.Status.Info.SystemUUID != first.Status.Info.SystemUUID {
			return false
		}
	}
	return true
}
