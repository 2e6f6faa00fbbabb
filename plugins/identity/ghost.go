package identity

import (
	"fmt"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

var ghost = &check.Rule{
	ID: "identity.ghost", Severity: check.Critical, Title: "A pod that runs on a node and is not in the API",
	Explanation: "A node runs the containers of a pod that is no longer in the API. This is called a ghost pod. " +
		"The kubelet reads from a stale API server, missed a force delete, or cannot stop the containers. " +
		"No controller tracks the pod, so its name, volumes and IP can be reused.",
	Silent: "The rule does not report static pods, pods that were just created, pod sandboxes without containers, or pods that stop between the two checks. " +
		"It ignores the node evidence of a machine that `--powered-off` names.",
	Advice: "Stop the ghost pod on its node, because no API call can stop it. `kubectl safety scan -o wide` prints the runbook.",

	TwoLooks: true, Supersedes: []string{staleKubelet.ID, pastDuplicate.ID}, Inputs: kubeletInputs,
	Check: func(p *check.Pass) {
		if !canSeeNodes(p) {
			return
		}
		for name, ghosts := range runningGhosts(p) {
			f := ghostFinding(p, ghosts)
			f.Subject = name
			f.Summary = fmt.Sprintf("The pod was deleted from the API, but is still running on %s.", strings.Join(f.Nodes, " and "))
			f.Fold = check.Fold{Subject: "node " + ghosts[0].Node, Summary: "pods are running on this node but are not in the API."}
			p.Report(f)
		}
	},
}

// runningGhosts groups by name the ghosts that run containers, or whose kubelet wants them to.
func runningGhosts(p *check.Pass) map[string][]node.Ghost {
	byName := map[string][]node.Ghost{}
	for _, g := range node.Ghosts(p.View) {
		if (len(g.Containers) > 0 || g.Blind) && !confirmedOff(p.View, g.Node) {
			byName[g.Key()] = append(byName[g.Key()], g)
		}
	}
	return byName
}

// confirmedOff reports that the user has said, after any evidence was collected, that a node is off, and that it shows no life.
// A fence or a cloud's taint is not enough, because the evidence may be newer than that.
func confirmedOff(v *state.View, name string) bool {
	return v.SaidOff(name) && node.Of(v, name).Condition == node.Off
}

// ghostFinding describes the ghosts of one name.
func ghostFinding(p *check.Pass, ghosts []node.Ghost) check.Finding {
	f := check.Finding{Details: map[string]string{"strayNode": ghosts[0].Node, "strayUID": ghosts[0].UID.String()}, Advice: ghostRunbook(p, ghosts)}
	for _, g := range ghosts {
		f.Objects = append(f.Objects, state.Pods.Ref(g.Pod))
		f.Nodes = append(f.Nodes, g.Node)
		f.Holders = append(f.Holders, check.Holder{Pod: g.Key(), UID: g.UID.String(), Node: g.Node, State: check.GhostState})
		f.Evidence = append(f.Evidence, ghostEvidence(p, g)...)
		if g.Blind {
			f.Confidence = check.Suspected
		}
		if g.Evidence != nil {
			f.Explains(suspectedGhost.ID, g.Key())
			g.Evidence.Supports(p, &f)
		}
	}
	return f
}

func ghostEvidence(p *check.Pass, g node.Ghost) []string {
	var containers []string
	for _, container := range g.Containers {
		containers = append(containers, container.Name)
	}
	running := fmt.Sprintf("UID %s (containers: %s). The API was queried afterwards and has no pod with that UID.", g.UID, strings.Join(containers, ", "))
	var lines []string
	switch {
	case g.Evidence != nil:
		lines = append(lines, fmt.Sprintf("At %s, the container runtime of %s ran %s", g.Evidence.Time, g.Node, running))
	case g.Blind:
		lines = append(lines, fmt.Sprintf("The kubelet of %s intends to run UID %s, which is not in the API. "+
			"The kubelet's debugging handlers are disabled, so the containers could not be checked.", g.Node, g.UID))
	default:
		lines = append(lines, fmt.Sprintf("The kubelet of %s runs %s", g.Node, running))
	}
	if g.Wanted {
		created := ""
		if g.Created != 0 {
			created = fmt.Sprintf(" (created %s)", g.Created)
		}
		lines = append(lines, "The kubelet still lists the deleted pod"+created+", and will restart it. The kubelet's view of the API is stale.")
	} else if !g.Blind && g.Evidence == nil {
		lines = append(lines, "The kubelet does not list the pod as one that it should run. "+
			"Either the kubelet has not reached the API server since it started, or its container runtime cannot stop the containers.")
	}
	if g.Successor != nil {
		lines = append(lines, fmt.Sprintf("The pod has been a ghost pod since %s at the latest, "+
			"when a new pod with the same name and UID %s was created.", g.Successor.Created, g.Successor.UID))
	}
	return append(lines, holdings(p, g)...)
}

// holdings names the PVCs and IPs that a ghost may use. If its kubelet no longer has its spec, the replacement's spec is used.
func holdings(p *check.Pass, g node.Ghost) []string {
	var held []string
	spec := g.Pod
	if !g.Wanted && g.Successor != nil {
		spec = g.Successor
	}
	for name := range spec.ClaimNames() {
		what := "PVC " + state.Key(g.Namespace, name)
		if claim, _ := state.Claims.Get(p.Quietly(), g.Namespace, name); claim != nil && claim.Spec.VolumeName != "" {
			what += " (PV " + claim.Spec.VolumeName + ")"
		}
		held = append(held, "The ghost pod may be writing to "+what+".")
	}
	if ips := g.IPs(); len(ips) > 0 && !g.Spec.HostNetwork {
		held = append(held, "The ghost pod may still have an IP. The last IP that it reported was "+strings.Join(ips, ", ")+".")
	}
	return held
}
