package cni

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/evidence"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cniconf"
)

// redirects says, by sandbox id, whether its network namespace has a redirect rule.
var redirects = evidence.Define("redirects", func(ctx context.Context, host evidence.Host) (map[string]bool, error) { return host.Redirects(ctx) })

// NodeEvidence has `collect` gather what this package reads.
func NodeEvidence(schema *state.Schema) {
	redirects.Provide()(schema)
	cniconf.InEffect.Provide()(schema)
}

// Redirect is what node evidence shows of one pod's redirect.
type Redirect struct {
	Answer  check.Answer
	node    *evidence.Node
	sandbox evidence.Sandbox
}

// RedirectOf is Untold unless the evidence is of the sandbox in which the pod runs now.
func RedirectOf(v *state.View, pod *state.Pod) Redirect {
	untold := Redirect{Answer: check.Untold}
	node := evidence.Of(v, pod.Spec.NodeName)
	if node == nil || !pod.Running() || startedAfter(pod, node.Time) {
		return untold
	}
	sandbox, ready := node.Sandbox(v, pod.RuntimeUID().String())
	found, _ := redirects.Of(v, node)
	switch redirected, known := found[sandbox.ID]; {
	case !ready || !known:
		return untold
	case redirected:
		return Redirect{Answer: check.Redirected, node: node, sandbox: sandbox}
	}
	return Redirect{Answer: check.Missing, node: node, sandbox: sandbox}
}

// startedAfter reports that every running container is newer than a time, as all are in a new sandbox.
func startedAfter(pod *state.Pod, at state.Time) bool {
	for status := range pod.Statuses() {
		if running := status.State.Running; running != nil && running.StartedAt < at {
			return false
		}
	}
	return true
}

// SandboxAge is how old the sandbox was when it was read.
func (r Redirect) SandboxAge() time.Duration { return r.node.Time.Sub(r.sandbox.Created) }

// Prove adds a missing redirect to a finding. Call it once the finding has its repair.
func (r Redirect) Prove(p *check.Pass, f *check.Finding) {
	f.Evidence = append(f.Evidence, fmt.Sprintf("At %s, the pod's sandbox %.12s had no redirect rule in iptables-legacy, iptables-nft or nftables.", r.node.Time, r.sandbox.ID))
	r.node.Supports(p, f)
}

// BypassFinding is that of a running pod without its redirect.
func BypassFinding(pod *state.Pod) check.Finding {
	return PodFinding(pod, "The pod looks healthy, but its traffic bypasses the mesh.", "pods on the node look healthy, but their traffic bypasses the mesh.")
}

// Unchained says how node evidence shows that the daemon's plugin is not in the CNI configuration in effect, or returns "".
func (d Daemon) Unchained(v *state.View, node *evidence.Node) string {
	if node == nil {
		return ""
	}
	started := d.Started(d.On(v, node.Name))
	if started == 0 || node.Time.Sub(started) < settled {
		return ""
	}
	chain, _ := cniconf.InEffect.Of(v, node)
	ours := func(plugin string) bool { return strings.HasPrefix(plugin, strings.TrimSuffix(d.Name, "-node")) }
	// Multus may call the plugin from a NetworkAttachmentDefinition.
	if chain.File == "" || slices.ContainsFunc(chain.Types, ours) || slices.ContainsFunc(chain.Types, cniconf.IsMultus) {
		return ""
	}
	return fmt.Sprintf("At %s, the CNI configuration in effect was %s, which calls only %s.", node.Time, chain.File, strings.Join(chain.Types, ", "))
}

// Chained says why node evidence rules out that a new pod would get the plugin, or returns nil.
func (d Daemon) Chained(v *state.View, node string) error {
	if quiet := v.Quietly(); d.Unchained(quiet, evidence.Of(quiet, node)) != "" {
		return fmt.Errorf("the CNI DaemonSet is the cause: %s is not in the CNI configuration of %s, so its pod must be restarted first", d.Name, node)
	}
	return nil
}

// ReportUnchained reports the daemon on each node whose CNI configuration lacks its plugin.
func (d Daemon) ReportUnchained(p *check.Pass, series string) {
	for _, node := range evidence.All(p.View) {
		proof := d.Unchained(p.View, node)
		if proof == "" {
			continue
		}
		daemon := d.On(p.View, node.Name)
		f := check.Finding{
			Subject: node.Name, Objects: []state.Ref{state.Pods.Ref(daemon)}, Nodes: []string{node.Name}, Fingerprint: daemon.UID.String(),
			Summary: d.Name + " is Ready on the node, but its plugin is not in the node's CNI configuration.", Evidence: []string{proof},
			Plan: func(*check.Pass) *check.Repair {
				repair := d.Restart(series, daemon)
				repair.NeedsApproval, repair.ApprovalReason = true, "another CNI plugin may rewrite the configuration again"
				return repair
			},
		}
		node.Supports(p, &f)
		p.Report(f)
	}
}
