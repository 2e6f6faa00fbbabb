package linkerd

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var validatorFailed = &check.Rule{
	ID: "linkerd.validator-failed", Severity: check.Warning, Title: "A pod whose network validator finds no redirect",
	Explanation: "The pod's sandbox was created before Linkerd's CNI plugin was installed on its node, so the pod has no iptables redirect. Its network validator keeps exiting with code 95, " +
		"because a restarted container keeps the same sandbox. If the validator can never succeed with its settings, the finding says so.",
	Silent: "The rule does not report a validator that has since passed, is running for the first time, has another exit code, or has logged a signal or a bind error.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once the CNI DaemonSet pod on its node works.",
	Repair: cni.RecreateRepair,

	Inputs: inputs, Writes: steps.EvictRights(),
	Check: func(p *check.Pass) { mesh.ReportFailures(p, cniPods(p)) },
}

// notTheRace matches the other failures that share exit code 95.
const notTheRace = `Killed by SIG(TERM|INT)|Failed to bind|Address (already )?in use|AddrInUse`

func excuse(v *state.View, pod *state.Pod) (why string, transient bool) {
	if why := misconfigured(v, pod); why != "" {
		return why, false
	}
	previous := pod.ContainerStatus(validator).State.Terminated == nil
	log, _ := v.Lines(state.PodLog, pod, state.Page{Container: validator, Previous: previous, Match: notTheRace})
	if len(log.Lines) > 0 {
		return "the validator's log shows another failure", true
	}
	return "", false
}

// misconfigured says why the validator fails even where the redirect is there, or returns "".
func misconfigured(v *state.View, pod *state.Pod) string {
	container := pod.Spec.Container(validator)
	if container == nil {
		return ""
	}
	config := clusterDefaults(v)
	target, listen := addressFlag(container.Args.All(), "--connect-addr"), addressFlag(container.Args.All(), "--listen-addr")
	switch {
	case target.IsValid() && skipsOutbound(v, pod, int(target.Port())):
		return fmt.Sprintf("the port that the validator connects to, %d, is among the skipped outbound ports", target.Port())
	case proxyIsUnprivileged(v, pod):
		return "the validator runs with the proxy's UID or GID, so its traffic is never redirected"
	case listen.IsValid() && config.OutboundPort != 0 && int(listen.Port()) != config.OutboundPort:
		return fmt.Sprintf("the validator listens on port %d, but the CNI plugin redirects to %d", listen.Port(), config.OutboundPort)
	case target.Addr().Is6() && config.OutboundPort != 0 && !config.IPv6:
		return "the validator connects to an IPv6 address, but the CNI plugin writes no IPv6 rules"
	}
	return ""
}

func addressFlag(args []string, flag string) netip.AddrPort {
	words := strings.FieldsFunc(strings.Join(args, " "), func(r rune) bool { return r == ' ' || r == '=' })
	if i := slices.Index(words, flag); i >= 0 && i+1 < len(words) {
		address, _ := netip.ParseAddrPort(words[i+1])
		return address
	}
	return netip.AddrPort{}
}
