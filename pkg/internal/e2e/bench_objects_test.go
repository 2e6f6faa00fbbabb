//go:build bench

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// The shape of the generated cluster. Pods of one workload differ in name, address, node, token volume and times.
const (
	podsPerNode      = 30
	podsPerWorkload  = 10
	podsPerNamespace = 300
	podsPerVolume    = 10
	// podsPerRecentStart says how many pods there are for each that still has its four events.
	podsPerRecentStart = 20
)

func typed[T any](object fx.Object) *T {
	value := new(T)
	if err := json.Unmarshal([]byte(fx.JSON(object)), value); err != nil {
		panic(err)
	}
	return value
}

func digest(seed string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(seed))) }

func uidOf(seed string) types.UID {
	d := digest(seed)
	return types.UID(d[:8] + "-" + d[8:12] + "-" + d[12:16] + "-" + d[16:20] + "-" + d[20:32])
}

func identify(meta *metav1.ObjectMeta, namespace, name string) {
	meta.Namespace, meta.Name, meta.UID, meta.ResourceVersion = namespace, name, uidOf(namespace+"/"+name), ""
}

// managed is managedFields of about the size that real controllers leave.
func managed(object fx.Object, fields int) fx.Object {
	var entries []string
	for i := range fields {
		entries = append(entries, fmt.Sprintf(`"f:field%d": {".": {}, "f:name": {}, "f:value": {}}`, i))
	}
	entry := `{manager: %s, operation: Update, apiVersion: v1, fieldsType: FieldsV1, fieldsV1: {` + strings.Join(entries, ",") + `}}`
	return object.With("metadata: {managedFields: ["+entry+", "+entry+"]}", "kube-controller-manager", "kubelet")
}

var podTemplate = typed[corev1.Pod](managed(fx.Pod("a", "a"), 30).With(`
	metadata: {annotations: {prometheus.io/scrape: 'true', prometheus.io/port: '9090'}},
	spec: {terminationGracePeriodSeconds: 30, restartPolicy: Always, dnsPolicy: ClusterFirst, serviceAccountName: default, schedulerName: default-scheduler, securityContext: {},
		tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300},
			{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}],
		volumes: [{name: token, projected: {sources: [{serviceAccountToken: {path: token, expirationSeconds: 3607}}, {configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}},
			{downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}}]}}, {name: config, configMap: {name: settings}}],
		containers: [{name: app, image: a, args: [--listen=:8080, --log-level=info], ports: [{name: http, containerPort: 8080, protocol: TCP}],
			env: [{name: DATABASE_URL, value: 'postgres://db.shop.svc.cluster.local:5432/shop'}, {name: CACHE_URL, value: 'redis://cache.shop.svc.cluster.local:6379'},
				{name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}],
			resources: {requests: {cpu: 100m, memory: 128Mi}, limits: {memory: 256Mi}},
			readinessProbe: {periodSeconds: 10, httpGet: {path: /ready, port: http}}, livenessProbe: {periodSeconds: 10, httpGet: {path: /live, port: http}},
			volumeMounts: [{name: token, readOnly: true, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}, {name: config, mountPath: /etc/app}]}]},
	status: {qosClass: Burstable, conditions: [{type: PodReadyToStartContainers, status: 'True'}, {type: Initialized, status: 'True'}, {type: Ready, status: 'True'},
		{type: ContainersReady, status: 'True'}, {type: PodScheduled, status: 'True'}]}`))

var nodeTemplate = typed[corev1.Node](managed(fx.Node("a").Aged(30*24*time.Hour), 25))

// offset is the nth address after a base.
func offset(base string, n int) string {
	raw := netip.MustParseAddr(base).As4()
	sum := int(raw[1])<<16 + int(raw[2])<<8 + int(raw[3]) + n
	return fmt.Sprintf("%d.%d.%d.%d", raw[0], sum>>16, sum>>8&255, sum&255)
}

// crowd generates a healthy cluster.
type crowd struct {
	pods int
	// twoContainers gives every pod a second container.
	twoContainers bool
	// unlike gives every pod labels, an owner, an image and a container name of its own.
	unlike bool
}

// workloadSize is how many pods are made from one template.
func (c crowd) workloadSize() int {
	if c.unlike {
		return 1
	}
	return podsPerWorkload
}

func (c crowd) nodes() int { return c.pods / podsPerNode }

func nodeName(n int) string { return fmt.Sprintf("worker-%05d", n) }

