package pod

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/ruleid"
)

var nodeNotReady = &check.Rule{
	ID: ruleid.NodeNotReady, Severity: check.Warning, Title: "A node that has blocked pods for 5 minutes",
	Explanation: "The kubelet reports that the node is not Ready, for example because there is no CNI plugin or the container runtime hangs. A node that keeps changing between Ready and NotReady is reported too. " +
		"A node that is unreachable, cordoned or under pressure is reported only if a pod is waiting for that node.",
	Silent: "A node is not reported in the first 5 minutes, or if it joined in the last 10 minutes and other nodes are Ready. Virtual nodes and fenced nodes (with the out-of-service taint) are not reported.",
	Advice: adviceByCause,

	NotInGate: true, TwoLooks: true, Inputs: stuck.Inputs().With(check.Inputs{Lists: []*state.Kind{state.Nodes.Kind}}),
	Check: func(p *check.Pass) {
		for record := range state.Nodes.Each(p.View) {
			w := stuck.OfNode(record)
			if w == nil || record.Fenced() || record.Virtual() {
				continue
			}
			flaps := flapsOf(p.View, record)
			if flaps == nil && !w.Lasted(p.View) {
				continue
			}
			waiting := waitingFor(p.View, record)
			if !saysItIsBroken(p.View, record) && !slices.ContainsFunc(waiting, isMissed) {
				continue
			}
			f := stuck.Diagnose(p.View, w).Finding(p.Settings)
			if flaps != nil {
				f.Evidence = append(f.Evidence, fmt.Sprintf("The node has become NotReady %d times since %s.", flaps.Count, flaps.First()))
			}
			addWhatIsKnown(p, &f, record)
			nameWaitingPods(&f, waiting)
			p.Report(f)
		}
	},
}

// addWhatIsKnown adds what clouds and operators say of the machine.
func addWhatIsKnown(p *check.Pass, f *check.Finding, record *state.Node) {
	f.Evidence = append(f.Evidence, node.Known(p.View, record.Name)...)
	if fencer := node.FencerOf(p.View, record); fencer != nil {
		f.Advice = fencer.Advice(p.Settings, record.Name)
	}
}

// flapsOf returns the event of a node that keeps turning NotReady, or nil. A runtime that hangs does that every few minutes, which resets the condition's time.
func flapsOf(v *state.View, record *state.Node) *state.Event {
	const several = 3
	if record.ReadyCondition().Status != string(corev1.ConditionFalse) {
		return nil
	}
	for _, event := range node.Events(v, record.Name) {
		if event.Reason != "NodeNotReady" || event.Count < several {
			continue
		}
		// One event counts for as long as it is repeated within the hour, so the gaps must be short too.
		span := event.Last().Sub(event.First())
		if span >= stuck.After && span/time.Duration(event.Count) <= 2*stuck.After && v.Now().Sub(event.Last()) < stuck.After {
			return event
		}
	}
	return nil
}

// saysItIsBroken reports that a running kubelet says NotReady, on a node that should be in service.
func saysItIsBroken(v *state.View, record *state.Node) bool {
	if record.ReadyCondition().Status != string(corev1.ConditionFalse) || record.Spec.Unschedulable {
		return false
	}
	return !stuck.Joining(v, record) || !state.Nodes.Any(v, (*state.Node).Ready)
}

// isMissed leaves out the pods that exist only to serve the node itself.
func isMissed(pod *state.Pod) bool { return !pod.ControlledBy("DaemonSet") && !pod.Mirror() }

// waitingFor returns the pods that cannot start or stop on a node, and a few that its condition keeps from being scheduled.
func waitingFor(v *state.View, record *state.Node) []*state.Pod {
	const few = 10 // Every node of a large cluster may keep the same thousands off.
	var keptOff []*state.Pod
	// A node that is unreachable may have been switched off to save money.
	if !stuck.Joining(v, record) && !record.Spec.Unschedulable && !record.Tainted(corev1.TaintNodeUnreachable) {
		for _, pod := range heldUp(v).byTaints {
			if len(keptOff) < few && isKeptOff(pod, record) {
				keptOff = append(keptOff, pod)
			}
		}
	}
	return slices.Concat(heldUp(v).on[record.Name], keptOff)
}

