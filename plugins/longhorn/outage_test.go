package longhorn

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestStoppingTheLastReplicaOfAVolumeInUse(t *testing.T) {
	here, there := replicaOn("node-1"), replicaOn("node-2")
	claim := fx.Claim("files", "pv-1")
	pv := fx.Volume("pv-1", "csi: {driver: driver.longhorn.io, volumeHandle: data}").BoundTo(claim)
	elsewhere, drained := fx.Pod("app-0", "node-2").Using("files"), fx.Pod("app-0", "node-1").Using("files")
	set := fx.Workload("StatefulSet", "app", 1, drained)
	allowed := func(more ...fx.Object) rt.Objects {
		return append(rt.Objects{here, claim, pv, policy(alwaysAllow)}, more...)
	}
	idle := here.With("spec: {desireState: stopped}, status: {currentState: stopped}")
	lifted := managerOn("node-1")[2].With("status: {disruptionsAllowed: 1}")
	outage := []string{"warning drain.local-data longhorn-system/instance-manager-node-1"}

	drainNode1(t, map[string]rt.Case{
		"used on another node":  {Objects: allowed(elsewhere), Want: outage, Says: "pod default/app-0 cannot use its data"},
		"its pod moves":         {Objects: allowed(set, drained.OwnedBy(set)), Want: outage, Says: "pod default/app-0 cannot use its data"},
		"the other has crashed": {Objects: allowed(elsewhere, there.With("status: {currentState: error}")), Want: outage},
		"no budget keeps it":    {Objects: allowed(elsewhere, policy(blockIfLast), lifted), Want: outage, Says: "No Longhorn PodDisruptionBudget"},
		"stopped, and wanted":   {Objects: allowed(idle, policy(allowIfStopped), fx.PendingPod("app-0", "").Using("files")), Want: outage},

		"no pod uses it":             {Objects: allowed()},
		"its pod has finished":       {Objects: allowed(elsewhere.Finished(time.Hour))},
		"its pod does not come back": {Objects: allowed(drained), Want: []string{"warning drain.not-recreated default/app-0"}},
		"a replica elsewhere":        {Objects: allowed(elsewhere, there)},
		"one on a cordoned node":     {Objects: allowed(elsewhere, there, fx.Node("node-2").With("spec: {unschedulable: true}"))},
		"another driver's volume":    {Objects: allowed(elsewhere, pv.With("spec: {csi: {driver: other.test}}"))},
		"it is copied first":         {Objects: allowed(elsewhere, policy(evictIfLast))},
		"the budget keeps it":        {Objects: allowed(elsewhere, policy(blockIfLast)), Want: []string{"warning drain.blocked longhorn-system/instance-manager-node-1"}},
	})
}
