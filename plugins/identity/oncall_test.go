package identity

import (
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAStatefulPodIsNamedAsSoonAsItsNodeIsNotReady(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	db := fx.Pod("db-0", "node-1").OwnedBy(set).With("spec: {tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]}")
	dead := fx.Node("node-1").With("status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: '2020-01-01T03:00:00Z'}]}")
	rules, want := []string{"identity.stranded"}, []string{"warning identity.stranded default/db-0"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"it is still Running": {
			Objects: rt.Objects{set, db, dead}, Rules: rules, Want: want, Says: "evict the pod at about 2020-01-01T03:05:00Z",
			Attest: rt.Attestations{PoweredOff: []string{"node-1"}, Fence: true}, Steps: []string{"patch Node node-1", "wait Node node-1"},
		},
		"it tolerates everything": {Objects: rt.Objects{set, db.With("spec: {tolerations: [{operator: Exists}]}"), dead}, Rules: rules, Want: want, Says: "never evict", Steps: []string{}},
		"the kubelet is alive": {
			Objects: rt.Objects{set, db, fx.Node("node-1").Readiness("False", time.Minute), fx.Lease("node-1", 0)}, Rules: rules, Want: want, Says: "do not fence", Steps: []string{},
		},

		"a stateless pod": {Objects: rt.Objects{fx.Pod("web", "node-1"), dead}, Rules: rules},
		"a finished pod":  {Objects: rt.Objects{set, db.Finished(time.Hour), dead}, Rules: rules},
	})
}

func TestAFenceDoesNotStandForALoss(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "").Mounting("hostPath: {path: /var/lib/db}"))
	objects := rt.Objects{set, fx.Pod("db-0", "node-1").Mounting("hostPath: {path: /var/lib/db}").OwnedBy(set), fx.Node("node-1").Readiness("Unknown", time.Hour)}
	rules, want := []string{"identity.stranded"}, []string{"warning identity.stranded default/db-0"}
	fence := rt.Attestations{PoweredOff: []string{"node-1"}, Fence: true}
	accepted := fence
	accepted.Accepted = []api.ConsequenceKind{api.LocalDataLost}
	whole, steps := "--powered-off node-1 --fence --accept local-data-lost", []string{"patch Node node-1", "wait Node node-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"--yes":                 {Objects: objects, Rules: rules, Want: want, Unattended: true, Blocked: whole},
		"--yes --fence":         {Objects: objects, Rules: rules, Want: want, Unattended: true, Attest: fence, Blocked: whole},
		"with --accept":         {Objects: objects, Rules: rules, Want: want, Unattended: true, Attest: accepted, Steps: steps},
		"a person is to decide": {Objects: objects, Rules: rules, Want: want, Attest: fence, Steps: steps},
	})
}

func TestAFenceStandsForWhatAnyRecoveryLeadsTo(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "")).With("spec: {updateStrategy: {type: OnDelete}}, status: {currentRevision: a, updateRevision: b}")
	db := fx.Pod("db-0", "node-1").Label("controller-revision-hash", "a").OwnedBy(set)
	rt.Run(t, Plugin(), map[string]rt.Case{"a newer template": {
		Objects: rt.Objects{set, db, fx.Node("node-1").Readiness("Unknown", time.Hour)}, Rules: []string{"identity.stranded"}, Want: []string{"warning identity.stranded default/db-0"},
		Unattended: true, Attest: rt.Attestations{PoweredOff: []string{"node-1"}, Fence: true}, Steps: []string{"patch Node node-1", "wait Node node-1"},
	}})
}

func TestClonedNode(t *testing.T) {
	rebooted := func(boot string, first, last time.Duration) fx.Object {
		return fx.New("v1", "Event", "default/"+boot).With(
			"involvedObject: {kind: Node, name: node-1}, reason: Rebooted, message: 'Node node-1 has been rebooted, boot id: %s', firstTimestamp: %q, lastTimestamp: %q",
			boot, fx.Ago(first), fx.Ago(last))
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"two boot ids alternate": {Objects: rt.Objects{rebooted("a", time.Hour, 0), rebooted("b", time.Hour, time.Minute)}, Want: []string{"critical identity.cloned-node node-1"}},
		"two real reboots":       {Objects: rt.Objects{rebooted("a", 5*time.Minute, 4*time.Minute), rebooted("b", time.Minute, 0)}},
		"one has been off since": {Objects: rt.Objects{rebooted("a", time.Hour, 30*time.Minute), rebooted("b", time.Hour, 30*time.Minute)}},
	})
}

func TestTheCloudsWordIsShownAndConfirmsNothing(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	stopped := fx.Node("node-1").Readiness("Unknown", time.Hour).With("spec: {taints: [{key: %s, effect: NoSchedule}]}", shutdownTaint)
	rt.Run(t, Plugin(), map[string]rt.Case{"the shutdown taint": {
		Objects: rt.Objects{set, fx.Pod("db-0", "node-1").OwnedBy(set), stopped}, Rules: []string{"identity.stranded"}, Attest: rt.Attestations{Fence: true},
		Want: []string{"warning identity.stranded default/db-0"}, Says: "may have been started again", Blocked: "--powered-off node-1",
	}})
}
