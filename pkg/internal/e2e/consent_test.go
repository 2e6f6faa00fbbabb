package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func withContainer(fields string) fx.Object {
	return webPod.With("spec: {containers: [{name: app, image: %q, %s}]}", fx.Image, fields)
}

func onNode1(pod fx.Object) fx.Object {
	return pod.With("spec: {nodeSelector: {kubernetes.io/hostname: node-1}}")
}

var highPriority = fx.New("scheduling.k8s.io/v1", "PriorityClass", "high").With("value: 1000")

var bigPod = onNode1(withContainer("resources: {requests: {cpu: '40'}}"))

// heldCase is a workload that --yes alone leaves as it is.
type heldCase struct {
	workload fx.Object
	// before and after set the world up around the start of the first pods.
	before, after func(*world)
	// leadsTo are all the kinds of consequence, worst first.
	leadsTo, says string
	// needs are the flags of the suggested command besides --only, or "blocked" if there is none.
	needs string
}

func deployment(pod fx.Object) fx.Object  { return fx.Workload("Deployment", "web", 1, pod) }
func statefulSet(pod fx.Object) fx.Object { return fx.Workload("StatefulSet", "web", 1, pod) }

func creating(objects ...fx.Object) func(*world) {
	return func(w *world) {
		for _, object := range objects {
			w.Create(object)
		}
	}
}

func quota(hard string) func(*world) {
	return func(w *world) {
		created := w.Create(fx.New("v1", "ResourceQuota", "default/team").With("spec: {hard: {%s}}", hard))
		w.Await("the quota", func() bool { return w.Get(created).Field("status", "used") != nil })
	}
}

func service(selector string) fx.Object {
	return fx.New("v1", "Service", "default/web").With("spec: {selector: {%s}, ports: [{port: 443}]}", selector)
}

