package cilium

import (
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/address"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/attach"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

var exclusive = &check.Rule{
	ID: "cilium.exclusive", Severity: check.Warning, Title: "Cilium's cni-exclusive setting in a cluster with another CNI plugin",
	Explanation: "With cni-exclusive, the Cilium agent renames every other CNI configuration file on its node, and reverts changes to its own file. Multus, istio-cni and linkerd-cni are then not called. " +
		"The severity is warning if there is evidence that the other plugin fails, and info otherwise.",
	Silent: "The rule does not report clusters without such a plugin, or a Multus that still attaches networks, as it does when it uses its own configuration directory.",
	Advice: "Set the Helm value cni.exclusive=false, restart the Cilium agents, and then restart the other plugin's pods.",

	NotInGate: true, TwoLooks: true, Inputs: check.Inputs{Lists: []*state.Kind{state.Pods.Kind}, ConfigMaps: []string{configName}},
	Check: func(p *check.Pass) {
		cilium := agent.AnyPod(p.View)
		if cilium == nil {
			if state.Pods.Whole(p.View) {
				p.NotApplicable("Cilium is not running")
			}
			return
		}
		for _, g := range guests {
			if !g.Recognised(p.View) {
				continue
			}
			if c, _ := configBeside(p.View, cilium); c.ConfigMap != nil && c.Data.Get("cni-exclusive") == "true" {
				g.report(p, c)
			}
		}
	},
}

// guest is a plugin that needs its own place in the node's CNI configuration.
type guest struct {
	*cni.Agent
	// missed reports a pod that the plugin should have set up, and has not.
	missed func(*state.Pod) bool
	// podRule reports such a pod, and nodeRules the plugin's daemon. Their repairs cannot help here.
	podRule   string
	nodeRules []string
}

var guests = []guest{
	{cni.Istio, failsInit("istio-validation"), "istio.validation-failed", []string{"istio.daemon-unavailable", "istio.daemon-ineffective"}},
	{cni.Linkerd, failsInit("linkerd-network-validator"), "linkerd.validator-failed", []string{"linkerd.daemon-unavailable", "linkerd.daemon-ineffective"}},
	{cni.Multus, lacksNetworks, "multus.not-attached", []string{"multus.daemon-ineffective"}},
}

func failsInit(validator string) func(*state.Pod) bool {
	return func(pod *state.Pod) bool {
		status := pod.ContainerStatus(validator)
		return status != nil && !status.Ready && status.Restarts > 0
	}
}

func lacksNetworks(pod *state.Pod) bool {
	if !pod.Running() || pod.Spec.HostNetwork {
		return false
	}
	requests, _ := attach.Requests(pod.Annotations, pod.Namespace)
	return len(requests) > 0 && !address.HasCurrentInterfaces(pod)
}

// startup is how long a daemon may take to become Ready.
const startup = 2 * time.Minute

// failsOn tells a plugin that is never called from one that a pod has only come up before.
func (g guest) failsOn(v *state.View, daemon *state.Pod) bool {
	if started := daemon.Started(); daemon.Running() && !daemon.Ready() && v.Now().Sub(started) > startup {
		return true
	}
	return slices.ContainsFunc(g.NewerPods(v.PodsOn(daemon.Spec.NodeName)), g.missed)
}

func (g guest) report(p *check.Pass, c config) {
	f := check.Finding{
		Subject: g.Name, Objects: []state.Ref{state.ConfigMaps.Ref(c.ConfigMap)}, Fingerprint: c.UID.String(),
		Summary:  fmt.Sprintf("Pods are not set up by %s, because Cilium's cni-exclusive setting removes that plugin from the nodes' CNI configuration.", g.System),
		Evidence: []string{fmt.Sprintf("ConfigMap %s has cni-exclusive: true.", c.Key())},
		Advice: []check.Advice{
			check.Say("Set the Helm value cni.exclusive=false, which is cni-exclusive in ConfigMap " + c.Key() + ". Restart the Cilium agents, and then the " + g.Name + " pods."),
			check.Say("Only then re-create the pods that started without the plugin. Until then, a new pod would have the same problem."),
		},
	}
	for _, daemon := range state.Pods.Where(p.View, g.Is) {
		if node := daemon.Spec.NodeName; agent.On(p.View, node) != nil && g.failsOn(p.View, daemon) {
			g.addNode(p.View, &f, node)
		}
	}
	switch {
	case len(f.Nodes) > 0:
		f.Evidence = append(f.Evidence, fmt.Sprintf("On %s, %s is not Ready, or new pods have started without it.", text.Count(len(f.Nodes), "node"), g.Name))
	case g.Agent == cni.Multus && state.Pods.Any(p.View, address.HasInterfaces):
		return
	default:
		f.Severity, f.Confidence = check.Info, check.Suspected
		f.Summary = fmt.Sprintf("Cilium's cni-exclusive setting can remove %s from the nodes' CNI configuration. No affected pod has been found yet.", g.System)
	}
	p.Report(f)
}

func (g guest) addNode(v *state.View, f *check.Finding, node string) {
	f.Nodes = append(f.Nodes, node)
	for _, rule := range g.nodeRules {
		f.Explains(rule, node)
	}
	for _, pod := range v.PodsOn(node) {
		if g.missed(pod) || g.Is(pod) {
			f.Objects = append(f.Objects, state.Pods.Ref(pod))
			f.Explains(g.podRule, pod.Key())
			f.Explains(stuck.InspectRule, pod.Key())
		}
	}
}