// heldPods are the stuck pods that nodes may be to blame for.
type heldPods struct {
	on       map[string][]*state.Pod
	byTaints []*state.Pod
}

var heldUp = state.Derive(func(v *state.View) heldPods {
	held := heldPods{on: map[string][]*state.Pod{}}
	for _, w := range stuck.Pods(v) {
		switch {
		case w.Stage == stuck.Node && (w.Pod.Terminating() || !w.Pod.Running()):
			held.on[w.Node] = append(held.on[w.Node], w.Pod)
		case w.Stage == stuck.Scheduling && strings.Contains(w.Pod.Condition(corev1.PodScheduled).Message, "taint"):
			held.byTaints = append(held.byTaints, w.Pod)
		}
	}
	return held
})

// isKeptOff reports that only the node's condition keeps a pod from it.
func isKeptOff(pod *state.Pod, record *state.Node) bool {
	kept := false
	for _, taint := range record.Spec.Taints {
		if !forecast.KeepsOff(taint, pod) {
			continue
		}
		if !isOfACondition(taint) && !stuck.IsStartupTaint(taint) {
			return false
		}
		kept = true
	}
	return kept && forecast.Selects(pod, record)
}

func nameWaitingPods(f *check.Finding, pods []*state.Pod) {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Key())
		f.Objects = append(f.Objects, state.Pods.Ref(pod))
		f.Explains(stuck.InspectRule, pod.Key())
	}
	if len(names) > 0 {
		f.Summary += fmt.Sprintf(" The node blocks %s.", text.Some(names, 2))
	}
}

var (
	readKubeletLog         = stuck.Step{Say: "On {node}, read the kubelet's log:", Run: "journalctl -u kubelet --since -30min"}
	readRuntimeLog         = stuck.Step{Say: "On {node}, read the runtime's log:", Run: "journalctl -u containerd -u crio --since -30min"}
	installCloudController = stuck.Step{Say: "The kubelet runs with --cloud-provider=external. Install the cloud controller manager, or read its log if it is installed. It must be able to find each node's machine by the node's name or providerID."}
	restartRuntime         = stuck.Step{Say: "Restart the container runtime on {node}, and then the kubelet. Containers keep running under containerd and CRI-O. If that does not help, drain the node and reboot it."}
)