// webhook matches no request, so that the API server never dials it.
func webhook(policy, resource string) fx.Object {
	return fx.New("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "policy").With(`webhooks: [{
		name: policy.safety.test, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: %s, clientConfig: {service: {namespace: default, name: web}},
		matchConditions: [{name: never, expression: 'false'}], rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [%s]}]}]`, policy, resource)
}

var heldCases = map[string]heldCase{
	"a StatefulSet":            {workload: statefulSet(webPod), leadsTo: "downtime"},
	"Recreate":                 {workload: deployment(webPod).With("spec: {strategy: {type: Recreate}}"), leadsTo: "downtime", says: "allows no extra pod"},
	"a host port":              {workload: deployment(withContainer("ports: [{containerPort: 80, hostPort: 80}]")), leadsTo: "downtime", says: "host port 80/TCP"},
	"it asks to be left alone": {workload: deployment(webPod.Annotate("karpenter.sh/do-not-disrupt", "true")), leadsTo: "downtime", says: "asks not to be evicted"},
	"a fixed IP":               {workload: deployment(webPod.Annotate("cni.projectcalico.org/ipAddrs", `["10.1.0.9"]`)), leadsTo: "downtime", says: "fixed IP"},
	"a Service that selects the leader": {
		workload: deployment(webPod), leadsTo: "downtime", says: "would not have",
		after: func(w *world) {
			w.Create(service("role: leader"))
			w.Patch(w.List("v1", "Pod", "metadata.namespace=default")[0], "metadata: {labels: {role: leader}}")
		},
	},
	"a ReplicaSet that would adopt it": {workload: deployment(webPod), leadsTo: "downtime", says: "would adopt it",
		after: creating(fx.Workload("ReplicaSet", "web", 0, webPod))},

	"a quota that refuses": {workload: deployment(webPod), after: quota("requests.cpu: '4'"),
		leadsTo: "cannot-start downtime", says: "must specify requests.cpu", needs: "--accept cannot-start"},
	"a quota that is just full": {workload: deployment(webPod), after: quota("pods: '1'"), leadsTo: "unknown downtime", says: "only after that pod is deleted"},
	"Pod Security": {workload: statefulSet(webPod), leadsTo: "cannot-start downtime", says: "violates PodSecurity", needs: "--accept cannot-start",
		after: func(w *world) {
			w.Patch(fx.New("v1", "Namespace", "default"), "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}")
		}},
	"a Secret that is gone": {workload: statefulSet(withContainer("envFrom: [{secretRef: {name: settings}}]")),
		before:  func(w *world) { w.user = w.admin },
		leadsTo: "cannot-start downtime", says: "Secret settings, which does not exist", needs: "--accept cannot-start"},

	"a Secret that the role cannot check": {workload: statefulSet(withContainer("envFrom: [{secretRef: {name: settings}}]")),
		leadsTo: "cannot-start downtime", says: "could not be checked", needs: "--accept cannot-start"},
	"a ConfigMap that exists": {workload: statefulSet(withContainer("envFrom: [{configMapRef: {name: present}}]")),
		before: creating(fx.New("v1", "ConfigMap", "default/present")), leadsTo: "downtime"},

	"a ConfigMap that belongs to the pod": {workload: deployment(withContainer("envFrom: [{configMapRef: {name: state}}]")),
		before: func(w *world) { w.user = w.admin },
		after: func(w *world) {
			w.Create(fx.New("v1", "ConfigMap", "default/state").OwnedBy(w.List("v1", "Pod", "metadata.namespace=default")[0]))
		},
		leadsTo: "cannot-start downtime", says: "would be deleted with that pod", needs: "--accept cannot-start"},

	"room for only one": {workload: deployment(bigPod), leadsTo: "downtime", says: "no node has room"},
	"a pod that waits for its room": {workload: statefulSet(bigPod), after: creating(bigPod.With("metadata: {namespace: kube-system, name: batch}")),
		leadsTo: "cannot-start downtime", says: "kube-system/batch is waiting", needs: "--accept cannot-start"},
	"it would preempt": {workload: deployment(bigPod.With("spec: {priorityClassName: high}")),
		before: creating(highPriority), leadsTo: "preempts downtime", needs: "--accept preempts"},
	"it would preempt if another pod took the last place": {
		workload: deployment(onNode1(withContainer("resources: {requests: {cpu: '25'}}")).With("spec: {priorityClassName: high}")),
		before:   creating(highPriority), leadsTo: "downtime", says: "little room left"},
	"it would preempt a pod that avoids it": {workload: deployment(webPod.With("spec: {priorityClassName: high}")), before: creating(highPriority),
		after: creating(fx.PendingPod("kube-system/shy", "node-2").With(`spec: {hostNetwork: true, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
			{topologyKey: kubernetes.io/hostname, namespaceSelector: {}, labelSelector: {matchLabels: {app: web}}}]}}}`)),
		leadsTo: "preempts downtime", says: "kube-system/shy has an anti-affinity", needs: "--accept preempts"},

	"the last backend of a webhook": {workload: statefulSet(webPod), after: creating(service("app: web"), webhook("Fail", "configmaps")),
		leadsTo: "last-backend downtime", needs: "--accept last-backend"},
	"a webhook that its replacement needs": {workload: statefulSet(webPod), after: creating(service("app: web"), webhook("Fail", "pods")),
		leadsTo: "not-recreated downtime", needs: "blocked"},

	"files in its container": {workload: deployment(webPod.Label(testcluster.WrittenLabel, "app")),
		leadsTo: "local-data-lost", says: "container app (1 MiB)", needs: "--accept local-data-lost"},
	"files in its emptyDir": {workload: deployment(webPod.Mounting("emptyDir: {}").Label(testcluster.WrittenLabel, "data")),
		leadsTo: "local-data-lost", says: "emptyDir data", needs: "--accept local-data-lost"},
	"an image that is pulled again": {workload: statefulSet(withContainer("imagePullPolicy: Always")), leadsTo: "comes-back-changed downtime",
		after: func(w *world) {
			pod := w.Find("v1", "Pod", "default/web-0")
			must(w.t, w.SetStatus(pod, pod.With("status: {containerStatuses: [{name: app, ready: true, imageID: 'sha256:1', state: {running: {startedAt: %q}}}]}", fx.Ago(time.Hour))))
		}},
}

func TestWhatYesAloneDoesNotCover(t *testing.T) {
	t.Parallel()
	for name, c := range heldCases {
		t.Run(name, c.run)
	}
}

func (c heldCase) run(t *testing.T) {
	w := controlled(t)
	if c.before != nil {
		c.before(w)
	}
	a := w.startUnmanaged(c.workload)
	if c.after != nil {
		c.after(w)
	}
	var blocked api.Blocked
	// Admission learns of a change a moment after the API has it.
	w.Await("the plan to foresee "+c.leadsTo, func() bool {
		plan := w.repairYesQuickly("--dry-run").plan()
		if len(plan.Blocked) == 1 {
			blocked = plan.Blocked[0]
		}
		return kindsOf(blocked.Consequences) == c.leadsTo
	})
	if !strings.Contains(fx.JSON(blocked.Consequences), c.says) {
		t.Errorf("nothing says %q: %s", c.says, fx.JSON(blocked.Consequences))
	}
	want := strings.TrimSpace(fmt.Sprintf("--only %s %s", blocked.Finding, c.needs))
	if c.needs == "blocked" != (len(blocked.Commands) == 0) || c.needs != "blocked" && !strings.HasSuffix(string(blocked.Commands[0]), want) {
		t.Errorf("want a command that ends in %q: %q", want, blocked.Commands)
	}

	w.repairYesQuickly().exits(1)
	if c.needs != "" {
		w.repairYesQuickly("--only", blocked.Finding, "--accept=unverified-ip,downtime,unknown").exits(1)
	}
	w.wrote()
	a.wantFirstPods()
}

func kindsOf(consequences []api.Consequence) string {
	var kinds []string
	for _, c := range consequences {
		kinds = append(kinds, string(c.Kind))
	}
	return strings.Join(slices.Compact(kinds), " ")
}

func TestTheSuggestedCommandMakesAHeldRepair(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(statefulSet(webPod.Label(testcluster.WrittenLabel, "app")))
	w.run(2, "repair", "--accept=data-erased").says("give a consequence that can be accepted")
	w.shell(0, w.run(1, "repair", "--yes").commands("kubectl safety repair")[0])
	a.wantAllReplaced()
}

func TestASavedPlanCarriesNoConsentAndPrintsTheCommandThatDoes(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(statefulSet(webPod.Label(testcluster.WrittenLabel, "app")))
	command := w.run(1, "repair", "--save", "plan.json").commands("kubectl safety repair")[0]
	w.run(1, "repair", "--plan", "plan.json", "--yes").says("--plan plan.json --only")
	a.wantFirstPods()
	w.shell(0, command)
	a.wantAllReplaced()
}

func TestConsentToOneLossDoesNotCoverAnother(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(statefulSet(webPod.Mounting("emptyDir: {}").Label(testcluster.WrittenLabel, "data")))
	command := w.run(1, "repair", "--save", "plan.json").says("emptyDir data").commands("kubectl safety repair")[0]
	w.Patch(a.first[0], "metadata: {labels: {%s: app}}", testcluster.WrittenLabel)
	w.shell(1, command).says("the plan does not list this consequence", "container app")
	a.wantFirstPods()
}

func TestFilesThatAppearWhileTheReplacementStartsKeepThePod(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(deployment(webPod))
	a.startAs(func(pod fx.Object) fx.Object {
		_ = w.TryPatch(a.first[0], fmt.Sprintf(`{"metadata": {"labels": {%q: "app"}}}`, testcluster.WrittenLabel))
		return a.managed(pod)
	})
	w.run(4, "repair", "--yes").says("container app", "was put back")
	a.wantFirstPods()
}

func TestWithoutKubeletsFilesAreNotTakenToBeAbsent(t *testing.T) {
	w := controlled(t)
	w.startUnmanaged(deployment(webPod))
	w.repairYesQuickly("--dry-run", "--kubelets=off").wantLiftedBy(unmanagedRule, "--accept local-data-lost", "local-data-lost")
}

func TestAnEmptyDirThatTheNewTemplateDropsIsNoScratchSpace(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(statefulSet(webPod.Mounting("emptyDir: {}")).With("spec: {updateStrategy: {type: OnDelete}}"))
	w.Patch(a.workload, "spec: {template: {spec: {volumes: null, containers: [{name: app, image: %q}]}}}", fx.Image)
	w.Patch(a.first[0], "metadata: {labels: {%s: data}}", testcluster.SmallFileLabel)
	w.Await("the new revision", func() bool {
		set := w.Get(a.workload)
		return set.Text("status", "updateRevision") != set.Text("status", "currentRevision")
	})
	w.repairYesQuickly("--dry-run").says("would lose the data in its emptyDir data", "--accept local-data-lost")
}

func TestFilesOfADebugContainerCount(t *testing.T) {
	w := controlled(t)
	a := w.startUnmanaged(deployment(webPod.Label(testcluster.WrittenLabel, "debugger")))
	pod := a.first[0]
	debugger := fx.JSON(fx.Object{}.With("spec: {ephemeralContainers: [{name: debugger, image: %q}]}", fx.Image))
	_, err := w.Resource(pod).Patch(t.Context(), pod.Name(), types.MergePatchType, []byte(debugger), metav1.PatchOptions{}, "ephemeralcontainers")
	must(t, err)
	must(t, w.SetStatus(pod, pod.With("status: {ephemeralContainerStatuses: [{name: debugger, state: {running: {}}}]}")))
	w.run(1, "repair", "--yes").says("container debugger")
	a.wantFirstPods()
}

func TestAnExtraPodOfHighPriorityStartsWhereThereIsAmpleRoom(t *testing.T) {
	w := controlled(t)
	w.Create(highPriority)
	a := w.startUnmanaged(deployment(withContainer("resources: {requests: {cpu: '1'}}").With("spec: {priorityClassName: high}")))
	w.run(0, "repair", "--yes")
	a.wantAllReplaced()
}

func TestWhatAnInitContainerHasFetchedCounts(t *testing.T) {
	const validator = "linkerd-network-validator"
	w := controlled(t)
	fetching := webPod.Mounting("emptyDir: {}").Meshed("linkerd-proxy", "").With(`spec: {initContainers: [
		{name: fetch, image: %[1]q, volumeMounts: [{name: data, mountPath: /data}]}, {name: %[2]s, image: %[1]q}]}`, fx.Image, validator)
	for _, k := range w.kubelets {
		k.OnStart(func(pod fx.Object) fx.Object {
			if pod.Namespace() != "default" {
				return pod.RunningFor(time.Hour)
			}
			failing := pod.FailingInit(validator, 95)
			statuses, _ := failing.Field("status", "initContainerStatuses").([]any)
			return failing.With("status: {initContainerStatuses: [{name: fetch, state: {terminated: {exitCode: 0}}}, %s]}", fx.JSON(statuses[0]))
		})
		w.awaitPhase(w.Create(fx.Installer("linkerd-cni", k.Node.Name()).With("spec: {hostNetwork: true}")), "Running")
	}
	w.Create(statefulSet(fetching))
	w.Await("the validator to fail", func() bool { return strings.Contains(fx.JSON(w.Find("v1", "Pod", "default/web-0")), `"exitCode":95`) })
	w.run(1, "repair", "--yes", "--rules=linkerd.validator-failed").says("would lose any data in its emptyDir data", "with a running container")
	w.wrote()
}

func TestAFenceSaysThatAReplacementMayPreempt(t *testing.T) {
	w := simulated(t)
	w.Create(highPriority)
	w.Create(fx.Pod("bystander", "node-1"))
	dead := w.Create(fx.Node("node-9").Readiness("Unknown", time.Hour))
	urgent := fx.Pod("db-0", dead.Name()).With("spec: {priorityClassName: high}")
	w.Create(urgent.OwnedBy(w.Create(fx.Workload("StatefulSet", "db", 1, urgent.With("metadata: {name: db}, spec: {nodeName: null}")))))
	w.run(1, "repair", "--dry-run", "--powered-off=node-9", "--fence", "--kubelets=off", "--accept-uninspected=node-9").says("lower priority to make room for the replacement of default/db-0")
}
