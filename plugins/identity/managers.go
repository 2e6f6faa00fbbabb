package identity

import (
	"slices"
	"strings"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/node"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// managers know who has stopped or removed a node, so that routine life leaves a report complete.
var managers = []node.Manager{cloudController, announcedEnd, karpenter, clusterAPI, fargate}

const (
	shutdownTaint      = "node.cloudprovider.kubernetes.io/shutdown"
	autoscalerTaint    = "ToBeDeletedByClusterAutoscaler"
	karpenterFinalizer = "karpenter.sh/termination"
	machineAnnotation  = "cluster.x-k8s.io/machine"
	fargatePrefix      = "fargate-"
)

var reclaimTaints = []string{
	"aws-node-termination-handler/spot-itn", "aws-node-termination-handler/asg-lifecycle-termination", "cloud.google.com/impending-node-termination",
}

// managerWords are what `snapshot --redact` must keep of the marks below.
var managerWords = append([]string{autoscalerTaint, karpenterFinalizer, "eks.amazonaws.com", "fargate", fargatePrefix}, reclaimTaints...)

func cloudController(_ *state.View, trace node.Trace) node.Sign {
	switch {
	case trace.Tainted(shutdownTaint):
		return node.Sign{Kind: node.MachineOff, Proof: "its cloud says that the machine is shut down (" + shutdownTaint + ")"}
	case cloudLostIt(trace):
		// It also deletes the Node of a running machine that is in another account, or outside the cloud.
		return node.Sign{Kind: node.Retiring, Proof: "the cloud controller did not find its machine"}
	}
	return node.Sign{}
}

func cloudLostIt(trace node.Trace) bool {
	return trace.Deleted != 0 && trace.Event("DeletingNode") != nil
}

// announcedEnd knows scale-downs, spot reclaims and graceful shutdowns. Each is announced by something that knows
// the machine, so if the cloud then no longer finds it, it is gone.
func announcedEnd(_ *state.View, trace node.Trace) node.Sign {
	announcement := announcementOf(trace)
	switch {
	case announcement == "":
		return node.Sign{}
	case cloudLostIt(trace):
		return node.Sign{Kind: node.MachineGone, Proof: announcement + ", and its cloud no longer has the machine"}
	}
	return node.Sign{Kind: node.Retiring, Proof: announcement}
}

func announcementOf(trace node.Trace) string {
	scaleDown := trace.Event("ScaleDown", "ScaleDownFailed")
	shutdown := trace.Event("Shutdown", "NodeReady")
	switch {
	case trace.Tainted(autoscalerTaint), trace.Node == nil && scaleDown != nil && scaleDown.Reason == "ScaleDown":
		return "the cluster autoscaler has scaled it down"
	case trace.Tainted(reclaimTaints...), trace.Event("SpotInterruption", "PreemptScheduled") != nil:
		return "its cloud has announced that it takes the machine back"
	case shutdown != nil && shutdown.Reason == "Shutdown":
		// A reboot, and a shutdown that was cancelled, end with NodeReady.
		return "its kubelet has announced that the machine shuts down"
	}
	return ""
}

// karpenter keeps a Node, by a finalizer, until its machine is terminated. That holds whoever deleted the Node.
func karpenter(v *state.View, trace node.Trace) node.Sign {
	terminating := trace.Event("DisruptionTerminating", "TerminatingOnInterruption", "FailedDraining", "AwaitingVolumeDetachment") != nil
	owned := trace.Node != nil && slices.Contains(trace.Node.Finalizers, karpenterFinalizer)
	switch {
	case trace.Deleted != 0 && (terminating || owned):
		return node.Sign{Kind: node.MachineOff, Proof: "Karpenter has terminated its machine"}
	case owned && trace.Node.Terminating():
		return node.Sign{Kind: node.Retiring, Proof: "Karpenter is terminating its machine"}
	case trace.Deleted != 0 && finalizedAt(v, trace):
		return node.Sign{Kind: node.Retiring, Proof: "Karpenter let go of a Node at that time"}
	}
	return node.Sign{}
}

// finalizedAt goes by the time, because Karpenter's event Finalized has no name. Its repeats are counted in one event.
func finalizedAt(v *state.View, trace node.Trace) bool {
	const slack = 15 * time.Second
	events := slices.Concat(node.Events(v.Quietly(), ""), node.Events(v.Quietly(), trace.Name))
	return slices.ContainsFunc(events, func(event *state.Event) bool {
		return event.Reason == "Finalized" && trace.Deleted >= firstSeen(event).Add(-slack) && trace.Deleted <= event.Last().Add(slack)
	})
}

// clusterAPI cordons a Node, removes its machine, and deletes the Node last. It leaves no event in the workload
// cluster, so only `watch` can tell; a scan sees the drain. A person can leave the same marks on a machine that runs.
func clusterAPI(_ *state.View, trace node.Trace) node.Sign {
	if trace.Deleted != 0 && trace.Node != nil && trace.Node.Annotations.Has(machineAnnotation) && trace.Node.Spec.Unschedulable {
		return node.Sign{Kind: node.Retiring, Proof: "it was cordoned and deleted, as Cluster API does once it has removed the machine"}
	}
	return node.Sign{}
}

// fargate makes a machine and a Node for each pod, and ends both with it.
func fargate(_ *state.View, trace node.Trace) node.Sign {
	labelled := trace.Node != nil && trace.Node.Labels.Get("eks.amazonaws.com/compute-type") == "fargate"
	switch {
	case !labelled && !strings.HasPrefix(trace.Name, fargatePrefix):
		return node.Sign{}
	case trace.Deleted != 0:
		return node.Sign{Kind: node.MachineGone, Proof: "Fargate has ended its machine together with its pod"}
	}
	return node.Sign{Kind: node.Retiring, Proof: "it is a Fargate node, whose machine ends with its one pod"}
}
