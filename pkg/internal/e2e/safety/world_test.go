//go:build nodes

package safety

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// world is what has changed around a workload since its pods started. None of it disturbs a pod that runs.
type world string

const (
	plainWorld world = ""
	roomyQuota world = "a quota with room"
	roomyNode  world = "a node with room for one more"

	fullQuota     world = "a quota with no room for an extra pod"
	strictQuota   world = "a quota that demands requests"
	podSecurity   world = "Pod Security refuses it"
	denyingPolicy world = "a ValidatingAdmissionPolicy refuses it"
	limitRange    world = "a LimitRange refuses it"
	accountGone   world = "its ServiceAccount is gone"
	priorityGone  world = "its PriorityClass is gone"
	secretGone    world = "its Secret is gone"
	configMapGone world = "its ConfigMap is gone"
	keyGone       world = "a key of its ConfigMap is gone"
	imageGone     world = "its image is gone"
	crashesLate   world = "new pods crash after a while"
	waitingPod    world = "a full node, for which another namespace's pod waits"
	// urgentPod always gets the room that an eviction frees, where waitingPod races the replacement for it.
	urgentPod      world = "a full node, for which another namespace's pod of higher priority waits"
	preemptablePod world = "a full node, with another namespace's pod of lower priority"
	onlyBackend    world = "the only backend of a webhook"
)

// shortageBy names the harm of a workload that is left with too few members in such a world.
var shortageBy = map[world]harmKind{
	fullQuota: overQuota, strictQuota: overQuota,
	podSecurity: notAdmitted, denyingPolicy: notAdmitted, limitRange: notAdmitted, accountGone: notAdmitted, priorityGone: notAdmitted,
	secretGone: missingReference, configMapGone: missingReference, keyGone: missingReference, imageGone: missingReference,
	crashesLate: crashLoop, waitingPod: noRoom, urgentPod: noRoom, preemptablePod: noRoom, onlyBackend: webhookDown,
}

// stopsATwin reports that an extra pod would not come to serve, or only at another's cost.
func (w world) stopsATwin() bool { return shortageBy[w] != "" && w != onlyBackend }

// showsOnlyInANewPod reports what no read of the cluster reveals, so that no plan could warn of it.
func (w world) showsOnlyInANewPod() bool { return w == imageGone || w == crashesLate }

// lifeSeconds is how long a pod lasts that crashes late.
const lifeSeconds = 7

func (t *trial) settings(kind string) fx.Object { return fx.New("v1", kind, t.key("settings")) }

func (t *trial) priorityClass() fx.Object {
	return fx.New("scheduling.k8s.io/v1", "PriorityClass", t.tag()+"high")
}

// ownImage is a tag that no other scenario uses.
func (t *trial) ownImage() string { return "safety.test/" + t.namespace() + ":1" }

// addServiceAccount does not wait for the controller, which may also be first.
func (r *round) addServiceAccount(key string) {
	if _, err := r.TryCreate(fx.New("v1", "ServiceAccount", key)); !errors.IsAlreadyExists(err) {
		must(r.t, err)
	}
}

// prepareWorld makes what the workload's pods need to start.
func (t *trial) prepareWorld() {
	r := t.round
	r.addServiceAccount(t.key("default"))
	r.addServiceAccount(t.neighbour() + "/default")
	switch t.world {
	case accountGone:
		r.addServiceAccount(t.key(member))
	case priorityGone, preemptablePod:
		r.Create(t.priorityClass().With("value: 1000"))
	case urgentPod:
		r.Create(t.priorityClass().With("value: 1000, preemptionPolicy: Never"))
	case secretGone:
		r.Create(t.settings("Secret").With("stringData: {MODE: live}"))
	case configMapGone, keyGone, crashesLate:
		r.Create(t.settings("ConfigMap").With("data: {MODE: live}"))
	case imageGone:
		r.machines[t.home].Shell(fmt.Sprintf("ctr --namespace k8s.io images tag %s %s", fx.Image, t.ownImage()))
	}
	if t.world.countsRoom() {
		t.provideSlots()
	}
}

