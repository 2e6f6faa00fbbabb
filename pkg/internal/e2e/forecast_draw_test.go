package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// The nodes on which a trial's pods start. Once they run, three of them are closed in the way that their names say.
var homes = []string{"open", "cordoned", "tainted", "fenced"}

// trial is one seeded workload in a namespace of its own, one of whose pods is removed.
type trial struct {
	seed      int
	namespace string
	kind      string
	home      string
	replicas  int
	// placement, storage, ownership and twist are the names of what was drawn.
	placement, storage, ownership, twist string

	workload fx.Object
	// before are its pods when the change is made. The last is the one that is evicted.
	before []fx.Object
}

func drawTrial(seed int) *trial {
	random := rand.New(rand.NewPCG(uint64(seed), 0)) //nolint:gosec // It must repeat.
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	tr := &trial{seed: seed, namespace: fmt.Sprintf("seed-%d", seed), home: pick(homes...), replicas: 1}
	tr.kind = pick("Pod", "Deployment", "Deployment", "ReplicaSet", "StatefulSet", "StatefulSet", "StatefulSet", "DaemonSet", "Job", "Job")
	tr.placement = pick("free", "selector", "affinity", "tolerates", "nodeName")
	tr.storage = pick("none", "none", "claim", "local claim", "terminating claim", "owned claim")
	tr.ownership = pick("none", "pod", "pod and workload", "ConfigMap of the pod", "other ConfigMap", "pod of the pod")
	switch tr.kind {
	case "Deployment":
		tr.twist = pick("none", "paused with a new template")
	case "StatefulSet":
		tr.replicas = 2
		tr.twist = pick("none", "first unready", "first unready, Parallel", "OnDelete with a new template", "partition with a new template")
	case "DaemonSet":
		tr.placement, tr.twist = "selector", pick("none", "OnDelete with a new template")
	case "Job":
		tr.twist = pick("backoffLimit: 0", "backoffLimit: 1", "backoffLimit: 0, "+onDisruption("Ignore"), onDisruption("FailJob"))
	}
	if tr.placement == "nodeName" && tr.home == "fenced" {
		tr.placement = "selector" // Or its controller would create pods on the fenced node as fast as they are deleted.
	}
	if tr.placement == "nodeName" && tr.storage == "terminating claim" {
		tr.placement = "selector" // Past the scheduler only a real kubelet would refuse that claim.
	}
	if tr.kind == "DaemonSet" && tr.home == "fenced" {
		tr.home = "tainted" // A daemon belongs to its node, so a fence has nothing to say of it.
	}
	if tr.replicas > 1 && (tr.storage == "owned claim" || tr.storage == "terminating claim") {
		tr.storage = "claim" // The other member would keep the claim from going.
	}
	return tr
}

func onDisruption(action string) string {
	return "podFailurePolicy: {rules: [{action: " + action + ", onPodConditions: [{type: DisruptionTarget}]}]}"
}

func (tr *trial) String() string {
	return fmt.Sprintf("seed %d: %s on %s, %s, %s, a spare claim owned by %s, %s", tr.seed, tr.kind, tr.home, tr.placement, tr.storage, tr.ownership, tr.twist)
}

func (tr *trial) key(name string) string { return tr.namespace + "/" + name }

func (tr *trial) pod() fx.Object {
	atHome := fmt.Sprintf("{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}", tr.home)
	pod := fx.PendingPod(tr.key("app"), "").With("spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: %s}]}}}", atHome)
	switch tr.placement {
	case "selector":
		pod = pod.With("spec: {nodeSelector: {kubernetes.io/hostname: %s}}", tr.home)
	case "affinity":
		pod = pod.With("spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [%s]}}}}", atHome)
	case "tolerates":
		pod = pod.With("spec: {nodeSelector: {kubernetes.io/hostname: %s}, tolerations: [{operator: Exists, effect: NoSchedule}]}", tr.home)
	}
	if tr.storage != "none" {
		pod = pod.Using("data")
	}
	return pod
}

func (tr *trial) manifest() fx.Object {
	pod := tr.pod()
	if tr.kind == "Pod" {
		return pod.With("spec: {nodeName: %s}", tr.home)
	}
	workload := fx.Workload(tr.kind, tr.key("app"), tr.replicas, pod)
	if tr.placement == "nodeName" {
		workload = workload.With("spec: {template: {spec: {nodeName: %s}}}", tr.home)
	}
	switch {
	case tr.kind == "Job":
		return workload.With("apiVersion: batch/v1, spec: {selector: null, replicas: null, template: {spec: {restartPolicy: Never}}, %s}", tr.twist)
	case strings.Contains(tr.twist, "Parallel"):
		return workload.With("spec: {podManagementPolicy: Parallel}")
	case strings.HasPrefix(tr.twist, "OnDelete"):
		return workload.With("spec: {updateStrategy: {type: OnDelete}}")
	case strings.HasPrefix(tr.twist, "partition"):
		return workload.With("spec: {updateStrategy: {rollingUpdate: {partition: %d}}}", tr.replicas)
	}
	return workload
}

func (tr *trial) create(w *world) {
	w.Create(fx.New("v1", "Namespace", tr.namespace))
	if tr.storage != "none" {
		volume := fx.Volume(tr.namespace, "nfs: {server: nfs.invalid, path: /"+tr.namespace+"}")
		if tr.storage == "local claim" {
			volume = volume.With("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}", tr.home)
		}
		w.Create(volume)
		w.Create(fx.Claim(tr.key("data"), tr.namespace))
	}
	tr.workload = w.Create(tr.manifest())
}

// entangle does what needs running pods.
func (tr *trial) entangle(w *world) {
	victim := tr.before[len(tr.before)-1]
	owned := func(object fx.Object, owners ...fx.Object) fx.Object {
		var refs []string
		for _, owner := range owners {
			refs = append(refs, fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %s}", owner["apiVersion"], owner["kind"], owner.Name(), owner.UID()))
		}
		return object.With("metadata: {ownerReferences: [%s]}", strings.Join(refs, ", "))
	}
	spare, settings := fx.Claim(tr.key("spare"), ""), fx.New("v1", "ConfigMap", tr.key("settings"))
	switch tr.ownership {
	case "pod":
		w.Create(owned(spare, victim))
	case "pod and workload":
		w.Create(owned(spare, victim, tr.workload))
	case "ConfigMap of the pod":
		w.Create(owned(spare, w.Create(owned(settings, victim))))
	case "other ConfigMap":
		w.Create(owned(spare, w.Create(settings)))
	case "pod of the pod":
		w.Create(owned(spare, w.Create(owned(fx.PendingPod(tr.key("helper"), "spare"), victim))))
	}
	switch data := fx.Claim(tr.key("data"), ""); tr.storage {
	case "terminating claim":
		w.Delete(data)
	case "owned claim":
		w.Patch(data, "metadata: {ownerReferences: %s}", fx.JSON(owned(data, victim).Field("metadata", "ownerReferences")))
	}
	if strings.HasPrefix(tr.twist, "first unready") {
		must(w.t, w.SetStatus(tr.before[0], tr.before[0].Readiness("False", 0)))
	}
	if strings.HasPrefix(tr.twist, "paused") {
		w.Patch(tr.workload, "spec: {paused: true}")
	}
	if strings.HasSuffix(tr.twist, "new template") {
		w.Patch(tr.workload, "spec: {template: {metadata: {labels: {version: new}}}}")
	}
}
