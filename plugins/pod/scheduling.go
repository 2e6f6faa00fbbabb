package pod

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/stuck"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

var scheduling = stuck.At(stuck.Scheduling)

// The texts are those of pkg/scheduler in Kubernetes. The scheduler counts each node under the first filter that it fails.
// These causes are in the reverse order of those filters, so that the one shown is about the nodes that came nearest.
var schedulingCauses = []stuck.Cause{
	{
		ID: "scheduler.gated", Stages: scheduling, Certain: true,
		Text: `SchedulingGated`,
		Says: "the pod has a scheduling gate",
		Fix:  []stuck.Step{{Say: "The controller that set the gate, such as a job queue, must remove it. The gate's name shows which controller that is:", Run: "kubectl get pod {pod} --namespace {namespace} --output jsonpath={.spec.schedulingGates}"}},
	},
	{
		ID: "scheduler.node-is-coming", Stages: scheduling, Text: `^(TriggeredScaleUp|Nominated)`,
		Says: "the pod is waiting for a new node that an autoscaler has requested",
		Check: func(c *stuck.Case) stuck.Proof {
			// An autoscaler gives a node a quarter of an hour by default. After that, the scheduler's reason matters again.
			if c.Now().Sub(c.Error.First) > 3*stuck.After {
				return stuck.RuledOut
			}
			return stuck.Proved
		},
		Fix: []stuck.Step{{Say: "Wait a few minutes. If no node joins, read the autoscaler's log, and check your cloud's quota and capacity."}},
	},
	{
		ID: "scheduler.no-nodes", Stages: scheduling, Certain: true,
		Text: `no nodes available to schedule pods`,
		Says: "the cluster has no nodes",
		Fix:  []stuck.Step{{Say: "Add a node. If machines were started and have not joined, read their kubelets' logs. On EKS with only Fargate, the pod must match a Fargate profile."}},
	},
	{
		ID: "scheduler.pvc-missing", Stages: scheduling, Certain: true,
		Text: `persistentvolumeclaim "(?P<pvc>[^"]+)" not found`,
		Says: "PVC {pvc} does not exist in namespace {namespace}",
		Fix:  []stuck.Step{{Say: "Create that PVC, or correct its name in the pod. If it was deleted by mistake, first check whether its PV still has the data:", Run: "kubectl get pv"}},
	},
	{
		ID: "scheduler.pvc-deleted", Stages: scheduling, Certain: true,
		Text: `persistentvolumeclaim "(?P<pvc>[^"]+)" is being deleted`,
		Says: "PVC {pvc} is being deleted",
		Fix:  []stuck.Step{{Say: "The deletion cannot be undone. If the data matters, set the reclaim policy of the PV to Retain now. Then find out which pod still uses the PVC:", Run: "kubectl safety inspect pvc/{pvc} --namespace {namespace}"}},
	},
	{
		ID: "scheduler.pv-missing", Stages: scheduling, Certain: true,
		Text: `bound to non-existent (pv|persistentvolume)`,
		Says: "the PV of one of the pod's PVCs no longer exists",
		Fix:  []stuck.Step{{Say: "If the disk is still in your storage system, create the PV again under the same name, with a claimRef to the PVC. Otherwise restore a backup into a new PVC."}},
	},
	{
		ID: "scheduler.anti-affinity", Stages: scheduling, Certain: true,
		Text: `didn't (match pod|satisfy existing pods) (affinity/)?anti-affinity`,
		Says: "a required pod anti-affinity excludes the nodes that could otherwise run the pod",
		Fix:  []stuck.Step{{Say: "Add nodes, run fewer replicas, or make the anti-affinity preferred. With as many replicas as nodes, a rollout also needs maxUnavailable of at least 1."}},
	},
	{
		ID: "scheduler.pod-affinity", Stages: scheduling, Certain: true,
		Text: `didn't match pod affinity rules`,
		Says: "no suitable node runs the pods that the required pod affinity selects",
		Fix:  []stuck.Step{{Say: "Start those pods first, or correct the selector and the namespaces of the pod affinity."}},
	},
	{
		ID: "scheduler.topology-spread", Stages: scheduling, Certain: true,
		Text: `didn't match pod topology spread constraints`,
		Says: "the pod's topology spread constraints exclude the nodes that could otherwise run it",
		Fix:  []stuck.Step{{Say: "Add capacity in the zone or on the node that has the fewest of these pods, and check that every node has the label of topologyKey. Or use whenUnsatisfiable: ScheduleAnyway."}},
	},
	{
		ID: "scheduler.volume-elsewhere", Stages: scheduling, Check: checkVolumeNodes,
		Text: `volume node affinity conflict|didn't match PersistentVolume's node affinity|had no available volume zone`,
		Says: "the pod's PV can be used only in a zone or on a node {where}",
		Fix: []stuck.Step{
			{Say: "Add a node, or free capacity on a node, where the PV can be used. If that node or zone is permanently gone, restore a snapshot or a backup into a new PVC. Deleting the PVC would lose its data."},
			{Say: "For new PVCs, use a StorageClass with volumeBindingMode: WaitForFirstConsumer, so that volumes are provisioned where their pod can run."},
		},
	},
	{
		ID: "scheduler.no-storage-capacity", Stages: scheduling, Certain: true,
		Text: `did not have enough free storage`,
		Says: "the storage driver reports too little free space for the pod's PVC",
		Fix:  []stuck.Step{{Say: "Add space, or request a smaller PVC. If the driver has published no capacity at all, read its log:", Run: "kubectl get csistoragecapacities --all-namespaces"}},
	},
	{
		ID: "scheduler.no-pv-to-bind", Stages: stuck.At(stuck.Scheduling, stuck.Binding), Certain: true,
		Text: `didn't find available persistent volumes to bind`,
		Says: "no Available PV matches the PVC on the nodes that could run the pod",
		Fix:  []stuck.Step{{Say: "Create a PV with the same StorageClass and access modes, at least the requested size, and a node affinity that the pod can meet. A Released PV is not reused until its claimRef is removed:", Run: "kubectl get pv"}},
	},
	{
		ID: "scheduler.volume-limit", Stages: scheduling, Certain: true,
		Text: `exceed max volume count`,
		Says: "the suitable nodes have reached their limit of attached volumes",
		Fix:  []stuck.Step{{Say: "Add nodes in the volume's zone, or use a machine type that supports more disks. Each node's limit is in its CSINode."}},
	},
	{
		ID: "scheduler.volume-in-use", Stages: scheduling, Certain: true,
		Text: `ReadWriteOncePod access mode|had no available disk`,
		Says: "another pod uses the same volume, and only one pod may use that volume at a time",
		Fix:  []stuck.Step{{Say: "Stop the other pod. For a Deployment, use strategy Recreate, and one replica."}},
	},
	{
		ID: "scheduler.too-many-pods", Stages: scheduling, Certain: true,
		Text: `Too many pods|Insufficient pods`,
		Says: "the suitable nodes already run as many pods as their maxPods allows",
		Fix:  []stuck.Step{{Say: "Add nodes, or raise maxPods. With the AWS VPC CNI the limit depends on the instance type, so use larger instances or prefix delegation."}},
	},
	{
		ID: "scheduler.no-room", Stages: scheduling, Certain: true,
		Text: `Insufficient (?P<resource>cpu|memory|ephemeral-storage)`,
		Says: "no suitable node has enough {resource} left for the pod's requests",
		Fix: []stuck.Step{
			{Say: "Lower the pod's requests, or add more nodes or larger nodes. The scheduler counts what the other pods request, not what they use. A limit without a request counts as the request."},
			{Say: "Check the allocated resources of each node:", Run: "kubectl describe nodes"},
		},
	},
	{
		ID: "scheduler.no-device", Stages: scheduling, Certain: true,
		Text: `Insufficient (?P<resource>[\w./-]*\w)`,
		Says: "no suitable node has a free {resource}",
		Fix:  []stuck.Step{{Say: "If no node lists {resource} as allocatable, the device plugin or the setting that provides it does not work there. Otherwise the resource is fully allocated, so add a node:", Run: "kubectl describe nodes"}},
	},
	{
		ID: "scheduler.host-port", Stages: scheduling, Certain: true,
		Text: `didn't have free ports`,
		Says: "another pod uses the same hostPort on every suitable node",
		Fix:  []stuck.Step{{Say: "Stop the other pod, or use another port. With hostNetwork, every containerPort is a hostPort. A rollout of such pods needs maxUnavailable of at least 1."}},
	},
	{
		ID: "scheduler.node-selector", Stages: scheduling, Check: checkNodeSelector,
		Text: `didn't match (Pod's node affinity|node selector)`,
		Says: "no node has the labels that the pod's nodeSelector or node affinity requires",
		Fix:  []stuck.Step{{Say: "Correct the selector, label a node, or add a node that matches:", Run: "kubectl get nodes --show-labels"}},
	},
	{
		ID: "scheduler.nodes-unwell", Stages: scheduling, Check: func(c *stuck.Case) stuck.Proof { return checkTaints(c, isOfACondition) },
		Text: `untolerated taint|had taints?\b`,
		Says: "the nodes that could run the pod are not healthy: {taints}",
		Fix:  []stuck.Step{{Say: "Do not remove or tolerate that taint. Fix the node:", Run: "kubectl safety inspect node/{tainted}"}},
	},
	{
		ID: "scheduler.cloud-uninitialized", Stages: scheduling, Check: func(c *stuck.Case) stuck.Proof { return checkTaints(c, isOfTheCloud) },
		Text: `untolerated taint|had taints?\b`,
		Says: "no cloud controller manager has initialized the nodes: {taints}",
		Fix:  []stuck.Step{installCloudController},
	},
	{
		ID: "scheduler.cordoned", Stages: scheduling, Certain: true,
		Text: `were unschedulable`,
		Says: "the nodes that might run the pod are cordoned",
		Fix:  []stuck.Step{{Say: "When their maintenance is over, uncordon the nodes that show SchedulingDisabled:", Run: "kubectl get nodes"}},
	},
	{
		ID: "scheduler.taint", Stages: scheduling, Check: func(c *stuck.Case) stuck.Proof { return checkTaints(c, func(state.Taint) bool { return true }) },
		Text: `untolerated taint|had taints?\b`,
		Says: "the pod does not tolerate the taints of the nodes that could otherwise run it: {taints}",
		Fix:  []stuck.Step{{Say: "Add a node without that taint, or give the pod a toleration. If the cluster has only control-plane nodes, remove their taint instead."}},
	},
	{
		ID: "scheduler.silent", Stages: scheduling, Vague: true,
		Says:  "no scheduler has tried to schedule the pod",
		Check: withoutErrors,
		Fix:   []stuck.Step{{Say: "Check that the pod's scheduler is running. That is kube-scheduler, unless the pod names another scheduler:", Run: "kubectl get pod {pod} --namespace {namespace} --output jsonpath={.spec.schedulerName}"}},
	},
}

