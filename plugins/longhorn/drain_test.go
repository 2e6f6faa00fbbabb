package longhorn

import (
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/drain"
)

func custom(kind, name string) fx.Object {
	return fx.New("longhorn.io/v1beta2", kind, "longhorn-system/"+name)
}

// managerOn is a node, its instance manager and that pod's budget.
func managerOn(node string) rt.Objects {
	name := "instance-manager-" + node
	pod := fx.Pod("longhorn-system/"+name, node).OwnedBy(custom("InstanceManager", name)).
		Label(componentLabel, instanceManager).Label("longhorn.io/node", node).Mounting("hostPath: {path: /}")
	return rt.Objects{fx.Node(node), pod, fx.SpentBudget("longhorn-system/"+name, "longhorn.io/component: instance-manager, longhorn.io/node: "+node)}
}

func replicaOn(node string) fx.Object {
	return custom("Replica", "data-r-"+node).
		With("spec: {volumeName: data, nodeID: %s, healthyAt: %q, failedAt: '', desireState: running}, status: {currentState: running}", node, fx.Ago(time.Hour))
}

func policy(value string) fx.Object {
	return custom("Setting", drainPolicySetting).With("value: %s", value)
}

func TestDrain(t *testing.T) {
	here, there := replicaOn("node-1"), replicaOn("node-2")
	failed := func(r fx.Object) fx.Object { return r.With("spec: {failedAt: %q}", fx.Ago(time.Minute)) }
	idle := here.With("spec: {desireState: stopped}, status: {currentState: stopped}")
	attached := func(by, node string) fx.Object {
		return custom("VolumeAttachment", "data").With("spec: {attachmentTickets: {one: {type: %s, nodeID: %s}}}", by, node)
	}
	claim := fx.Claim("data", "pv-1")
	pv := fx.Volume("pv-1", "csi: {driver: driver.longhorn.io, volumeHandle: data}").BoundTo(claim)
	user := func(kind string, pv fx.Object) rt.Objects {
		pod := fx.Pod("app-0", "node-1").Using("data")
		owner := fx.Workload(kind, "app", 1, pod)
		return rt.Objects{claim, pv, owner, pod.OwnedBy(owner)}
	}
	attacher := fx.Pod("longhorn-system/csi-attacher-x", "node-1").Label("app", "csi-attacher")
	attachers := fx.Workload("ReplicaSet", "longhorn-system/csi-attacher", 1, attacher)
	const subject = " drain.blocked longhorn-system/instance-manager-node-1"
	blocked, suspected := []string{"warning" + subject}, []string{"warning?" + subject}

	cases := map[string]rt.Case{
		"the only replica":      {Objects: rt.Objects{here}, Want: blocked, Says: "volume data would have no healthy replica"},
		"the only one, stopped": {Objects: rt.Objects{idle}, Want: blocked},
		"the other has failed":  {Objects: rt.Objects{here, failed(there)}, Want: blocked},
		"the other is rebuilt":  {Objects: rt.Objects{here, there.With("spec: {healthyAt: ''}")}, Want: blocked},
		"the other is cordoned": {Objects: rt.Objects{here, there, fx.Node("node-2").With("spec: {unschedulable: true}")}, Want: blocked},
		"both are drained": {
			Objects: rt.Objects{here, there}, Drain: []string{"node-1", "node-2"}, Rules: []string{"drain.blocked"},
			Want: append(blocked, "warning drain.blocked longhorn-system/instance-manager-node-2"),
		},
		"allowed if stopped, and running": {Objects: rt.Objects{here, policy(allowIfStopped)}, Want: suspected},
		"all must move, and cannot":       {Objects: rt.Objects{here, there, policy(evictAll)}, Want: suspected, Says: "no node is available"},
		"the last must move, and failed":  {Objects: rt.Objects{failed(here), policy(evictIfLast)}, Want: blocked},
		"attached by hand":                {Objects: rt.Objects{attached(manualTicket, "node-1")}, Want: blocked, Says: "manually"},
		"attached for a DaemonSet":        {Objects: user("DaemonSet", pv), Want: blocked, Says: "does not evict pod default/app-0"},
		"a user's budget besides":         {Objects: rt.Objects{fx.SpentBudget("longhorn-system/mine", "longhorn.io/node: node-1")}, Want: blocked, Says: "mine does not allow"},
		"a CSI controller's budget": {
			Objects: rt.Objects{attachers, attacher.OwnedBy(attachers), fx.SpentBudget("longhorn-system/csi-attacher", "app: csi-attacher")},
			Want:    []string{"warning drain.blocked longhorn-system/csi-attacher-x"},
		},

		"no volume":                   {},
		"a replica elsewhere":         {Objects: rt.Objects{here, there}},
		"the last one is elsewhere":   {Objects: rt.Objects{failed(here), there}},
		"never started":               {Objects: rt.Objects{here.With("spec: {healthyAt: ''}")}},
		"always allowed":              {Objects: rt.Objects{here, policy(alwaysAllow)}},
		"allowed if stopped":          {Objects: rt.Objects{idle, policy(allowIfStopped)}},
		"the last one is moved":       {Objects: rt.Objects{here, policy(evictIfLast)}},
		"all are moved":               {Objects: append(managerOn("node-3"), here, there, policy(evictAll))},
		"attached for an evicted pod": {Objects: append(user("StatefulSet", pv), attached("csi-attacher", "node-1"))},
		"attached by hand elsewhere":  {Objects: rt.Objects{attached(manualTicket, "node-2")}},
		"a DaemonSet's share":         {Objects: user("DaemonSet", pv.With("spec: {accessModes: [ReadWriteMany]}"))},
		"no setting is needed":        {Objects: rt.Objects{there}, Forbidden: settings.Kind},

		"forbidden replicas":    {Forbidden: replicas.Kind, Gap: "forbidden", Incomplete: true},
		"forbidden settings":    {Objects: rt.Objects{here}, Forbidden: settings.Kind, Gap: "forbidden", Incomplete: true},
		"forbidden attachments": {Forbidden: attachments.Kind, Gap: "forbidden", Incomplete: true},
	}
	drainNode1(t, cases)
	rt.Run(t, drain.Plugin(), map[string]rt.Case{
		"a node without Longhorn": {Objects: managerOn("node-2"), Drain: []string{"node-1"}, Forbidden: replicas.Kind},
	})
}

