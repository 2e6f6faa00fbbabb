package pod_test

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
	"github.com/kubectl-safety/kubectl-safety/plugins/pod"
)

func TestMain(m *testing.M) { ruletest.Main(m, all.Plugins(), pod.Plugin()) }

type (
	cases   = map[string]ruletest.Case
	objects = ruletest.Objects
)

const (
	noPlugin = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized"
	pleg     = "PLEG is not healthy: pleg was last seen active 17m2.4s ago; threshold is 3m0s"
)

var (
	creating  = fx.PendingPod("app", "node-1").Waiting("ContainerCreating", "")
	daemonSet = fx.Workload("DaemonSet", "agent", 0, creating)
	daemon    = fx.PendingPod("agent-1", "node-1").Waiting("ContainerCreating", "").OwnedBy(daemonSet)
)

func scheduledAgo(p fx.Object, d time.Duration) fx.Object {
	return p.With("status: {conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: %q}]}", fx.Ago(d))
}

func underPressure(condition, taint string) fx.Object {
	return fx.Node("node-1").With(`spec: {taints: [{key: %q, effect: NoSchedule}]}, status: {conditions: [
		{type: Ready, status: 'True', lastTransitionTime: %[3]q}, {type: %[2]s, status: 'True', message: it is short, lastTransitionTime: %[3]q}]}`,
		taint, condition, fx.Ago(time.Hour))
}

func TestNodeNotReady(t *testing.T) {
	found := []string{"warning pod.node-not-ready node-1"}
	hung := fx.Node("node-1").NotReady(pleg, time.Hour)
	joining := func(name string) fx.Object {
		return fx.Node(name).Aged(7*time.Minute).NotReady(noPlugin, 7*time.Minute)
	}
	silent := fx.Node("node-1").Readiness("Unknown", time.Hour)
	full := underPressure("DiskPressure", "node.kubernetes.io/disk-pressure")
	unscheduled := fx.PendingPod("app", "")
	justNow := fx.Node("node-1").NotReady(pleg, time.Minute)
	flapped := func(times int) fx.Object {
		return fx.NodeEvent("node-1", "NodeNotReady", 20*time.Minute).With("count: %d, lastTimestamp: %q", times, fx.Ago(time.Minute))
	}
	ruletest.Run(t, pod.Plugin(), cases{
		"the condition keeps its message": {Objects: objects{hung}, Want: found, Says: "pleg was last seen active"},
		"it names the pods that wait":     {Objects: objects{hung, creating}, Want: found, Says: "The node blocks default/app."},
		"an unknown message is quoted":    {Objects: objects{fx.Node("node-1").NotReady("the moon is full", time.Hour)}, Want: found, Says: "cannot run pods: the moon is full."},
		"a new cluster without a network plugin": {
			Objects: objects{joining("node-1"), joining("node-2")}, Want: []string{found[0], "warning pod.node-not-ready node-2"},
		},
		"a pod that cannot stop on an unreachable node": {Objects: objects{silent, fx.Pod("app", "node-1").Deleted(time.Hour)}, Want: found, Says: "stopped reporting"},
		"pressure keeps a pod off": {
			Objects: objects{full, unscheduled.Unschedulable("0/2 nodes are available: 1 node(s) had untolerated taint {node.kubernetes.io/disk-pressure: }.")},
			Want:    found, Says: "DiskPressure",
		},

		"it keeps turning NotReady":         {Objects: objects{justNow, flapped(6)}, Want: found, Says: "6 times since"},
		"it has rebooted twice":             {Objects: objects{justNow, flapped(2)}},
		"four minutes":                      {Objects: objects{fx.Node("node-1").NotReady(pleg, 4*time.Minute), creating}},
		"a node that is still joining":      {Objects: objects{joining("node-1"), daemon.Aged(7 * time.Minute)}},
		"a cordoned node with only daemons": {Objects: objects{hung.With("spec: {unschedulable: true}"), daemon}},
		"an unreachable node with daemons":  {Objects: objects{silent, daemon}},
		"pressure that holds nobody up":     {Objects: objects{full, unscheduled.Unschedulable("0/2 nodes are available: 2 Insufficient cpu.")}, Stuck: []string{"default/app"}},
	})
}