func selectedNodes(c *stuck.Case) []*state.Node {
	return state.Nodes.Where(c.View, func(node *state.Node) bool { return forecast.Selects(c.Pod, node) })
}

// checkNodeSelector rules the selector out if some node matches it, because then that node has failed another filter.
func checkNodeSelector(c *stuck.Case) stuck.Proof {
	switch {
	case len(selectedNodes(c)) > 0:
		return stuck.RuledOut
	case state.Nodes.Whole(c.View):
		return stuck.Proved
	}
	return stuck.Likely
}

// isOfACondition reports a taint that Kubernetes sets for a node's condition.
func isOfACondition(taint state.Taint) bool {
	return strings.HasPrefix(taint.Key, "node.kubernetes.io/")
}

func isOfTheCloud(taint state.Taint) bool {
	return taint.Key == "node.cloudprovider.kubernetes.io/uninitialized"
}

// checkTaints reads the taints from the nodes, because newer schedulers do not name them.
func checkTaints(c *stuck.Case, wanted func(state.Taint) bool) stuck.Proof {
	var found []string
	for _, node := range selectedNodes(c) {
		for _, taint := range node.Spec.Taints {
			if wanted(taint) && taint.Key != corev1.TaintNodeUnschedulable && forecast.KeepsOff(taint, c.Pod) {
				found = append(found, node.Name+" has "+taint.Key)
				c.Set("tainted", node.Name)
				break
			}
		}
	}
	if len(found) == 0 {
		return stuck.RuledOut
	}
	c.Set("taints", text.Some(found, 2))
	return stuck.Proved
}

func checkVolumeNodes(c *stuck.Case) stuck.Proof {
	c.Set("where", "that cannot run the pod")
	for _, pv := range c.TiedVolumes() {
		required := pv.Spec.NodeAffinity.Required
		var names []string
		for _, node := range state.Nodes.Where(c.View, func(node *state.Node) bool { return forecast.Allows(required, node) }) {
			names = append(names, node.Name)
		}
		if len(names) > 0 {
			c.Note("PV %s needs %s, which only these nodes have: %s.", pv.Name, describeSelector(required), text.Some(names, 3))
		} else if state.Nodes.Whole(c.View) {
			c.Set("where", "that the cluster does not have ("+describeSelector(required)+")")
		}
	}
	return stuck.Proved
}

func describeSelector(selector *corev1.NodeSelector) string {
	var terms []string
	for _, term := range selector.NodeSelectorTerms {
		var parts []string
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			parts = append(parts, strings.TrimSpace(requirement.Key+" "+strings.ToLower(string(requirement.Operator))+" "+strings.Join(requirement.Values, ",")))
		}
		terms = append(terms, strings.Join(parts, " and "))
	}
	return strings.Join(terms, " or ")
}