// drainNode1 gives node-1 and node-2 an instance manager each.
func drainNode1(t *testing.T, cases map[string]rt.Case) {
	for name, c := range cases {
		c.Objects = slices.Concat(managerOn("node-1"), managerOn("node-2"), c.Objects)
		if c.Drain == nil {
			c.Drain = []string{"node-1"}
		}
		cases[name] = c
	}
	rt.Run(t, drain.Plugin(), cases)
}

func TestPinnedPodsAreNotMissed(t *testing.T) {
	pod := fx.Pod("longhorn-system/helper", "node-1").Mounting("hostPath: {path: /var/lib/longhorn}")
	drainNode1(t, map[string]rt.Case{
		"a backing image manager": {Objects: rt.Objects{pod.Label(componentLabel, "backing-image-manager")}},
		"a data source":           {Objects: rt.Objects{pod.OwnedBy(custom("BackingImageDataSource", "image"))}},
		"a share manager moves": {
			Objects: rt.Objects{pod.Label(componentLabel, "share-manager").OwnedBy(custom("ShareManager", "data"))},
			Rules:   []string{"drain.local-data"}, Want: []string{"warning drain.local-data longhorn-system/helper"},
		},
	})
}

func TestAnotherReplicaCountsOnlyIfItsManagerRuns(t *testing.T) {
	here, there := replicaOn("node-1"), replicaOn("node-2")
	manager := managerOn("node-2")[1]
	unready := manager.Readiness("False", time.Hour)
	blocked := []string{"warning drain.blocked longhorn-system/instance-manager-node-1"}
	drainNode1(t, map[string]rt.Case{
		"its state is unknown":     {Objects: rt.Objects{here, there.With("status: {currentState: unknown}")}, Want: blocked},
		"it has crashed":           {Objects: rt.Objects{here, there.With("status: {currentState: error}")}, Want: blocked},
		"it does not start":        {Objects: rt.Objects{here, there.With("status: {currentState: stopped}")}, Want: blocked},
		"the manager is not Ready": {Objects: rt.Objects{here, there, unready}, Want: blocked},
		"the manager has ended":    {Objects: rt.Objects{here, there, manager.Finished(time.Hour)}, Want: blocked},

		"its volume is detached": {Objects: rt.Objects{here, there.With("spec: {desireState: stopped}, status: {currentState: stopped}")}},
		"a second manager runs":  {Objects: rt.Objects{here, there, unready, manager.With("metadata: {name: newer, uid: newer}")}},
		"the dump lacks the pod": {Objects: rt.Objects{here, fx.Node("node-3"), replicaOn("node-3")}},
	})
}

func TestOtherSettingsAreDroppedOnArrival(t *testing.T) {
	var target setting
	if err := json.Unmarshal([]byte(`{"value": "cifs://user:secret@filer/backups"}`), &target); err != nil {
		t.Fatal(err)
	}
	if saved := fx.JSON(target); strings.Contains(saved, "secret") {
		t.Errorf("the record keeps the value: %s", saved)
	}
}