func TestNotStarting(t *testing.T) {
	found := []string{"warning pod.not-starting default/app"}
	ruletest.Run(t, pod.Plugin(), cases{
		"a sandbox that hangs":       {Objects: objects{creating}, Want: found, Says: "likely because the runtime or a CNI plugin on node-1 hangs"},
		"a kubelet that is deaf":     {Objects: objects{fx.PendingPod("app", "node-1")}, Want: found, Says: "has reported no status for this pod"},
		"an error of the runtime":    {Objects: objects{creating.Waiting("CreateContainerError", "the moon is full")}, Want: found, Says: "the moon is full"},
		"events that cannot be read": {Objects: objects{creating}, Forbidden: state.Events.Kind, Incomplete: true, Stuck: []string{"default/app"}},

		"a young pod":                       {Objects: objects{creating.Aged(4 * time.Minute)}},
		"an old pod that was just placed":   {Objects: objects{scheduledAgo(creating, time.Minute)}},
		"a node that has just come back":    {Objects: objects{creating, fx.Node("node-1").Readiness("True", time.Minute)}},
		"a slow image pull":                 {Objects: objects{creating, fx.Event(creating, "Pulling", `Pulling image "big"`).Aged(time.Hour)}},
		"a pull whose event has expired":    {Objects: objects{creating.With("status: {conditions: [{type: PodReadyToStartContainers, status: 'True'}]}")}},
		"a pull after a sandbox had failed": {Objects: objects{creating, failedAgo(creating, "FailedCreatePodSandBox", 20*time.Minute), fx.Event(creating, "Pulling", "Pulling image")}},
		"a virtual node":                    {Objects: objects{creating, fx.Node("node-1").Label("type", "virtual-kubelet")}, Stuck: []string{"default/app"}},
		"an image without a command":        {Objects: objects{creating.Waiting("CreateContainerError", "failed to generate spec: no command specified")}, Stuck: []string{"default/app"}},
	})
}

func failedAgo(p fx.Object, reason string, d time.Duration) fx.Object {
	return fx.Event(p, reason, "the moon is full").Aged(d).With("lastTimestamp: %q", fx.Ago(d))
}

func TestHeldByFinalizer(t *testing.T) {
	held := fx.Pod("app", "node-1").With("metadata: {finalizers: [example.com/hold]}")
	ruletest.Run(t, pod.Plugin(), cases{
		"an hour":               {Objects: objects{held.Finished(time.Hour).Deleted(time.Hour)}, Want: []string{"warning pod.held-by-finalizer default/app"}, Says: "example.com/hold"},
		"four minutes":          {Objects: objects{held.Finished(time.Hour).Deleted(4 * time.Minute)}},
		"it is not deleted":     {Objects: objects{held.Finished(time.Hour)}},
		"its containers run on": {Objects: objects{held.Deleted(time.Hour)}, Stuck: []string{"default/app"}},
	})
}

func TestStaleReady(t *testing.T) {
	stale := fx.Pod("app", "node-1").Readiness("False", time.Hour)
	counted := []string{"default/app"}
	ruletest.Run(t, pod.Plugin(), cases{
		"an hour":                       {Objects: objects{stale}, Want: []string{"warning pod.stale-ready default/app"}, Says: "Restart the kubelet on node-1"},
		"four minutes":                  {Objects: objects{stale.Readiness("False", 4*time.Minute)}},
		"the node has just come back":   {Objects: objects{stale, fx.Node("node-1").Readiness("True", time.Minute)}, Stuck: counted},
		"a readiness gate":              {Objects: objects{gated}, Stuck: counted},
		"a container that is not ready": {Objects: objects{unready}, Stuck: counted},
	})
}

