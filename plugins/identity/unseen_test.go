package identity

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// eventAt is an event of a pod's kubelet, of some time ago.
func eventAt(pod fx.Object, reason string, since time.Duration) fx.Object {
	return fx.Event(pod, reason, "").Aged(since).With("metadata: {name: %q}, lastTimestamp: %q", pod.UID()+reason, fx.Ago(since))
}

func TestADeletedNodeIsUnseenUnlessItWentInOrder(t *testing.T) {
	const ago = 10 * time.Minute
	before := func(reason string) fx.Object { return fx.NodeEvent("node-9", reason, ago+time.Minute) }
	removal := fx.NodeEvent("node-9", "RemovingNode", ago)
	complete := func(objects ...fx.Object) rt.Case { return rt.Case{Objects: append(objects, removal)} }
	unseen := func(objects ...fx.Object) rt.Case {
		return rt.Case{Objects: append(objects, removal), Incomplete: true, Gap: "what runs on node node-9 was not checked"}
	}
	watched := func(c rt.Case, last fx.Object) rt.Case {
		c.DeletedNodes = rt.Objects{last}
		return c
	}

	replicas := fx.Workload("ReplicaSet", "web", 1, fx.Pod("web", ""))
	oldWeb := fx.Pod("web-aaaaa", "node-9").OwnedBy(replicas)
	newWeb := fx.Pod("web-bbbbb", "node-1").OwnedBy(replicas).Aged(ago - time.Minute)
	oldDB := fx.Pod("db-0", "node-9").OwnedBy(set).Reborn("old")
	newDB := fx.Pod("db-0", "node-1").OwnedBy(set).Aged(ago - time.Minute)
	agent := fx.Pod("agent-aaaaa", "node-9").OwnedBy(fx.New("apps/v1", "DaemonSet", "default/agent"))
	restart := eventAt(oldDB, "Killing", 15*time.Minute).With("message: %q", "Container app failed liveness probe, will be restarted")
	writer := newWeb.Using("data")
	machine := fx.Node("node-9").Annotate("cluster.x-k8s.io/machine", "md-0")

	confirmed := complete(newDB)
	confirmed.Attest.PoweredOff = []string{"node-9"}
	declined := complete(newDB)
	declined.Kubelets = map[string]state.Outcome{"node-1": state.NotAsked, "node-2": state.NotAsked}
	declined.Notice = "duplicate pods were not checked"
	alive := unseen(before("DisruptionTerminating"), fx.Lease("node-9", 0))

	rt.Run(t, Plugin(), map[string]rt.Case{
		"by hand":                          unseen(),
		"by hand, its pod replaced":        unseen(eventAt(oldWeb.Reborn("other"), "Killing", 50*time.Minute), newWeb),
		"by hand, its pod never ended":     unseen(eventAt(oldWeb.Reborn("other"), "Killing", 50*time.Minute), eventAt(oldWeb, "Started", 20*time.Minute)),
		"cordoned, and not drained":        unseen(before("NodeNotSchedulable"), oldWeb.Aged(time.Minute)),
		"cordoned, and a member moved":     unseen(before("NodeNotSchedulable"), newDB),
		"forced off, and deleted at once":  unseen(before("NodeNotSchedulable"), newDB.Aged(ago+5*time.Second), set),
		"a probe had restarted the member": unseen(before("NodeNotSchedulable"), newDB, restart),
		"it was killed, and started again": unseen(before("NodeNotSchedulable"), newDB, eventAt(oldDB, "Killing", 15*time.Minute), eventAt(oldDB, "Started", 14*time.Minute)),
		"a Machine that left a member":     watched(unseen(newDB), machine.With("spec: {unschedulable: true}")),
		"beside a new StatefulSet":         complete(before("NodeNotSchedulable"), newDB.Aged(ago+5*time.Second), set.Aged(ago+2*time.Minute)),
		"cordoned, and let back":           unseen(before("NodeNotSchedulable"), fx.NodeEvent("node-9", "NodeSchedulable", ago+time.Second)),
		"the cloud lost a member":          unseen(before("DeletingNode"), newDB),
		"the cloud lost a writer":          unseen(before("DeletingNode"), writer, data),
		"a member was forced off first":    unseen(before("DeletingNode"), fx.NodeEvent("node-9", "NodeNotReady", 20*time.Minute), newDB.Aged(15*time.Minute)),
		"a scale-down that failed":         unseen(before("ScaleDown"), fx.NodeEvent("node-9", "ScaleDownFailed", ago+time.Second)),
		"an earlier Node was in order": unseen(
			fx.NodeEvent("node-9", "DisruptionTerminating", 40*time.Minute),
			fx.NodeEvent("node-9", "RemovingNode", 39*time.Minute).With("metadata: {name: first}")),
		"Karpenter ended another":       unseen(fx.NodeEvent("", "Finalized", 30*time.Minute).With("metadata: {name: finalized}")),
		"its kubelet lives on":          alive,
		"a Machine's Node, by hand":     watched(unseen(), machine),
		"only watch saw it":             {DeletedNodes: rt.Objects{fx.Node("node-9")}, Incomplete: true, Gap: "node-9"},
		"the node controller missed it": {Objects: rt.Objects{before("NodeReady")}, Incomplete: true, Gap: "node-9"},
		"and a member moved since":      {Objects: rt.Objects{before("NodeNotSchedulable"), newDB}, Incomplete: true, Gap: "node-9"},
		"a host that never was a Node":  {Objects: rt.Objects{before("Starting")}},
		"over an hour ago":              {Objects: rt.Objects{fx.NodeEvent("node-9", "RemovingNode", 61*time.Minute)}},
		"the user has seen it off":      confirmed,
		"the user asks no kubelets":     declined,
		"drained":                       complete(before("NodeNotSchedulable"), agent, newWeb),
		"drained of a member":           complete(before("NodeNotSchedulable"), eventAt(oldDB, "Killing", ago+time.Minute), newDB),
		"drained too fast for events":   complete(eventAt(oldWeb, "Started", 20*time.Minute), eventAt(oldWeb, "Killing", ago+time.Second), newWeb.Aged(ago+time.Second)),
		"drained under watch":           watched(complete(), fx.Node("node-9").With("spec: {unschedulable: true}")),
		"a scale-down":                  complete(before("ScaleDown"), before("DeletingNode"), newDB),
		"a spot reclaim":                complete(before("NodeNotReady"), before("DeletingNode"), newWeb),
		"beside a new workload":         complete(before("DeletingNode"), writer, data.Aged(ago-time.Minute)),
		"an announced spot reclaim":     complete(before("SpotInterruption"), before("DeletingNode"), newDB),
		"a graceful shutdown":           complete(before("Shutdown"), before("DeletingNode"), newDB),
		"Karpenter":                     complete(before("DisruptionTerminating"), newDB),
		"Karpenter, without a name":     complete(fx.NodeEvent("", "Finalized", ago+3*time.Second).With("metadata: {name: finalized}")),
		"Karpenter, under watch":        watched(complete(newDB), fx.Node("node-9").With("metadata: {finalizers: [%s]}", "karpenter.sh/termination")),
		"Cluster API, under watch":      watched(complete(newWeb), machine.With("spec: {unschedulable: true}")),
		"Fargate":                       {Objects: rt.Objects{fx.NodeEvent("fargate-ip-10-0-1-7", "RemovingNode", ago), newDB}},
	})
}