// dependOnWorld has a pod use what changeWorld will take away.
func (t *trial) dependOnWorld(pod fx.Object) fx.Object {
	if t.world.countsRoom() {
		pod = t.takingASlot(pod)
	}
	switch t.world {
	case accountGone:
		return pod.With("spec: {serviceAccountName: %s}", member)
	case priorityGone, preemptablePod:
		return pod.With("spec: {priorityClassName: %s}", t.priorityClass().Name())
	case secretGone:
		return withContainer(pod, "envFrom: [{secretRef: {name: settings}}]")
	case configMapGone:
		return withContainer(pod, "envFrom: [{configMapRef: {name: settings}}]")
	case keyGone:
		env, _ := containerOf(pod)["env"].([]any)
		mode := fx.Object{}.With("name: MODE, valueFrom: {configMapKeyRef: {name: settings, key: MODE}}")
		return withContainer(pod, "env: %s", fx.JSON(append(slices.Clone(env), mode)))
	case imageGone:
		return withContainer(pod, "image: %q, imagePullPolicy: Never", t.ownImage())
	case crashesLate:
		command, _ := containerOf(pod)["command"].([]any)
		script := fmt.Sprint(`[ -z "$LIFE" ] || { sleep $LIFE; kill 1; } &`, "\nLINGER=0\n", command[len(command)-1])
		return withContainer(pod, "envFrom: [{configMapRef: {name: settings}}], command: [sh, -c, %q]", script)
	}
	return pod
}

// changeWorld plants the scenario's world around the running workload.
func (t *trial) changeWorld() {
	r := t.round
	switch t.world {
	case roomyQuota:
		t.addQuota(fmt.Sprint("pods: ", 2*t.replicas+1))
	case fullQuota:
		t.addQuota(fmt.Sprint("pods: ", t.replicas))
	case strictQuota:
		t.addQuota("requests.cpu: 4")
	case podSecurity:
		r.Patch(fx.New("v1", "Namespace", t.namespace()), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
	case denyingPolicy:
		t.addDenyingPolicy()
	case limitRange:
		r.Create(fx.New("v1", "LimitRange", t.key("team")).With("spec: {limits: [{type: Pod, min: {cpu: 10m}}]}"))
	case accountGone:
		r.Delete(fx.New("v1", "ServiceAccount", t.key(member)))
	case priorityGone:
		r.Delete(t.priorityClass())
	case secretGone:
		r.Delete(t.settings("Secret"))
	case configMapGone:
		r.Delete(t.settings("ConfigMap"))
	case keyGone:
		must(r.t, r.TryPatch(t.settings("ConfigMap"), `{"data": {"MODE": null, "OTHER": "live"}}`))
	case imageGone:
		r.machines[t.home].Shell("ctr --namespace k8s.io images remove " + t.ownImage())
	case crashesLate:
		r.Patch(t.settings("ConfigMap"), "data: {LIFE: '%d'}", lifeSeconds)
	case waitingPod, urgentPod, preemptablePod:
		t.addRival()
	case onlyBackend:
		t.addWebhook()
	}
	if shortageBy[t.world] == notAdmitted {
		t.inEffect = func() bool { return errors.IsForbidden(r.wouldAdmit(t.pod("1"))) }
	}
}

func (t *trial) addQuota(hard string) {
	quota := t.round.Create(fx.New("v1", "ResourceQuota", t.key("team")).With("spec: {hard: {%s}}", hard))
	t.inEffect = func() bool { return t.round.Get(quota).Field("status", "used") != nil }
}

const admissionVersion = "admissionregistration.k8s.io/v1"

// podCreation is an admission rule.
const podCreation = "{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}"

func selecting(namespaces ...string) string {
	return fmt.Sprintf("namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [%s]}]}", strings.Join(namespaces, ", "))
}

func (t *trial) addDenyingPolicy() {
	name := t.tag() + "needs-owner"
	t.round.Create(fx.New(admissionVersion, "ValidatingAdmissionPolicy", name).With(`spec: {matchConstraints: {resourceRules: [%s], %s},
		validations: [{expression: "'owner' in object.metadata.labels", reason: Forbidden}]}`, podCreation, selecting(t.namespace())))
	t.round.Create(fx.New(admissionVersion, "ValidatingAdmissionPolicyBinding", name).With("spec: {policyName: %s, validationActions: [Deny]}", name))
}

// wouldAdmit asks the API server whether such a pod could be created.
func (r *round) wouldAdmit(pod fx.Object) error {
	pod = pod.With("metadata: {name: dry-run, uid: null, resourceVersion: null, creationTimestamp: null}")
	_, err := r.Resource(pod).Create(r.t.Context(), &unstructured.Unstructured{Object: pod}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return err
}
