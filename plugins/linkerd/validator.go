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
	Explanation: "The pod's sandbox was made before Linkerd's CNI plugin was installed on its node. Its validator exits 95 for ever, " +
		"because restarting a container keeps the sandbox. A validator that can never pass with its settings is reported as that.",
	Silent: "A validator that has since passed, a first run in progress, other exit codes, and a signal or a bind error in its log.",
	Advice: "Run `kubectl safety repair`, which re-creates the pod once its node's daemon works.",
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
		return "its log shows another failure", true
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
		return fmt.Sprintf("the port that it dials, %d, is among the skipped outbound ports", target.Port())
	case proxyIsUnprivileged(v, pod):
		return "it runs under the proxy's uid or gid, which is never redirected"
	case listen.IsValid() && config.OutboundPort != 0 && int(listen.Port()) != config.OutboundPort:
		return fmt.Sprintf("it listens on port %d, and the plugin redirects to %d", listen.Port(), config.OutboundPort)
	case target.Addr().Is6() && config.OutboundPort != 0 && !config.IPv6:
		return "it dials an IPv6 address, and the plugin writes no IPv6 rules"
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
