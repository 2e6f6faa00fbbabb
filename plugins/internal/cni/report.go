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
const RecreateRepair = "Replaces the pod once its node's daemon works: control plane first, one at a time, each replacement verified. " +
	"It stops at the first replacement that fails. Bare pods get advice."

// IneffectiveRule finds daemons that are Ready and configure nothing. pods returns those that rely on the plugin.
func (m *Mesh) IneffectiveRule(id string, inputs check.Inputs, pods func(*check.Pass) []*state.Pod) *check.Rule {
	return &check.Rule{
		ID: id, Severity: check.Critical, Title: "A CNI daemon that is Ready, and configures no new pod",
		Explanation: "A pod made over a minute after " + m.Daemon.Name + " started fails validation, and none has passed on that node since. " +
			"Its entry is missing from the node's CNI configuration, so evicting pods would only loop. Node evidence shows that directly.",
		Silent: "Pods that are older than the daemon and still retrying, and validators that can never pass with their settings.",
		Advice: "Restart that node's daemon pod. If that does not help, look at the node's CNI configuration: another CNI may be rewriting it.",
		Repair: "Evicts the daemon pod before any other, and waits until the next has run for a minute. Not if sandboxes there fail with Unauthorized.",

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
		Summary: m.Daemon.Name + " is Ready there, and new pods still get no redirect.",
		Evidence: []string{fmt.Sprintf("The daemon started at %s. Pod %s, created at %s, fails validation, and none has passed since.",
			m.Daemon.Started(daemon), unserved[0].Key(), unserved[0].Created)},
		Plan: func(p *check.Pass) *check.Repair {
			if slices.ContainsFunc(sandbox.Failures(p.View), func(failure sandbox.Failure) bool {
				return failure.Pod.Spec.NodeName == node && strings.Contains(failure.Event.Message, "Unauthorized")
			}) {
				return check.Blocked("sandboxes on "+node+" fail with Unauthorized, which would stop the daemon's replacement too", "renew the plugin's token on the node first")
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
		ID: id, Severity: check.Warning, Title: "A node with meshed pods and no Ready CNI daemon",
		Explanation: "Without " + d.Name + ", every pod that starts on the node comes up without its redirect. Before a drain, the nodes that would take the pods are judged.",
		Silent:      "Nodes under 2 minutes old, a daemon pod that is being replaced, and nodes with no pod that needs the plugin.",
		Advice:      "Get the daemon running on that node before anything else. Until then, cordon it.",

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
					p.Unchecked("no %s pod is recognised, so whether each node has a working one was not checked", d.Name)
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
		Summary:  d.Name + " is not Ready there, so pods that start there get no redirect.",
		Fold:     check.Fold{Subject: d.Name, Summary: "nodes lack a Ready daemon, so pods that start there get no redirect."},
		Evidence: []string{fmt.Sprintf("It has no Ready pod labelled %s=%s. Relying on the plugin: %s.", d.Label, d.Name, text.Count(len(needy), "pod"))},
	}
	d.Explain(v, &f, node.Name)
	if origin == check.FromDrain {
		f.Summary = d.Name + " is not Ready there, and the drained pods could land on it."
	}
	for _, pod := range needy {
		f.Objects = append(f.Objects, state.Pods.Ref(pod))
	}
	return f
}