// The texts are those of pkg/kubelet and pkg/controller/nodelifecycle in Kubernetes.
var nodeCauses = []stuck.Cause{
	{
		ID: "node.runtime-down", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `container runtime is down|container runtime not ready|container runtime status check may not have completed`,
		Says: "the node's container runtime does not answer the kubelet",
		Fix: []stuck.Step{
			{Say: "On {node}, check whether the container runtime is running, and why it stopped. A full disk and a broken configuration are the usual reasons:", Run: "journalctl -u containerd -u crio --since -30min"},
			restartRuntime,
		},
	},
	{
		ID: "node.pleg-unhealthy", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `PLEG is not healthy`,
		Says: "the node's container runtime hangs or is overloaded, so the kubelet cannot list the containers (PLEG is not healthy)",
		Fix: []stuck.Step{
			{Say: "The machine is up, and its pods are still running. On {node}, check whether the runtime answers, and whether one container, a hung mount or high load blocks it:", Run: "crictl --timeout 20s ps --all"},
			restartRuntime,
			{Say: "If the problem comes back, upgrade the runtime and runc, and run fewer pods on the node."},
		},
	},
	{
		ID: "node.shutting-down", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `node is shutting down`,
		Says: "the node's kubelet has been told that the machine is shutting down",
		Fix:  []stuck.Step{{Say: "If the shutdown of {node} was cancelled, restart its kubelet. Otherwise let the shutdown finish, and start or remove the machine."}},
	},
	{
		ID: "node.csinode-not-initialized", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `CSINode is not yet initialized|[Ff]ailed to initialize CSINode`,
		Says: "the node's kubelet cannot create its CSINode object",
		Fix:  []stuck.Step{{Say: "Check that the kubelet's version is supported by the API server, and that the node name matches the name in the kubelet's certificate."}, readKubeletLog},
	},
	{
		ID: "node.never-reported", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `NodeStatusNeverUpdated`,
		Says: "the node's kubelet has never reported its status",
		Fix:  []stuck.Step{{Say: "Check that the kubelet runs, reaches the API server, and uses the name of this Node."}, readKubeletLog},
	},
	{
		ID: "node.unreachable", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `NodeStatusUnknown|Kubelet stopped posting node status|Ready is Unknown`,
		Says: "the node's kubelet has stopped reporting its status",
		Fix: []stuck.Step{
			{Say: "Check whether the machine is up. If it is, find out why the kubelet stopped. The usual reasons are a lack of memory, an expired client certificate, swap that a reboot turned on again, or a network failure:", Run: "journalctl -u kubelet --since -30min"},
			{Say: "Do not force-delete the node's pods, because they may still be running. If the machine is permanently gone, delete the Node object. Kubernetes then deletes its pods."},
		},
	},
	{
		ID: "node.disk-pressure", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `DiskPressure: `,
		Says: "the node's disk is nearly full, so the kubelet evicts pods and accepts no new pods (DiskPressure)",
		Fix: []stuck.Step{
			{Say: "On {node}, check whether disk space or inodes have run out:", Run: "df --output=target,pcent,ipcent /var/lib/kubelet /var/lib/containerd /var/log"},
			{Say: "Free space or enlarge the disk. Unused images, logs and emptyDirs usually take the most space. Kubernetes removes the taint about 5 minutes later."},
		},
	},
	{
		ID: "node.memory-pressure", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `MemoryPressure: `,
		Says: "the node is low on memory, so the kubelet evicts pods and refuses new BestEffort pods (MemoryPressure)",
		Fix:  []stuck.Step{{Say: "Find the pods on {node} that use more memory than they request, and raise their requests or move them. Reserve memory for the system with the kubelet's systemReserved."}},
	},
	{
		ID: "node.pid-pressure", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `PIDPressure: `,
		Says: "the node is running out of process IDs (PIDPressure)",
		Fix:  []stuck.Step{{Say: "Find the pod on {node} that leaks processes or threads, and restart it. The kubelet's podPidsLimit prevents one pod from using all process IDs."}},
	},
	{
		ID: "node.kernel-problem", Stages: stuck.At(stuck.Node), Certain: true,
		Text: `\b(?P<problem>ReadonlyFilesystem|KernelDeadlock): `,
		Says: "node-problem-detector has found a problem in the node's kernel log ({problem})",
		Fix:  []stuck.Step{{Say: "Drain {node}, check its disk, and reboot or replace it. The node's kernel log shows what happened:", Run: "journalctl --dmesg --priority err"}},
	},
	{
		ID: "node.cloud-uninitialized", Stages: stuck.At(stuck.Node), Certain: true, Vague: true,
		Text: `^Taint: node\.cloudprovider\.kubernetes\.io/uninitialized`,
		Says: "no cloud controller manager has initialized the node",
		Fix:  []stuck.Step{installCloudController},
	},
	{
		ID: "node.agent-not-ready", Stages: stuck.At(stuck.Node), Certain: true, Vague: true,
		Text: `^Taint: (?P<taint>\S+/agent-not-ready)`,
		Says: "the node still has the startup taint {taint}",
		Fix:  []stuck.Step{{Say: "The plugin that the taint is named after removes the taint when the plugin's pod on {node} is Ready. If that pod is already Ready, read its log. For Cilium, also read the log of cilium-operator."}},
	},
	{
		ID: "node.pod-not-taken-up", Stages: stuck.At(stuck.Node), Vague: true,
		Says: "the kubelet does not receive new pods: the node is Ready, but has reported no status for this pod",
		Check: func(c *stuck.Case) stuck.Proof {
			if c.Pod == nil || len(c.Errors) > 0 {
				return stuck.RuledOut
			}
			return stuck.Likely
		},
		Fix: []stuck.Step{readKubeletLog, {Say: "If the kubelet's watch on the API server is broken, fix that connection, and then restart the kubelet."}},
	},
}
