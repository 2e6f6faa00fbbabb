package linkerd

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var redirectMissing = &check.Rule{
	ID: "linkerd.redirect-missing", Severity: check.Critical, Title: "A Ready pod whose traffic bypasses its proxy",
	Explanation: "The pod started before Linkerd's CNI plugin was installed on its node, and has no network validator to stop it. The pod looks healthy, but it has no mutual TLS and no policy applies to it. " +
		"Any of three things proves this. Node evidence shows no iptables redirect. Or the kubelet's probes never reach the proxy. Or the pod is older than the plugin, and a connection to a closed port is refused instead of intercepted.",
	Silent: "The rule does not report pods with linkerd-init, pods with a validator that node evidence does not contradict, idle pods, skipped ports and subnets, metrics that cannot be read, or a proxy that has just restarted.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once the CNI DaemonSet pod on its node works.",
	Repair: cni.RecreateRepair,

	TwoLooks: true, Supersedes: []string{redirectSuspect.ID, unguarded.ID}, Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) {
		for _, pod := range cniPods(p) {
			// A validator that passed may be an earlier sandbox's: a kubelet can skip init containers after a reboot.
			started := unvalidated(pod) || mesh.Passed(pod)
			if redirect := cni.RedirectOf(p.View, pod); redirect.Answer == check.Missing && started && cni.Judged(p.View, pod) {
				f := missingFinding(p, pod)
				redirect.Prove(p, &f)
				p.Report(f)
			}
		}
		for _, m := range measurements(p.View) {
			if m.missing() {
				p.Report(missingFinding(p, m.pod, m.evidence()...))
			}
		}
	},
}

func (m *measurement) evidence() []string {
	var evidence []string
	if m.unwitnessed {
		evidence = append(evidence, fmt.Sprintf("The kubelet's probes of port %d succeed, but the proxy has accepted no connection for that port.", m.witness))
	}
	if m.refused {
		evidence = append(evidence, fmt.Sprintf("The proxy answers, but a connection to port %d is refused. With a redirect, the proxy would accept that connection.", closedPort))
	}
	if m.timing != "" {
		evidence = append(evidence, m.timing)
	}
	return evidence
}

func missingFinding(p *check.Pass, pod *state.Pod, evidence ...string) check.Finding {
	f := cni.BypassFinding(pod)
	f.Evidence = evidence
	mesh.Offer(p, &f, pod)
	return f
}

var redirectSuspect = &check.Rule{
	ID: "linkerd.redirect-suspect", Severity: check.Warning, Title: "A Ready pod that may have started before the CNI plugin",
	Explanation: "The pod has no network validator, and there is one sign, but no proof, that its iptables redirect is missing. Either the pod started before the first linkerd-cni pod on its node or while linkerd-cni was down, " +
		"or a connection to a closed port is refused, which a network policy could also cause.",
	Silent: "The rule does not report pods that are only older than an upgraded linkerd-cni pod, or pods whose proxy has seen redirected traffic.",
	Advice: "Test the pod with `kubectl safety probe POD`.",

	TwoLooks: true, Supersedes: []string{unguarded.ID}, Inputs: inputs,
	Check: func(p *check.Pass) {
		cniPods(p)
		for _, m := range measurements(p.View) {
			if m.suspect() {
				f := cni.PodFinding(m.pod, "The pod's traffic may bypass the mesh.", "pods on the node may bypass the mesh.")
				f.Confidence, f.Evidence = check.Suspected, m.evidence()
				f.Advice = []check.Advice{check.Say("Test the pod. This command adds an ephemeral container that cannot be removed:"), p.Safety("probe", m.pod.Name, "--namespace", m.pod.Namespace)}
				p.Report(f)
			}
		}
	},
}

var unguarded = &check.Rule{
	ID: "linkerd.unguarded", Severity: check.Info, Title: "A pod that relies on the CNI plugin and has no validator",
	Explanation: "If the pod ever starts before Linkerd's CNI plugin is installed on its node, the pod will be Ready but outside the mesh.",
	Silent:      "The rule does not report pods with a network validator, or pods with linkerd-init.",
	Advice:      "Upgrade Linkerd to 2.13 or later, and re-create the pod.",

	Inputs: inputs,
	Check: func(p *check.Pass) {
		for _, pod := range cniPods(p) {
			if unvalidated(pod) && !pod.Finished() && cni.Judged(p.View, pod) {
				f := cni.PodFinding(pod, "Nothing would stop the pod from starting without its iptables redirect.", "")
				f.Evidence = []string{"The pod has " + proxy + ", but neither linkerd-init nor " + validator + "."}
				p.Report(f)
			}
		}
	},
}

// redirected judges a replacement that has no validator.
func redirected(v *state.View, pod *state.Pod) error {
	if !pod.Ready() || !proxyReady(pod) {
		return cni.ErrNotStarted
	}
	m := &measurement{pod: pod, witness: witness(v, pod)}
	switch m.measure(v); {
	case m.redirected, pod.Spec.Container("linkerd-init") != nil:
		return nil
	case m.unwitnessed, m.refused:
		return check.Fatal("has no redirect either, so %s is not working on that node", daemon.Name)
	}
	return errors.New("has not shown any redirected traffic")
}

func probe(p *check.Pass, pod *state.Pod, target netip.AddrPort) *check.Probe {
	if pod.Spec.Container(proxy) == nil {
		return nil
	}
	test := &check.Probe{
		Rule: redirectMissing, Obstacle: cni.DialObstacle(pod, proxy, target), Command: cni.Dial(target, outboundPort(p.View), 0),
		Judge: func(p *check.Pass, exitCode int32) (check.Answer, string) {
			if seen, _, _ := scrape(p.Quietly(), pod, false); seen.outbound[target] {
				return check.Redirected, "the proxy counted the connection to " + target.String()
			}
			return cni.JudgeDial(p, exitCode, pod, proxy)
		},
		Finding: func(p *check.Pass) check.Finding {
			return missingFinding(p, pod, "A connection from the pod did not reach its proxy.")
		},
	}
	switch config := clusterDefaults(p.View); {
	case skipsOutbound(p.View, pod, int(target.Port())):
		test.Obstacle = fmt.Sprintf("port %d is among the pod's skipped outbound ports; choose another --target", target.Port())
	case proxyIsUnprivileged(p.View, pod):
		test.Obstacle = "the pod's proxy runs with the same UID or GID as the probe, so the probe's traffic is never redirected"
	case target.Addr().Is6() && !config.IPv6:
		test.Obstacle = "the CNI plugin writes no IPv6 rules; choose an IPv4 --target"
	}
	return test
}