func (c crowd) pod(i int) *corev1.Pod {
	pod := podTemplate.DeepCopy()
	app := fmt.Sprint("service-", i/c.workloadSize())
	hash, unique := digest(app)[:10], digest(fmt.Sprint(i))
	identify(&pod.ObjectMeta, fmt.Sprint("team-", i/podsPerNamespace), app+"-"+hash+"-"+unique[:5])
	pod.Labels = map[string]string{"app.kubernetes.io/name": app, "app.kubernetes.io/part-of": pod.Namespace, "pod-template-hash": hash}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: app + "-" + hash, UID: uidOf(app), Controller: new(true)}}
	pod.Spec.NodeName = nodeName(i % c.nodes())
	container, status := &pod.Spec.Containers[0], &pod.Status.ContainerStatuses[0]
	container.Image = "safety.test/" + app + ":1.2.3"
	pod.Spec.Volumes[0].Name, container.VolumeMounts[0].Name = "kube-api-access-"+unique[5:10], "kube-api-access-"+unique[5:10]
	if i%podsPerVolume == 0 {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: fmt.Sprint("data-", i)}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "data", VolumeSource: source})
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "data", MountPath: "/data"})
	}
	status.Image, status.ImageID, status.ContainerID = container.Image, container.Image+"@sha256:"+digest(app), "containerd://"+unique
	if c.unlike {
		container.Name, status.Name = app, app
	}
	startAtItsOwnTime(pod, i)
	pod.Status.PodIP = offset("10.64.0.0", i%c.nodes()*64+i/c.nodes()+2)
	pod.Status.PodIPs = []corev1.PodIP{{IP: pod.Status.PodIP}}
	if c.twoContainers {
		second, secondStatus := *container, *status
		second.Name, secondStatus.Name, secondStatus.ContainerID = "agent", "agent", "containerd://"+digest(unique)
		secondStatus.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(status.State.Running.StartedAt.Add(time.Duration(i%3) * time.Second))}
		pod.Spec.Containers, pod.Status.ContainerStatuses = append(pod.Spec.Containers, second), append(pod.Status.ContainerStatuses, secondStatus)
	}
	return pod
}

// startAtItsOwnTime gives each pod its own second of creation. The pods of a workload also differ in how long they take to start and to be Ready.
func startAtItsOwnTime(pod *corev1.Pod, i int) {
	created := pod.CreationTimestamp.Add(-time.Minute - time.Duration(i)*time.Second)
	started := created.Add(time.Duration(1+i%17) * time.Second)
	ready := started.Add(time.Duration(2+i%13) * time.Second)
	pod.CreationTimestamp = metav1.NewTime(created)
	pod.Status.ContainerStatuses[0].State.Running.StartedAt = metav1.NewTime(started)
	for n, condition := range pod.Status.Conditions {
		since := started
		if condition.Type == corev1.PodReady || condition.Type == corev1.ContainersReady {
			since = ready
		}
		pod.Status.Conditions[n].LastTransitionTime = metav1.NewTime(since)
	}
}

// node has no address, so nothing can be dialled.
func (c crowd) node(n int) *corev1.Node {
	node := nodeTemplate.DeepCopy()
	identify(&node.ObjectMeta, "", nodeName(n))
	node.Labels = map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelTopologyZone: fmt.Sprint("zone-", n%3)}
	node.Spec.PodCIDR = offset("10.64.0.0", n*64) + "/26"
	for i := n; i < c.pods; i += c.nodes() {
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{"safety.test/service@sha256:" + digest(fmt.Sprint(i))}})
		if name := corev1.UniqueVolumeName(fmt.Sprint("kubernetes.io/csi/disk.csi.test^vol-", i)); i%podsPerVolume == 0 {
			node.Status.VolumesInUse = append(node.Status.VolumesInUse, name)
			node.Status.VolumesAttached = append(node.Status.VolumesAttached, corev1.AttachedVolume{Name: name})
		}
	}
	return node
}

var (
	claimTemplate      = typed[corev1.PersistentVolumeClaim](managed(fx.Claim("a", "a"), 6))
	volumeTemplate     = typed[corev1.PersistentVolume](managed(fx.Volume("a", fx.CSI("a")).BoundTo(fx.Claim("a", "a")).Policy("Delete"), 8))
	deploymentTemplate = typed[appsv1.Deployment](managed(fx.Workload("Deployment", "a", podsPerWorkload, fx.Pod("a", "")), 30))
	replicaSetTemplate = typed[appsv1.ReplicaSet](managed(fx.Workload("ReplicaSet", "a", podsPerWorkload, fx.Pod("a", "")), 30))
	eventTemplate      = typed[corev1.Event](managed(fx.Event(fx.Pod("a", "a"), "a", "a"), 3))
	leaseTemplate      = typed[coordinationv1.Lease](fx.Lease("a", 0))
	attachmentTemplate = typed[storagev1.VolumeAttachment](managed(fx.Attachment("a", "a"), 3))
)

