package e2e

import (
	"fmt"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// scene is a workload in a namespace of its own, and what is applied to it.
type scene struct {
	namespace string
	objects   []fx.Object
	// pods is how many run before the change.
	pods      int
	manifests []fx.Object
	// unchanged marks a scene in which the change must do nothing.
	unchanged bool
}

// sceneName is the namespace of a scene, and begins the names of its PVs.
type sceneName string

func (ns sceneName) key(name string) string { return string(ns) + "/" + name }

func (ns sceneName) volume(claim, policy string) fx.Object {
	name := string(ns) + "-" + claim
	return fx.Volume(name, "nfs: {server: nfs.invalid, path: /"+name+"}").Policy(policy)
}

func (ns sceneName) storage(claim, policy string) []fx.Object {
	volume := ns.volume(claim, policy)
	return []fx.Object{volume, fx.Claim(ns.key(claim), volume.Name())}
}

// podFor is a pod that may run on some nodes.
func podFor(nodes string) fx.Object {
	return fx.PendingPod("app", "").With(`spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		{nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}}}`, nodes)
}

// apart keeps the pods of a workload on different nodes.
func apart(pod fx.Object) fx.Object {
	return pod.With(`spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
		[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: app}}}]}}}`)
}

const newImage = "template: {spec: {containers: [{name: app, image: new}]}}"

// setScene is a StatefulSet of two, whose PVs have one policy before the change. A manifest sets another for the second, unless that is "".
func setScene(ns sceneName, before, after, change string) scene {
	workload := fx.Workload("StatefulSet", ns.key("app"), 2, podFor("open")).With(`spec: {
		persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}`)
	objects := append(ns.storage("data-app-0", before), ns.storage("data-app-1", before)...)
	s := scene{namespace: string(ns), pods: 2, objects: append(objects, workload)}
	if after != "" {
		s.manifests = append(s.manifests, ns.volume("data-app-1", after))
	}
	s.manifests = append(s.manifests, workload.With("spec: {%s}", change))
	return s
}

// workloadScene is a workload with a PVC. Its manifest is applied with a change, unless that is "".
func workloadScene(ns sceneName, kind string, count int, pod fx.Object, change string) scene {
	workload := fx.Workload(kind, ns.key("app"), count, pod.Using("data"))
	s := scene{namespace: string(ns), pods: count, objects: append(ns.storage("data", "Delete"), workload)}
	if change != "" {
		s.manifests = []fx.Object{workload.With("spec: {%s}", change)}
	}
	return s
}

// jobScene is a Job with one pod on a node that goes, and one on a node that stays. Each pod comes to own a PVC.
func jobScene(ns sceneName, home, spec string) scene {
	job := fx.Workload("Job", ns.key("app"), 2, apart(podFor(home+", open, spare"))).With(`apiVersion: batch/v1,
		spec: {selector: null, replicas: null, parallelism: 2, completions: 2, template: {spec: {restartPolicy: Never}}, %s}`, spec)
	return scene{namespace: string(ns), pods: 2, objects: []fx.Object{job}}
}

// startingWith adds to the spec that the workload has before the change.
func (s scene) startingWith(spec string) scene {
	workload := &s.objects[len(s.objects)-1]
	*workload = workload.With("spec: {%s}", spec)
	return s
}

func (s scene) quiet() scene {
	s.unchanged = true
	return s
}

// scenes start on the nodes open, drained-1, drained-2 and fenced. The node spare joins once their pods run.
func scenes() []scene {
	const image = "template: {spec: {containers: [{name: app, image: new, volumeMounts: [{name: data, mountPath: /data}]}]}}"
	const indexed = "completionMode: Indexed, backoffLimitPerIndex: "
	all := []scene{
		setScene("shrinks", "Delete", "", "replicas: 1"),
		setScene("shrinks-under-retain", "Retain", "", "replicas: 1"),
		setScene("sets-delete-and-shrinks", "Retain", "Delete", "replicas: 1"),
		setScene("sets-retain-and-shrinks", "Delete", "Retain", "replicas: 1"),
		setScene("keeps-its-claims", "Delete", "", "replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Retain}"),
		setScene("omits-replicas", "Delete", "", "replicas: null").quiet(),
		setScene("rolls", "Delete", "", newImage),
		setScene("rolls-a-partition", "Delete", "", newImage+", updateStrategy: {rollingUpdate: {partition: 1}}"),
		setScene("rolls-on-delete", "Delete", "", newImage).startingWith("updateStrategy: {type: OnDelete}").quiet(),
		workloadScene("deployment-rolls", "Deployment", 2, podFor("open"), image),
		workloadScene("deployment-pauses", "Deployment", 1, podFor("open"), image+", paused: true").quiet(),
		workloadScene("deployment-stops", "Deployment", 2, podFor("open"), "replicas: 0"),
		workloadScene("replicaset-is-edited", "ReplicaSet", 1, podFor("open"), image).quiet(),
		workloadScene("daemon-rolls", "DaemonSet", 1, podFor("open"), image),

		workloadScene("moves", "Deployment", 1, podFor("drained-1, spare"), ""),
		workloadScene("member-moves", "StatefulSet", 1, podFor("drained-1, spare"), ""),
		workloadScene("cannot-move", "Deployment", 1, podFor("drained-1, drained-2"), ""),
		workloadScene("one-node-for-two", "Deployment", 2, apart(podFor("drained-1, drained-2, spare")), ""),
		workloadScene("daemon-stays", "DaemonSet", 1, podFor("drained-1"), "").quiet(),
		workloadScene("is-pinned-to-the-drained", "StatefulSet", 1, podFor("drained-1, spare"), "template: {spec: {nodeSelector: {kubernetes.io/hostname: drained-1}}}"),
		{namespace: "bare", pods: 1, objects: []fx.Object{fx.PendingPod("bare/app", "drained-1")}},
	}
	for _, home := range []string{"drained-1", "fenced"} {
		for name, spec := range map[string]string{
			"no-retry":    "backoffLimit: 0, podReplacementPolicy: Failed",
			"a-retry":     "backoffLimit: 1, podReplacementPolicy: Failed",
			"fail-job":    onDisruption("FailJob"),
			"ignore":      "backoffLimit: 0, " + onDisruption("Ignore"),
			"exit-code":   "podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [143]}}]}",
			"index":       indexed + "0",
			"index-retry": indexed + "1",
			"all-indexes": indexed + "0, maxFailedIndexes: 0",
		} {
			all = append(all, jobScene(sceneName(fmt.Sprintf("job-%s-%s", home, name)), home, spec))
		}
	}
	return all
}