var (
	gated = fx.Pod("app", "node-1").With(`status: {conditions: [{type: Ready, status: 'False', reason: ReadinessGatesNotReady,
		message: 'corresponding condition of pod readiness gate "example.com/lb" does not exist.', lastTransitionTime: %q}]}`, fx.Ago(time.Hour))
	unready = fx.Pod("app", "node-1").Readiness("False", time.Hour).With("status: {containerStatuses: [{name: app, state: {running: {startedAt: %q}}}]}", fx.Ago(time.Hour))
)

// halfDone is a pod whose first container has ended for good, while another runs.
func halfDone(running string) fx.Object {
	return fx.Pod("app", "node-1").Readiness("False", time.Hour).With(`spec: {restartPolicy: Never}, status: {containerStatuses: [
		{name: app, state: {terminated: {exitCode: 0, finishedAt: %[1]q}}}, {name: %q, ready: true, state: {running: {startedAt: %[1]q}}}]}`, fx.Ago(time.Hour), running)
}

func TestAScanOnlyCountsOtherWaits(t *testing.T) {
	counted := []string{"default/app"}
	unscheduled := fx.PendingPod("app", "")
	ruletest.Run(t, pod.Plugin(), cases{
		"no room":                 {Objects: objects{unscheduled.Unschedulable("0/2 nodes are available: 2 Insufficient cpu.")}, Stuck: counted},
		"a missing image":         {Objects: objects{creating.Waiting("ImagePullBackOff", "Back-off pulling image")}, Stuck: counted},
		"a crash loop":            {Objects: objects{fx.Pod("app", "node-1").CrashLooping().Readiness("False", time.Hour)}, Stuck: counted},
		"a queued pod":            {Objects: objects{unscheduled.With("status: {conditions: [{type: PodScheduled, status: 'False', reason: SchedulingGated}]}")}},
		"a workflow's later step": {Objects: objects{halfDone("step-2")}},
		"a proxy that runs on":    {Objects: objects{halfDone("istio-proxy")}, Stuck: counted},
		"a finished pod":          {Objects: objects{fx.Pod("app", "node-1").Finished(time.Hour)}},
	})
}

