package volume_test

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/volume"
)

func TestDeadOwner(t *testing.T) {
	set := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", ""))
	member := fx.Pod("db-0", "node-1").Using("data-db-0").OwnedBy(set)
	claim := fx.Claim("data-db-0", "pv-1")
	pv := fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete").BoundTo(claim)
	ofPod, ofSet := claim.OwnedBy(member), claim.OwnedBy(set)
	with := func(objects ...fx.Object) rt.Objects { return slices.Concat(rt.Objects{pv}, objects) }
	namespace := fx.New("v1", "Namespace", "default")
	inForeground := set.Deleted(time.Minute).With("metadata: {finalizers: [foregroundDeletion]}")
	twoOwners := claim.With(`metadata: {ownerReferences: [
		{apiVersion: v1, kind: Pod, name: db-0, uid: gone}, {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: %q}]}`, set.UID())

	saved := []string{"warning volume.dead-owner default/data-db-0"}
	disown := []string{"patch PersistentVolumeClaim default/data-db-0"}
	rt.Run(t, volume.Plugin(), map[string]rt.Case{
		"scaled down":              {Objects: with(ofPod, set.With("spec: {replicas: 0}")), Want: saved, Steps: disown, Writes: "/metadata/ownerReferences"},
		"scaled up again":          {Objects: with(ofPod, set), Want: saved, Steps: append(disown, "patch StatefulSet default/db"), Says: "Pod db-0"},
		"its set is gone":          {Objects: with(ofSet), Want: saved, Steps: disown},
		"its set was made again":   {Objects: with(ofSet, set.Reborn("new"), member.OwnedBy(set.Reborn("new"))), Want: saved, Steps: disown},
		"its set waits for it":     {Objects: with(ofSet, inForeground), Want: saved, Steps: disown},
		"both its owners are gone": {Objects: with(twoOwners), Want: saved, Steps: disown},

		"its pod exists":               {Objects: with(ofPod, set, member)},
		"its pod is still stopping":    {Objects: with(ofPod, set, member.Deleted(time.Second))},
		"its set has no pods":          {Objects: with(ofSet, set)},
		"its set orphans it":           {Objects: with(ofSet, inForeground.With("metadata: {finalizers: [orphan]}"))},
		"one of its owners exists":     {Objects: with(twoOwners, set)},
		"the collector gets to it":     {Objects: with(ofSet), Later: rt.Objects{ofSet.Deleted(time.Second)}},
		"its PV is Retain":             {Objects: with(ofSet, pv.Policy("Retain"))},
		"it is unbound":                {Objects: rt.Objects{fx.Claim("data-db-0", "").With("status: {phase: Pending}").OwnedBy(set)}},
		"it is ephemeral":              {Objects: with(claim.OwnedBy(fx.Pod("data", "node-1")))},
		"it may be erased":             {Objects: with(ofSet.Annotate(state.AllowErase, "true"))},
		"its namespace may be erased":  {Objects: with(ofSet, namespace.Annotate(state.AllowErase, "true"))},
		"its namespace is going":       {Objects: with(ofSet, namespace.Deleted(time.Minute))},
		"its owner is of another kind": {Objects: with(claim.OwnedBy(fx.New("example.test/v1", "Database", "default/db")))},
		"sets may not be read":         {Objects: with(ofSet), Forbidden: state.StatefulSets.Kind, Incomplete: true},
		"its pod makes that needless":  {Objects: with(ofSet, set, member), Forbidden: state.StatefulSets.Kind},
	})
}