func TestASilentNodeIsUnseenUnlessItIsOffOrDrained(t *testing.T) {
	tainted := func(node fx.Object, key string, since time.Duration) fx.Object {
		return node.With("spec: {taints: [{key: %q, effect: NoSchedule, timeAdded: %q}]}", key, fx.Ago(since))
	}
	cordoned := func(node fx.Object, since time.Duration) fx.Object {
		return tainted(node, "node.kubernetes.io/unschedulable", since).With("spec: {unschedulable: true}")
	}
	silent := fx.Node("node-1").Readiness("Unknown", 10*time.Minute)
	web := fx.Pod("web", "node-1")
	longOff := cordoned(fx.Node("node-1").Readiness("Unknown", 3*time.Hour), 4*time.Hour)
	member := fx.Pod("db-0", "node-2").OwnedBy(set)
	backup := fx.New("batch/v1", "Job", "default/backup").Aged(time.Minute)
	info := []string{uninspected}
	complete := func(says string, objects ...fx.Object) rt.Case {
		return rt.Case{Objects: objects, Want: info, Says: says}
	}
	unseen := func(objects ...fx.Object) rt.Case {
		return rt.Case{Objects: objects, Want: info, Incomplete: true, Gap: "what runs on node node-1 was not checked"}
	}
	answering := func(outcome state.Outcome, c rt.Case) rt.Case {
		c.Kubelets = map[string]state.Outcome{"node-1": outcome}
		return c
	}
	confirmed := complete("you have confirmed", silent, web)
	confirmed.Attest.PoweredOff = []string{"node-1"}
	withEvidence := rt.Case{Objects: rt.Objects{silent}, Evidence: rt.Objects{rt.NodeEvidence("node-1", "")}, Want: info}
	machineUp := rt.Case{Want: []string{"warning identity.uninspected-node node-1"}}
	upInSpiteOf := func(objects ...fx.Object) rt.Case {
		machineUp.Objects = slices.Clone(objects)
		return answering(state.Refused, machineUp)
	}

	rt.Run(t, Plugin(), map[string]rt.Case{
		"cut off":                     unseen(silent, web),
		"cut off, and its pods gone":  unseen(silent),
		"cordoned afterwards":         unseen(cordoned(silent, time.Minute)),
		"cordoned, with a pod":        unseen(cordoned(silent, time.Hour), web),
		"cordoned, with a disk":       unseen(cordoned(silent, time.Hour).With("status: {volumesInUse: [disk]}")),
		"cordoned, a member moved":    unseen(cordoned(silent, time.Hour), fx.Pod("db-0", "node-2").OwnedBy(set).Aged(5*time.Minute)),
		"and that was hours ago":      unseen(longOff, member.Aged(3*time.Hour-5*time.Minute)),
		"its set was only just older": unseen(longOff, member.Aged(3*time.Hour-time.Minute), set.Aged(3*time.Hour+45*time.Second)),
		"a rollout long afterwards":   complete("drained", longOff, member.Aged(2*time.Hour)),
		"a backup Job since":          complete("drained", longOff, data, backup, fx.Pod("backup-x", "node-2").Using("data").OwnedBy(backup).Aged(time.Minute)),
		"cordoned, and still Ready":   answering(state.Refused, rt.Case{Objects: rt.Objects{cordoned(fx.Node("node-1"), time.Minute)}, Incomplete: true}),
		"cordoned, and up":            upInSpiteOf(cordoned(silent, time.Hour)),
		"without debug handlers":      answering(state.Unsupported, rt.Case{Objects: rt.Objects{silent}, Incomplete: true}),
		"said to be off, and beating": {Objects: rt.Objects{tainted(silent, shutdownTaint, 0), web, fx.Lease("node-1", 0)}, Kubelets: map[string]state.Outcome{"node-1": state.Failed}, Want: info, Gap: "--powered-off does not apply", Incomplete: true},

		"a stopped pool":           complete("the cloud provider reports", tainted(silent, shutdownTaint, 0), web),
		"fenced":                   complete("out-of-service", tainted(silent, "node.kubernetes.io/out-of-service", 0)),
		"drained for maintenance":  complete("drained", cordoned(silent, time.Hour)),
		"the user has seen it off": confirmed,
		"its evidence is fresh":    withEvidence,
		"being scaled down":        answering(state.Failed, rt.Case{Objects: rt.Objects{tainted(fx.Node("node-1"), "ToBeDeletedByClusterAutoscaler", time.Minute)}}),
		"being reclaimed":          answering(state.Failed, rt.Case{Objects: rt.Objects{tainted(fx.Node("node-1"), "aws-node-termination-handler/spot-itn", time.Minute), web}}),
		"Fargate":                  answering(state.Failed, rt.Case{Objects: rt.Objects{fx.Node("node-1").Label("eks.amazonaws.com/compute-type", "fargate"), web}}),
	})
}
