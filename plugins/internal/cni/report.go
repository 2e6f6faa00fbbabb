package cni

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/sandbox"
)

// startup is how long a new node, or a new version of the daemon, may take.
const startup = 2 * time.Minute

// RecreateRepair describes Recreation, for a rule's Repair text.
const RecreateRepair = "The repair replaces the pod once the CNI DaemonSet pod on its node works. It replaces one pod at a time, starts with the control plane, and verifies each replacement. " +
	"It stops at the first replacement that fails. For a pod without a controller, it only gives advice."

// IneffectiveRule finds daemons that are Ready and configure nothing. pods returns those that rely on the plugin.
func (m *Mesh) IneffectiveRule(id string, inputs check.Inputs, pods func(*check.Pass) []*state.Pod) *check.Rule {
	return &check.Rule{
		ID: id, Severity: check.Critical, Title: "A CNI DaemonSet pod that is Ready but configures no new pods",
		Explanation: "A pod that was created more than a minute after " + m.Daemon.Name + " started fails validation, and no pod on that node has passed validation since. " +
			"The plugin's entry is missing from the node's CNI configuration, so the replacements of evicted pods would fail too. Node evidence shows the missing entry directly.",
		Silent: "The rule does not report pods that are older than the DaemonSet pod and are still retrying, or validation containers that can never succeed with their settings.",
		Advice: "Restart the CNI DaemonSet pod on that node. If that does not help, look at the node's CNI configuration: another CNI plugin may be rewriting it.",
		Repair: "The repair evicts the DaemonSet pod before any other pod, and waits until its replacement has run for a minute. The repair is blocked if pod sandboxes on the node fail with Unauthorized.",

		Inputs: inputs.With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind}}), Writes: steps.EvictRights(),
		Check: func(p *check.Pass) {
			nodes := map[string]bool{}
			reliant := pods(p)
			for _, pod := range reliant {
				if m.Failed(pod) && Judged(p.View, pod) {
					nodes[pod.Spec.NodeName] = true
				}
			}
			for node := range nodes {
				if unserved := m.Unserved(p.View, p.PodsOn(node)); len(unserved) > 0 {
					f := m.ineffective(m.Daemon.On(p.View, node), unserved)
					m.Daemon.Explain(p.View, &f, node)
					p.Report(f)
				}
			}
			if len(reliant) > 0 {
				m.Daemon.ReportUnchained(p, m.Name)
			}
		},
	}
}

func (m *Mesh) ineffective(daemon *state.Pod, unserved []*state.Pod) check.Finding {
	node := daemon.Spec.NodeName
	f := check.Finding{
		Subject: node, Objects: []state.Ref{state.Pods.Ref(daemon)}, Nodes: []string{node}, Fingerprint: daemon.UID.String(),
		Summary: m.Daemon.Name + " is Ready on the node, but new pods still get no iptables redirect.",
		Evidence: []string{fmt.Sprintf("The DaemonSet pod started at %s. Pod %s, created at %s, fails validation, and no pod has passed since.",
			m.Daemon.Started(daemon), unserved[0].Key(), unserved[0].Created)},
		Plan: func(p *check.Pass) *check.Repair {
			if slices.ContainsFunc(sandbox.Failures(p.View), func(failure sandbox.Failure) bool {
				return failure.Pod.Spec.NodeName == node && strings.Contains(failure.Event.Message, "Unauthorized")
			}) {
				return check.Blocked("pod sandboxes on "+node+" fail with Unauthorized, so a new DaemonSet pod could not start either", "renew the CNI plugin's token on the node first")
			}
			repair := m.Daemon.Restart(m.Name, daemon)
			repair.NeedsApproval = restartedInVain(p.View, daemon, unserved)
			return repair
		},
	}
	for _, pod := range unserved {
		f.Objects = append(f.Objects, state.Pods.Ref(pod))
	}
	return f
}

// restartedInVain keeps one workload that can never pass from restarting the daemon at every unattended run.
func restartedInVain(v *state.View, daemon *state.Pod, unserved []*state.Pod) bool {
	workloads := map[string]bool{}
	for _, pod := range unserved {
		workloads[cmp.Or(pod.Controller(), &state.OwnerRef{UID: pod.UID}).UID.String()] = true
	}
	node := state.Nodes.Find(v, "", daemon.Spec.NodeName)
	return len(workloads) == 1 && node != nil && daemon.Created.Sub(node.Created) > time.Hour && v.Now().Sub(daemon.Created) < 24*time.Hour
}

