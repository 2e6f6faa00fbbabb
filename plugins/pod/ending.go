package pod

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

var (
	failed     = stuck.At(stuck.Failed)
	finalizers = stuck.At(stuck.Finalizers)

	noForce       = stuck.Step{Say: "Do not force-delete the pod: its containers and mounts would stay on the node, and kubectl would no longer show them."}
	forceIsNoHelp = stuck.Step{Say: "Do not force-delete the object: that has no effect while it has a finalizer."}
)

// These are about pods that have failed, or are stuck Terminating. The texts are those of the kubelet and containerd.
var endingCauses = []stuck.Cause{
	{
		ID: "evicted.own-storage", Stages: failed, Certain: true, OnlyCounted: true,
		Text: `exceeded its local ephemeral storage limit|Usage of EmptyDir volume|ephemeral local storage usage exceeds`,
		Says: "the pod used more ephemeral storage than its limit allows, and was evicted",
		Fix:  []stuck.Step{{Say: "Raise the pod's ephemeral-storage limit or the emptyDir's sizeLimit, or write the data to a PVC. Container logs also count as ephemeral storage."}},
	},
	{
		ID: "evicted.node-pressure", Stages: failed, Certain: true,
		Text: `The node was low on resource: |The node had condition: `,
		Says: "node {node} ran low on memory or disk space, and its kubelet evicted or refused the pod",
		Fix:  []stuck.Step{{Say: "Give the pods requests that match what they use, or give the node more memory or disk space. Check the node's current state:", Run: "kubectl safety inspect node/{node}"}},
	},
	{
		ID: "evicted.node-shutdown", Stages: failed, Certain: true,
		Text: `imminent node shutdown|the node is shutting down`,
		Says: "node {node} was shut down",
		Fix:  []stuck.Step{{Say: "Nothing is wrong with the pod. If it has a controller, the controller creates a replacement. The failed pod stays only as a record, and you can delete it."}},
	},
	{
		ID: "refused.no-device", Stages: failed,
		Text: `UnexpectedAdmissionError`,
		Says: "the kubelet could not allocate a device to the pod, which can happen when the pod starts before the device plugin after a reboot",
		Fix:  []stuck.Step{{Say: "Check that the device plugin's pod on {node} is Ready. Then re-create the pod."}},
	},
	{
		ID: "refused.does-not-fit", Stages: failed, Certain: true,
		Text: `^(OutOf\S+|NodeAffinity|NodePorts): `,
		Says: "the kubelet of {node} found that the pod does not fit on that node",
		Fix:  []stuck.Step{{Say: "If the pod sets nodeName, remove that field, so that the scheduler chooses the node. Otherwise the node changed or restarted after the pod was scheduled. Delete the pod, so that its controller creates a replacement."}},
	},
	{
		ID: "evicted.deadline", Stages: failed, Certain: true, OnlyCounted: true,
		Text: `active on the node longer than the specified deadline`,
		Says: "the pod ran for longer than its activeDeadlineSeconds",
		Fix:  []stuck.Step{{Say: "Raise activeDeadlineSeconds, or find out why the program is slow."}},
	},
	{
		ID: "stop.signal-denied", Stages: stuck.At(stuck.Stop),
		Text: `unable to signal init: permission denied|signaling init process caused \W*permission denied`,
		Says: "AppArmor on {node} does not let runc send signals to the pod's containers",
		Fix: []stuck.Step{
			noForce,
			{Say: "On {node}, look for a denied signal:", Run: "journalctl --dmesg --since -30min --grep DENIED"},
			{Say: "Upgrade containerd, whose older AppArmor profile blocks the runc of Ubuntu 23.10 and later. Then cordon the node and reboot it, so that the new profile is loaded."},
		},
	},
	{
		ID: "workload.job-gave-up", Stages: failed, Certain: true, Vague: true, OnlyCounted: true,
		Text: `^(BackoffLimitExceeded|DeadlineExceeded): Job`,
		Says: "the Job has reached its backoffLimit or its activeDeadlineSeconds",
		Fix:  []stuck.Step{{Say: "Find out why the Job's pods failed, and create the Job again. With restartPolicy: Never, the failed pods and their logs are kept."}},
	},
	{
		ID: "stop.container-does-not-die", Stages: stuck.At(stuck.Stop), Vague: true,
		Text: `KillContainer|failed to (stop|kill) container|to be killed`,
		Says: "a process of the pod cannot be killed (for example, it waits for a hung mount), or the runtime has lost track of the process",
		Fix: []stuck.Step{
			noForce,
			{Say: "On {node}, look for processes in state D. If there are any, restore the storage that they are waiting for:", Run: "ps -eo pid,stat,wchan:30,cmd"},
			restartRuntime,
		},
	},
	{
		ID: "stop.runtime-timeout", Stages: stuck.At(stuck.Stop), Vague: true,
		Text: `KillPodSandbox.*(DeadlineExceeded|context deadline exceeded)`,
		Says: "the runtime on {node} hangs while it stops the pod sandbox",
		Fix:  []stuck.Step{noForce, readRuntimeLog, restartRuntime},
	},
	{
		ID: "finalizer.pvc-in-use", Stages: finalizers, Check: checkClaimInUse,
		Text: `kubernetes\.io/pvc-protection`,
		Says: "the PVC is still used by {users}",
		Fix:  []stuck.Step{{Say: "If the data matters, first set the reclaim policy of PV {pv} to Retain. The PVC is deleted when all pods that use it are deleted, including finished pods. Do not remove the finalizer."}},
	},
	{
		ID: "finalizer.job-tracking", Stages: finalizers, Check: checkWebhooksOnUpdate,
		Text: `batch\.kubernetes\.io/job-tracking`,
		Says: "the Job controller cannot remove its finalizer batch.kubernetes.io/job-tracking: {webhooks} may refuse or change that update",
		Fix: []stuck.Step{
			{Say: "Try an update as a dry run. The error names the webhook, or the field that it changes:", Run: "kubectl annotate pod {pod} --namespace {namespace} --dry-run=server --overwrite test=1"},
			{Say: "Fix that webhook, or remove UPDATE from its rules for pods. The Job controller then removes the finalizer."},
			forceIsNoHelp,
		},
	},
	{
		ID: "finalizer.job-gone", Stages: finalizers,
		Text: `batch\.kubernetes\.io/job-tracking`,
		Says: "the Job controller has missed the pod, and left its finalizer batch.kubernetes.io/job-tracking",
		Fix: []stuck.Step{
			{Say: "Check that kube-controller-manager is running, and read its log. If the Job has finished or no longer exists, the finalizer is not needed, and you can remove it:", Run: "kubectl edit pod {pod} --namespace {namespace}"},
			forceIsNoHelp,
		},
	},
	{
		ID: "finalizer.dependents", Stages: finalizers,
		Text: `\bforegroundDeletion\b`,
		Says: "the object was deleted with foreground cascading deletion, and one of its dependents still exists or the garbage collector is stuck",
		Fix:  []stuck.Step{{Say: "Look for dependents: objects whose ownerReferences name this object. An APIService or a conversion webhook that is down stops the garbage collector too:", Run: "kubectl get apiservices"}, forceIsNoHelp},
	},
	{
		ID: "finalizer.other", Stages: finalizers, Vague: true, Certain: true,
		Text: `^Finalizers: (?P<finalizers>.+)`,
		Says: "the finalizer {finalizers} has not been removed",
		Fix: []stuck.Step{
			{Say: "Find the controller that the finalizer is named after, check that it runs, and read its log."},
			{Say: "If that controller no longer exists, or has missed the object, do its clean-up yourself, and then remove the finalizer manually."},
			forceIsNoHelp,
		},
	},
}

