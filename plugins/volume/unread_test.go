package volume

import (
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAnImportedClaimWhoseOwnerIsUnread(t *testing.T) {
	rule, erasing := []string{"volume.change-loses-data"}, pv.Policy("Delete")
	database := fx.New("databases.test/v1", "Database", "default/db")
	set := fx.Workload("StatefulSet", "db", 1, first)
	const gap = "if the owner does not exist in this cluster, PV pv-1 and its data will be deleted"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a custom resource": {Objects: with(erasing), Manifests: rt.Objects{data.OwnedBy(database)}, Rules: rule, Incomplete: true, Gap: gap},
		"a workload": {
			Objects: with(erasing), Manifests: rt.Objects{data.OwnedBy(set)}, Forbidden: state.StatefulSets.Kind, Rules: rule, Incomplete: true, Gap: gap,
		},

		"under Retain":        {Objects: with(), Manifests: rt.Objects{data.OwnedBy(database)}, Rules: rule},
		"it owns the PVC now": {Objects: with(erasing, data.OwnedBy(database)), Manifests: rt.Objects{data.OwnedBy(database)}, Rules: rule},
	})
}

func TestAClaimThatMayGoWithAPodThroughAnUnreadOwner(t *testing.T) {
	erasing, drain := pv.Policy("Delete"), []string{"node-1"}
	linked := data.OwnedBy(fx.New("v1", "ConfigMap", "default/link"))
	set := fx.Workload("StatefulSet", "db", 1, first)
	member, scaledDown := fx.Pod("db-0", "node-1").OwnedBy(set), rt.Objects{set.With("spec: {replicas: 0}")}
	onDrain, onChange := []string{"volume.drain-loses-data"}, []string{"volume.change-loses-data"}
	const gap = "belongs to ConfigMap link, which could not be read"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a drain":      {Objects: with(erasing, linked, first), Drain: drain, Rules: onDrain, Incomplete: true, Gap: gap},
		"a scale-down": {Objects: with(erasing, linked, set, member), Manifests: scaledDown, Rules: onChange, Incomplete: true, Gap: gap},

		"under Retain":      {Objects: with(linked, first), Drain: drain, Rules: onDrain},
		"no pod is removed": {Objects: with(erasing, linked, second), Drain: drain, Rules: onDrain},
	})
}

func TestARolloutWhoseReplicaSetsAreUnread(t *testing.T) {
	web := fx.Workload("Deployment", "web", 1, first)
	set := fx.Workload("ReplicaSet", "web-1", 1, first).OwnedBy(web)
	objects := with(pv.Policy("Delete"), data.Deleted(0), web, set, first.OwnedBy(set))
	rollout := rt.Objects{web.With("spec: {template: {spec: {containers: [{image: new}]}}}")}
	rule := []string{"volume.change-loses-data"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"read":      {Objects: objects, Manifests: rollout, Rules: rule, Want: []string{"critical volume.change-loses-data default/data"}},
		"forbidden": {Objects: objects, Manifests: rollout, Rules: rule, Forbidden: state.ReplicaSets.Kind, Incomplete: true},
	})
}
