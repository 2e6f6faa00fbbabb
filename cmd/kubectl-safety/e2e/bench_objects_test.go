//go:build bench

package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"
	"time"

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

var nodeTemplate = typed[corev1.Node](managed(fx.Node("a"), 25))

// offset is the nth address after a base.
func offset(base string, n int) string {
	raw := netip.MustParseAddr(base).As4()
	sum := int(raw[1])<<16 + int(raw[2])<<8 + int(raw[3]) + n
	return fmt.Sprintf("%d.%d.%d.%d", raw[0], sum>>16, sum>>8&255, sum&255)
}

// crowd generates a healthy cluster of this many pods.
type crowd int

func (c crowd) nodes() int { return int(c) / podsPerNode }

func nodeName(n int) string { return fmt.Sprintf("worker-%05d", n) }

func (c crowd) pod(i int) *corev1.Pod {
	pod := podTemplate.DeepCopy()
	app := fmt.Sprint("service-", i/podsPerWorkload)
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
	started := metav1.NewTime(pod.CreationTimestamp.Add(time.Duration(i) * 100 * time.Millisecond))
	status.State.Running.StartedAt, status.Image, status.ImageID, status.ContainerID = started, container.Image, container.Image+"@sha256:"+digest(app), "containerd://"+unique
	for n := range pod.Status.Conditions {
		pod.Status.Conditions[n].LastTransitionTime = started
	}
	pod.Status.PodIP = offset("10.64.0.0", i%c.nodes()*64+i/c.nodes()+2)
	pod.Status.PodIPs = []corev1.PodIP{{IP: pod.Status.PodIP}}
	return pod
}

// node has no address, so nothing can be dialled.
func (c crowd) node(n int) *corev1.Node {
	node := nodeTemplate.DeepCopy()
	identify(&node.ObjectMeta, "", nodeName(n))
	node.Labels = map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelTopologyZone: fmt.Sprint("zone-", n%3)}
	node.Spec.PodCIDR = offset("10.64.0.0", n*64) + "/26"
	for i := n; i < int(c); i += c.nodes() {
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
	attachmentTemplate = typed[storagev1.VolumeAttachment](managed(fx.Attachment("a", "a"), 3))
)

// each yields every object with its key in the store.
func (c crowd) each(yield func(key string, object runtime.Object)) {
	for n := range c.nodes() {
		yield("minions/"+nodeName(n), c.node(n))
	}
	for i := range int(c) {
		pod := c.pod(i)
		yield("pods/"+pod.Namespace+"/"+pod.Name, pod)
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

// planted is what makes a crowd sick: every fifth pod is meshed and has a second address, and some are broken.
type planted struct {
	builtIn func(key string, object runtime.Object)
	custom  func(key string, object fx.Object)
	want    []string
}

func (p *planted) pod(pod *corev1.Pod) { p.builtIn("pods/"+pod.Namespace+"/"+pod.Name, pod) }

func (p *planted) expect(rule, subject string) { p.want = append(p.want, rule+" "+subject) }

func (c crowd) plant(p *planted) {
	passed := typed[corev1.Pod](fx.Pod("a", "a").Meshed(linkerdProxy, linkerdValidator).PassedInit(linkerdValidator, 30*time.Minute))
	failed := typed[corev1.Pod](fx.PendingPod("a", "a").FailingInit(linkerdValidator, 95))
	installer := typed[corev1.Pod](fx.Installer("linkerd-cni", "a"))
	for n := range c.nodes() {
		identify(&installer.ObjectMeta, "kube-system", "linkerd-cni-"+nodeName(n))
		installer.Spec.NodeName = nodeName(n)
		p.pod(installer)
	}
	const perPool, leaksPerPool = 1000, 40
	for first := 0; first < int(c); first += 5 * perPool {
		base := offset("172.16.0.0", first/(5*perPool)*2048)
		record, allocations := fx.Pool(base+"/21"), map[string]any{}
		for key := 1; key <= perPool+leaksPerPool; key++ {
			ip, holder := offset(base, key), fmt.Sprint("default/gone-", first+key)
			if i := first + 5*key - 4; key <= perPool && i < int(c) {
				pod := c.pod(i)
				holder = pod.Namespace + "/" + pod.Name
				pod.Annotations["k8s.v1.cni.cncf.io/network-status"] = fmt.Sprintf(`[{"name":"default/macvlan","interface":"net1","ips":[%q]}]`, ip)
				pod.Spec.InitContainers, pod.Spec.Containers = passed.Spec.InitContainers, append(pod.Spec.Containers, passed.Spec.Containers[1])
				if pod.Status.InitContainerStatuses = passed.Status.InitContainerStatuses; key%250 == 0 {
					pod.Status = failed.Status
					p.expect("linkerd.validator-failed", holder)
				}
				p.pod(pod)
			} else {
				p.expect("whereabouts.orphan", fmt.Sprintf("kube-system/%s/%d", record.Name(), key))
			}
			allocations[fmt.Sprint(key)] = map[string]any{"id": digest(ip), "podref": holder, "ifname": "net1"}
			p.custom("whereabouts.cni.cncf.io/overlappingrangeipreservations/kube-system/"+ip, fx.Reservation(ip, holder))
		}
		record["spec"] = map[string]any{"range": base + "/21", "allocations": allocations}
		p.custom("whereabouts.cni.cncf.io/ippools/kube-system/"+record.Name(), record)
	}
	for i := 0; i < int(c); i += 1500 {
		writer, twin := c.pod(i+2), c.pod(i+3)
		writer.Spec.Volumes, writer.Spec.Containers[0].VolumeMounts = c.pod(i).Spec.Volumes, c.pod(i).Spec.Containers[0].VolumeMounts
		twin.Status.PodIP, twin.Status.PodIPs = c.pod(i+4).Status.PodIP, nil
		p.pod(writer)
		p.pod(twin)
		p.expect("volume.double-mount", fmt.Sprint("disk.csi.test:vol-", i))
		p.expect("network.duplicate-ip", twin.Status.PodIP)
	}
}
