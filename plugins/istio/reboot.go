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
	ID: "istio.ambient-suspect", Severity: check.Warning, Title: "An ambient pod that came back from a reboot before istio-cni",
	Explanation: "While istio-cni is in a node's CNI configuration, no ambient pod can start before its daemon. One that did has missed the plugin, and keeps the annotation of its earlier sandbox. " +
		"It is info where the daemon writes the rules again when it starts, which mostly works.",
	Silent: "Pods that are only older than an upgraded or restarted daemon, a container that crashed meanwhile, istioOwnedCNIConfig, and pods whose redirect node evidence shows.",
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
	f := cni.PodFinding(pod, "The pod came back from a reboot before istio-cni did, so its traffic likely bypasses the mesh.",
		"pods there came back from a reboot before istio-cni did, so their traffic likely bypasses the mesh.")
	f.Confidence = check.Suspected
	f.Evidence = []string{fmt.Sprintf("Pod %s restarted at %s, and pod %s only at %s.", pod.Key(), pod.Started(), installer.Key(), daemon.Started(installer))}
	f.Advice = []check.Advice{
		check.Say("Re-create the pod; restarting a container is not enough. This tests its redirect first, and offers to replace it:"),
		p.Safety("probe", pod.Name, "--namespace", pod.Namespace),
		check.Say("To prevent this, set istioOwnedCNIConfig=true in the istio-cni chart, or drain nodes before they reboot."),
	}
	return f
}
