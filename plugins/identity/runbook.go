package identity

import (
	"slices"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/platform"
)

// saveEvidence begins every runbook, because the later steps erase what shows the fault. A dump has saved it already.
func saveEvidence(p *check.Pass) []check.Advice {
	if len(p.Dump) > 0 {
		return nil
	}
	return []check.Advice{check.Say("Save the evidence:"), p.Safety("snapshot", "incident.json.gz")}
}

// ghostRunbook is in the only order that works. A running kubelet restarts what
// is killed, and one that is restarted against a stale server kills healthy pods.
func ghostRunbook(p *check.Pass, ghosts []node.Ghost) []check.Advice {
	steps := append(saveEvidence(p),
		check.Say("Do not delete the pod by name or scale its owner down: that stops only the healthy copy. Do not delete the Node: that only hides the ghost pod."))
	var nodes []string
	causes := map[string]ghostCause{}
	for _, g := range ghosts {
		causes[g.Node] = max(causes[g.Node], causeOf(p.View, g))
		if !slices.Contains(nodes, g.Node) {
			nodes = append(nodes, g.Node)
			steps = append(steps, check.Say("Cordon "+g.Node+". Its running pods are not affected:"), p.Kubectl("cordon", g.Node))
		}
	}
	for _, name := range nodes {
		steps = append(steps, stopGhosts(p, name, ghosts)...)
	}
	for _, name := range nodes {
		steps = append(steps, causes[name].advice(p, name)...)
	}
	for _, name := range nodes {
		steps = append(steps, startAfresh(p, name, platform.StartKubelet)...)
	}
	return append(steps, finish(p, nodes)...)
}

// stopGhosts is about those of the ghosts that are on one node.
func stopGhosts(p *check.Pass, name string, ghosts []node.Ghost) []check.Advice {
	on := platform.Of(p.View, name)
	steps := on.Introduction()
	if on.EndMachine != nil {
		return append(steps, check.Say("A single pod cannot be stopped on "+name+", so the ghost pod stops only when the machine stops, together with the other pods on the node. "+
			"If the ghost pod must stop immediately, for example because it writes to a shared disk, reboot or replace the machine now, as shown below. "+
			"Otherwise fix the cause first, or the ghost pod may come back."))
	}
	stopPod := on.StopPod
	if stopPod == nil {
		stopPod = stopWithCrictl
	}
	steps = append(steps,
		check.Say("On "+name+" itself, stop the kubelet, or it will restart the ghost pod. Other pods keep running. Then stop the ghost pod:"),
		on.Do(platform.StopKubelet))
	for _, g := range ghosts {
		if g.Node == name {
			steps = append(steps, stopPod(g.UID.String())...)
		}
	}
	return steps
}

// stopWithCrictl ends the containers first, because one may have no sandbox.
func stopWithCrictl(uid string) []check.Advice {
	list := func(what string) check.CommandLine {
		return check.Shell("crictl", what, "--quiet", "--label", "io.kubernetes.pod.uid="+uid)
	}
	return []check.Advice{
		{Command: "for id in $(" + list("ps") + `); do crictl stop "$id"; done`},
		{Command: "for id in $(" + list("pods") + `); do crictl stopp "$id" && crictl rmp "$id"; done`},
	}
}

// startAfresh starts or restarts a node's kubelet. Where that cannot be done, it reboots or replaces the machine.
func startAfresh(p *check.Pass, name string, task platform.Task) []check.Advice {
	on := platform.Of(p.View, name)
	command := on.Do(task)
	if on.EndMachine != nil && (task == platform.StartKubelet || command.Command == "") {
		return on.EndMachine(p.Settings)
	}
	verb := "start"
	if task == platform.RestartKubelet {
		verb = "restart"
	}
	return []check.Advice{check.Say("Only then, " + verb + " the kubelet of " + name + ":"), command}
}

// restartRunbook is for a kubelet whose view is stale, where no ghost has to be stopped first.
func restartRunbook(p *check.Pass, name string) []check.Advice {
	return slices.Concat(
		saveEvidence(p),
		[]check.Advice{check.Say("Cordon " + name + ", because new pods would never start on that node:"), p.Kubectl("cordon", name)},
		findStaleServer(p, name),
		platform.Of(p.View, name).Introduction(),
		startAfresh(p, name, platform.RestartKubelet),
		finish(p, []string{name}),
	)
}

func findStaleServer(p *check.Pass, name string) []check.Advice {
	if service := platform.ServiceOf(p.View, name, "").Name; service != "" {
		return []check.Advice{
			check.Say(service + " runs the API servers, so you cannot restart one. Open a support case about a stale API server cache, and attach the snapshot. " +
				"Until the case is resolved, replace the node instead of restarting its kubelet, because a restart could kill healthy pods."),
		}
	}
	return []check.Advice{
		check.Say("Find the stale API server, take it out of the load balancer and restart it. " +
			"Do not start any kubelet until then: a kubelet that connects to that server would kill healthy pods. " +
			"If the kubernetes Service no longer lists a server, pass its HOST:PORT instead of auto:"),
		probeAPIServers(p),
	}
}

func probeAPIServers(p *check.Pass) check.Advice {
	return p.Safety("scan", "--rules", staleAPIServer.ID, "--probe-apiserver", "auto")
}

func finish(p *check.Pass, nodes []string) []check.Advice {
	steps := []check.Advice{check.Say("Check that the problem is fixed, and then allow pods to be scheduled again:"), p.Live().Safety("scan", "--kubelets", "require")}
	for _, name := range nodes {
		if !platform.Of(p.View, name).NoLogin {
			steps = append(steps, p.Kubectl("uncordon", name))
		}
	}
	return steps
}