// UnavailableRule finds nodes that need the daemon and lack it. pods returns those that rely on the plugin.
func (d Daemon) UnavailableRule(id string, inputs check.Inputs, pods func(*check.Pass) []*state.Pod) *check.Rule {
	return &check.Rule{
		ID: id, Severity: check.Warning, Title: "A node with meshed pods and no Ready CNI DaemonSet pod",
		Explanation: "Without " + d.Name + ", every pod that starts on the node has no iptables redirect. Before a drain, the rule checks the nodes that would receive the pods.",
		Silent:      "The rule does not report nodes that are less than 2 minutes old, a DaemonSet pod that is being replaced, or nodes with no pod that needs the CNI plugin.",
		Advice:      "First get the CNI DaemonSet pod running on that node. Until then, cordon the node.",

		TwoLooks: true, Origins: []check.Origin{check.FromCluster, check.FromDrain},
		Inputs: inputs.With(forecast.PreflightInputs()).With(check.Inputs{OnDemand: []*state.Kind{state.Events.Kind}}),
		Check: func(p *check.Pass) {
			needy := map[string][]*state.Pod{}
			for _, pod := range pods(p) {
				if Judged(p.View, pod) && !pod.Finished() {
					needy[pod.Spec.NodeName] = append(needy[pod.Spec.NodeName], pod)
				}
			}
			if len(needy) == 0 || !state.Pods.Whole(p.View) {
				return
			}
			moving := replacementsOf(p, needy)
			for _, node := range state.Nodes.All(p.View) {
				if d.Started(d.On(p.View, node.Name)) != 0 || slices.Contains(p.Draining(), node.Name) {
					continue
				}
				switch arriving := mayLandOn(node, moving); {
				case d.mayBeDisguised(p.View, node.Name):
					p.Unchecked("the nodes were not checked for a working %s pod, because no such pod is recognised", d.Name)
				case len(arriving) > 0:
					p.Report(d.unavailable(p.View, node, arriving, check.FromDrain))
				case len(needy[node.Name]) > 0 && p.Now().Sub(node.Created) > startup && !d.changing(p.View, node.Name):
					p.Report(d.unavailable(p.View, node, needy[node.Name], check.FromCluster))
				}
			}
		},
	}
}

// replacementsOf returns the replacements that a drain brings about for some pods, which are given by node.
func replacementsOf(p *check.Pass, pods map[string][]*state.Pod) []forecast.Replacement {
	drained := map[string]bool{}
	for _, node := range p.Draining() {
		for _, pod := range pods[node] {
			drained[pod.UID.String()] = true
		}
	}
	if len(drained) == 0 {
		return nil
	}
	var replacements []forecast.Replacement
	for _, r := range forecast.OfPreflight(p, check.FromDrain).Replacements {
		if drained[r.Of.UID.String()] {
			replacements = append(replacements, r)
		}
	}
	return replacements
}

// mayLandOn returns the pods whose replacements may run on a node, if that is one which should have the daemon.
func mayLandOn(node *state.Node, replacements []forecast.Replacement) []*state.Pod {
	if node.Windows() || node.Virtual() {
		return nil
	}
	var pods []*state.Pod
	for _, r := range replacements {
		if r.MayRunOn(node.Name) {
			pods = append(pods, r.Of)
		}
	}
	return pods
}

// changing reports a daemon pod that is just coming or going, as in a rollout.
func (d Daemon) changing(v *state.View, node string) bool {
	return slices.ContainsFunc(v.PodsOn(node), func(pod *state.Pod) bool { return d.Is(pod) && v.Now().Sub(max(pod.Created, pod.Deleted())) < startup })
}

func (d Daemon) unavailable(v *state.View, node *state.Node, needy []*state.Pod, origin check.Origin) check.Finding {
	f := check.Finding{
		Subject: node.Name, Origin: origin, Objects: []state.Ref{state.Nodes.Ref(node)}, Nodes: []string{node.Name}, Fingerprint: node.UID.String(),
		Summary:  d.Name + " is not Ready on the node, so pods that start there get no iptables redirect.",
		Fold:     check.Fold{Subject: d.Name, Summary: "nodes have no Ready CNI DaemonSet pod, so pods that start there get no iptables redirect."},
		Evidence: []string{fmt.Sprintf("The node has no Ready pod labelled %s=%s. The CNI plugin is needed by %s.", d.Label, d.Name, text.Count(len(needy), "pod"))},
	}
	d.Explain(v, &f, node.Name)
	if origin == check.FromDrain {
		f.Summary = d.Name + " is not Ready on the node, and the drained pods could be scheduled to that node."
	}
	for _, pod := range needy {
		f.Objects = append(f.Objects, state.Pods.Ref(pod))
	}
	return f
}