// storage takes an object with its key in etcd.
type storage func(key string, object runtime.Object)

func (put storage) pod(pod *corev1.Pod) { put("pods/"+pod.Namespace+"/"+pod.Name, pod) }

func (put storage) workloadOf(pod *corev1.Pod) {
	app := pod.Labels["app.kubernetes.io/name"]
	deployment, set := deploymentTemplate.DeepCopy(), replicaSetTemplate.DeepCopy()
	identify(&deployment.ObjectMeta, pod.Namespace, app)
	identify(&set.ObjectMeta, pod.Namespace, pod.OwnerReferences[0].Name)
	set.UID = pod.OwnerReferences[0].UID
	set.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: app, UID: deployment.UID, Controller: new(true)}}
	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: *pod.Spec.DeepCopy()}
	template.Spec.NodeName, template.Spec.Volumes = "", template.Spec.Volumes[1:]
	set.Spec.Template, set.Spec.Selector.MatchLabels = template, pod.Labels
	deployment.Spec.Template, deployment.Spec.Selector.MatchLabels = template, pod.Labels
	put("deployments/"+pod.Namespace+"/"+deployment.Name, deployment)
	put("replicasets/"+pod.Namespace+"/"+set.Name, set)
}

func (put storage) startOf(pod *corev1.Pod) {
	for reason, message := range map[string]string{
		"Scheduled": "Successfully assigned " + pod.Namespace + "/" + pod.Name + " to " + pod.Spec.NodeName,
		"Pulled":    "Container image " + pod.Spec.Containers[0].Image + " already present on machine",
		"Created":   "Created container: app", "Started": "Started container app",
	} {
		event := eventTemplate.DeepCopy()
		identify(&event.ObjectMeta, pod.Namespace, pod.Name+"."+digest(reason)[:16])
		event.InvolvedObject.Namespace, event.InvolvedObject.Name, event.InvolvedObject.UID = pod.Namespace, pod.Name, pod.UID
		event.InvolvedObject.FieldPath, event.Reason, event.Message, event.Source.Host = "spec.containers{app}", reason, message, pod.Spec.NodeName
		put("events/"+event.Namespace+"/"+event.Name, event)
	}
}

// each yields every object.
func (c crowd) each(yield storage) {
	for n := range c.nodes() {
		yield("minions/"+nodeName(n), c.node(n))
		yield.lease(n)
	}
	for i := range c.pods {
		pod := c.pod(i)
		yield.pod(pod)
		if i%podsPerNamespace == 0 {
			namespace := typed[corev1.Namespace](fx.New("v1", "Namespace", "a"))
			identify(&namespace.ObjectMeta, "", pod.Namespace)
			yield("namespaces/"+namespace.Name, namespace)
		}
		if i%podsPerWorkload == 1 {
			yield.workloadOf(pod)
		}
		if i%podsPerRecentStart == 1 {
			yield.startOf(pod)
		}
		if i%podsPerVolume != 0 {
			continue
		}
		claim, volume, attachment := claimTemplate.DeepCopy(), volumeTemplate.DeepCopy(), attachmentTemplate.DeepCopy()
		identify(&claim.ObjectMeta, pod.Namespace, fmt.Sprint("data-", i))
		identify(&volume.ObjectMeta, "", "pvc-"+string(claim.UID))
		identify(&attachment.ObjectMeta, "", "csi-"+digest(volume.Name))
		claim.Spec.VolumeName, volume.Spec.CSI.VolumeHandle = volume.Name, fmt.Sprint("vol-", i)
		volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name, volume.Spec.ClaimRef.UID = claim.Namespace, claim.Name, claim.UID
		attachment.Spec.NodeName, attachment.Spec.Source.PersistentVolumeName = pod.Spec.NodeName, &volume.Name
		yield("persistentvolumeclaims/"+claim.Namespace+"/"+claim.Name, claim)
		yield("persistentvolumes/"+volume.Name, volume)
		yield("volumeattachments/"+attachment.Name, attachment)
	}
}

func (put storage) lease(node int) {
	lease := leaseTemplate.DeepCopy()
	identify(&lease.ObjectMeta, corev1.NamespaceNodeLease, nodeName(node))
	lease.Spec.RenewTime = new(metav1.NewMicroTime(time.Now().Add(2 * time.Hour))) // For a scan, it stands for all later renewals.
	put("leases/"+lease.Namespace+"/"+lease.Name, lease)
}