func TestInspect(t *testing.T) {
	app := state.Pods.Named("default", "app")
	warning, info := []string{"warning pod.stuck default/app"}, []string{"info pod.stuck default/app"}
	noImage := creating.Aged(time.Second).Waiting("ErrImageNeverPull", `Container image "x" is not present with pull policy of Never`)
	web := fx.Workload("Deployment", "web", 1, creating)
	replicas := fx.Workload("ReplicaSet", "web-1", 1, creating).OwnedBy(web)
	db := fx.Workload("StatefulSet", "db", 1, creating)
	data, claim := state.Claims.Named("default", "data"), fx.PendingClaim("data", "disk.csi.test")
	lazyClass := fx.New("storage.k8s.io/v1", "StorageClass", "standard").With("provisioner: disk.csi.test, volumeBindingMode: WaitForFirstConsumer")
	restarted := func(times int, lastRun time.Duration) fx.Object {
		return fx.Pod("app", "node-1").With(`status: {containerStatuses: [{name: app, ready: true, restartCount: %d, state: {running: {startedAt: %[2]q}},
			lastState: {terminated: {reason: OOMKilled, exitCode: 137, startedAt: %q, finishedAt: %[2]q}}}]}`, times, fx.Ago(time.Minute), fx.Ago(time.Minute+lastRun))
	}
	ruletest.Run(t, pod.Plugin(), cases{
		"an error, at once":          {Inspect: app, Objects: objects{noImage}, Want: warning, Says: "imagePullPolicy is Never"},
		"no error yet":               {Inspect: app, Objects: objects{creating.Aged(time.Second)}, Want: info, Says: "no error so far"},
		"a pull":                     {Inspect: app, Objects: objects{creating, fx.Event(creating, "Pulling", "Pulling image")}, Want: info, Says: "pulling an image"},
		"within its grace":           {Inspect: app, Objects: objects{fx.Pod("app", "node-1").Deleted(-time.Minute)}, Want: info, Says: "is stopping"},
		"one finding, not two":       {Inspect: app, Objects: objects{creating}, Want: []string{"warning pod.not-starting default/app"}},
		"a pod that is well":         {Inspect: app, Objects: objects{fx.Pod("app", "node-1")}},
		"between two crashes":        {Inspect: app, Objects: objects{restarted(14, time.Minute)}, Want: warning, Says: "OOMKilled"},
		"a restart after a long run": {Inspect: app, Objects: objects{restarted(14, 24*time.Hour)}},
		"a warning of any kind": {
			Inspect: app, Objects: objects{fx.Pod("app", "node-1"), fx.Event(creating, "MoonIsFull", "look up").With("type: Warning")}, Want: info, Says: "MoonIsFull: look up",
		},
		"our own Event explains nothing": {
			Inspect: data, Objects: objects{fx.Claim("data", "pv-1"), fx.Event(claim, state.FindingReason, "the moon is full").With("type: Warning")},
		},
		"a PVC that waits for its first pod": {Inspect: data, Objects: objects{claim, lazyClass}, Want: []string{"info pod.stuck default/data"}},
		"a PVC that does not grow": {
			Inspect: data, Objects: objects{fx.Claim("data", "pv-1"), fx.Event(claim, "VolumeResizeFailed", "the moon is full")}, Want: []string{"warning pod.stuck default/data"},
		},
		"a PVC that grew in the end": {
			Inspect: data, Objects: objects{fx.Claim("data", "pv-1"), failedAgo(claim, "VolumeResizeFailed", time.Hour), fx.Event(claim, "FileSystemResizeSuccessful", "")},
		},
		"a node that does not go": {
			Inspect: state.Nodes.Named("", "node-1"), Objects: objects{fx.Node("node-1").Deleted(time.Hour).With("metadata: {finalizers: [example.com/drain]}")},
			Want: []string{"warning pod.stuck node-1"}, Says: "example.com/drain",
		},
		"a node's pod": {Inspect: state.Nodes.Named("", "node-1"), Objects: objects{noImage}, Want: warning},
		"a node, at once": {
			Inspect: state.Nodes.Named("", "node-1"), Objects: objects{fx.Node("node-1").NotReady(pleg, time.Second)}, Want: []string{"warning pod.stuck node-1"}, Says: "PLEG",
		},
		"a Deployment's pod":     {Inspect: state.Deployments.Named("default", "web"), Objects: objects{web, replicas, noImage.OwnedBy(replicas)}, Want: warning},
		"another workload's pod": {Inspect: state.StatefulSets.Named("default", "db"), Objects: objects{db, fx.Pod("db-0", "node-1").OwnedBy(db), web, replicas, noImage.OwnedBy(replicas)}},
		"a pod that is not made": {
			Inspect: state.StatefulSets.Named("default", "db"), Objects: objects{db, fx.Event(db, "FailedCreate", "create Pod db-0 failed: the moon is full")},
			Want: []string{"warning pod.stuck default/db"}, Says: "The StatefulSet cannot create its pods: create Pod db-0 failed",
		},
		"a pod that was made in the end": {
			Inspect: state.StatefulSets.Named("default", "db"),
			Objects: objects{db, failedAgo(db, "FailedCreate", time.Hour), fx.Pod("db-0", "node-1").Aged(time.Minute).OwnedBy(db)},
		},
		"a PVC without a pod": {
			Inspect: state.Claims.Named("default", "data"), Objects: objects{claim, fx.Event(claim, "ProvisioningFailed", "the moon is full")},
			Want: []string{"warning pod.stuck default/data"}, Says: "the moon is full",
		},
	})
}