func checkClaimInUse(c *stuck.Case) stuck.Proof {
	if c.Claim == nil {
		return stuck.RuledOut
	}
	var users []string
	for _, pod := range c.PodsUsing(c.Claim.Namespace, c.Claim.Name) {
		users = append(users, "pod "+pod.Name)
	}
	if len(users) == 0 {
		return stuck.RuledOut
	}
	c.Set("users", text.Some(users, 2))
	return stuck.Proved
}

// checkWebhooksOnUpdate looks for webhooks that see the update which removes a finalizer.
func checkWebhooksOnUpdate(c *stuck.Case) stuck.Proof {
	if c.Pod == nil {
		return stuck.RuledOut
	}
	namespace, _ := state.Namespaces.Get(c.View, "", c.Pod.Namespace)
	if namespace == nil {
		namespace = &state.Namespace{}
	}
	var names []string
	for _, configuration := range slices.Concat(state.MutatingWebhooks.All(c.View), state.ValidatingWebhooks.All(c.View)) {
		for _, hook := range configuration.Webhooks {
			if hook.IsCalledFor(admissionv1.Update, c.Pod, namespace) {
				names = append(names, "webhook "+hook.Name)
			}
		}
	}
	switch {
	case len(names) > 0:
		c.Set("webhooks", text.Some(names, 2))
	case state.MutatingWebhooks.Whole(c.View) && state.ValidatingWebhooks.Whole(c.View):
		return stuck.RuledOut
	default:
		c.Set("webhooks", "an admission webhook")
	}
	return stuck.Likely
}
