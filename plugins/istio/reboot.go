package istio

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

const (
	// ownConfigKey gives the plugin a file of its own, which a reboot leaves in place.
	ownConfigKey = "ISTIO_OWNED_CNI_CONFIG"
	// reconcileKey has the daemon write the rules of enrolled pods again when it starts.
	reconcileKey = "AMBIENT_RECONCILE_POD_RULES_ON_STARTUP"
	// boot is how long a node takes to bring its pods back.
	boot = 10 * time.Minute
)

var ambientSuspect = &check.Rule{
	ID: "istio.ambient-suspect", Severity: check.Warning, Title: "An ambient pod that started before istio-cni after a reboot",
	Explanation: "While istio-cni is in a node's CNI configuration, no ambient pod can start before the istio-cni pod. A pod that did start earlier was not configured by the plugin, and keeps the annotation from its earlier sandbox. " +
		"The severity is info if istio-cni writes the iptables rules again when it starts, which usually works.",
	Silent: "The rule does not report pods that are only older than an upgraded or restarted istio-cni pod, a container that crashed in the meantime, installations with istioOwnedCNIConfig, or pods for which node evidence shows a redirect.",
	Advice: "Test the pod with `kubectl safety probe POD`, or re-create it.",

	NotInGate: true, Inputs: inputs,
	Check: func(p *check.Pass) {
		config := installationIn(p.View).config
		if !config.ambient() {
			p.NotApplicable("ambient mode is off")
		}
		if config.Get(ownConfigKey) == "true" {
			return
		}
		for _, pod := range selected(p.View) {
			if pod.Annotations.Get(redirectionKey) != "enabled" || !hasRestarted(pod) || !cni.Judged(p.View, pod) {
				continue
			}
			installer := daemon.On(p.View, pod.Spec.NodeName)
			if !cameBackFirst(p.View, pod, installer) || cni.RedirectOf(p.View, pod).Answer != check.Untold {
				continue
			}
			f := suspectFinding(p, pod, installer)
			if config.Get(reconcileKey) == "true" {
				f.Severity = check.Info
			}
			p.Report(f)
		}
	},
}

// hasRestarted reports that every container has, as in a new sandbox.
func hasRestarted(pod *state.Pod) bool {
	return pod.Running() && !slices.ContainsFunc(pod.Status.Containers(), func(status state.ContainerStatus) bool { return status.Last.Terminated == nil })
}

// cameBackFirst reports that one reboot restarted both pods, and the installer last. Both times are of the node's clock.
func cameBackFirst(v *state.View, pod, installer *state.Pod) bool {
	const rounding = 2 * time.Second
	lead := daemon.Started(installer).Sub(pod.Started())
	if daemon.Started(installer) == 0 || lead < rounding || lead > boot {
		return false
	}
	status := installer.ContainerStatus(daemon.Container)
	if status == nil || status.Last.Terminated == nil {
		return false
	}
	previous := status.Last.Terminated
	if lostWithItsNode(previous) {
		return previous.StartedAt < pod.Started() && slices.ContainsFunc(pod.Status.Containers(), func(s state.ContainerStatus) bool { return lostWithItsNode(s.Last.Terminated) })
	}
	// After an orderly shutdown, only the node's own return tells a reboot from two crashes.
	node := state.Nodes.Find(v, "", pod.Spec.NodeName)
	if node == nil {
		return false
	}
	back := node.ReadyCondition().Since
	return previous.FinishedAt <= back && pod.Started().Sub(back).Abs() < boot
}

// lostWithItsNode is how runtimes report a container that they did not see end.
func lostWithItsNode(ended *state.Termination) bool {
	return ended.Reason == "Unknown" || ended.Reason == "ContainerStatusUnknown"
}

func suspectFinding(p *check.Pass, pod, installer *state.Pod) check.Finding {
	f := cni.PodFinding(pod, "The pod started before istio-cni after a node reboot, so its traffic likely bypasses the mesh.",
		"pods on the node started before istio-cni after a reboot, so their traffic likely bypasses the mesh.")
	f.Confidence = check.Suspected
	f.Evidence = []string{fmt.Sprintf("Pod %s restarted at %s, but pod %s did not start until %s.", pod.Key(), pod.Started(), installer.Key(), daemon.Started(installer))}
	f.Advice = []check.Advice{
		check.Say("Re-create the pod. Restarting a container is not enough. This command first tests the pod's redirect, and then offers to replace the pod:"),
		p.Safety("probe", pod.Name, "--namespace", pod.Namespace),
		check.Say("To prevent this, set istioOwnedCNIConfig=true in the istio-cni chart, or drain nodes before they reboot."),
	}
	return f
}
