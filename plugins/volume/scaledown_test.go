package volume

import (
	"slices"
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestScaleDownsThatTheManifestDoesNotSpellOut(t *testing.T) {
	claim := fx.Claim("data-db-1", "pv-1")
	set := fx.Workload("StatefulSet", "db", 2, fx.Pod("db", "")).
		With("spec: {volumeClaimTemplates: [{metadata: {name: data}}], persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}")
	cluster := func(set fx.Object) rt.Objects {
		return rt.Objects{set, claim, erasable.BoundTo(claim), fx.Pod("db-1", "node-1").Using("data-db-1").OwnedBy(set)}
	}
	lastApplied := func(manifest fx.Object) rt.Objects {
		return cluster(set.Annotate("kubectl.kubernetes.io/last-applied-configuration", fx.JSON(manifest)))
	}
	const applier = `{manager: helm, operation: Apply, fieldsV1: {"f:spec": {"f:replicas": {}, "f:template": {}}}}`
	const scaler = `{manager: hpa, operation: Update, subresource: scale, fieldsV1: {"f:spec": {"f:replicas": {}}}}`
	managedBy := func(managers string) rt.Objects {
		return cluster(set.With("metadata: {managedFields: [%s]}", managers))
	}
	omitted, one := set.With("spec: {replicas: null}"), set.With("spec: {replicas: 1}")
	autoscaler := fx.New("keda.sh/v1alpha1", "ScaledObject", "default/db").With("spec: {scaleTargetRef: {kind: StatefulSet, name: db}}")
	finding := func(severity string) []string {
		return []string{severity + " volume.change-loses-data default/data-db-1"}
	}
	ofAll := []string{"warning? volume.change-loses-data default/data-db-0"}
	gate(t, map[string]rt.Case{
		"replicas dropped":         {Objects: lastApplied(set), Manifests: rt.Objects{omitted}, Want: finding("critical"), Says: "omits replicas"},
		"replicas never set":       {Objects: lastApplied(omitted), Manifests: rt.Objects{omitted}},
		"replaced by Argo CD":      {Objects: lastApplied(omitted), Manifests: rt.Objects{syncing(omitted, "Replace=true")}, Want: finding("critical")},
		"whenScaled dropped":       {Objects: lastApplied(set), Manifests: rt.Objects{one.With("spec: {persistentVolumeClaimRetentionPolicy: null}")}},
		"dropped on the server":    {Objects: managedBy(applier), Manifests: rt.Objects{omitted}, Want: finding("critical")},
		"an autoscaler holds them": {Objects: managedBy(applier + ", " + scaler), Manifests: rt.Objects{omitted}},
		"dropped under Helm 3":     {Objects: cluster(ofHelm(set)), Manifests: rt.Objects{omitted}, Incomplete: true, Gap: "--base"},
		"the base tells":           {Objects: cluster(ofHelm(set)), Manifests: rt.Objects{omitted}, Base: rt.Objects{set}, Want: finding("critical")},
		"the base never had them":  {Objects: cluster(ofHelm(set)), Manifests: rt.Objects{omitted.Label("new", "yes")}, Base: rt.Objects{omitted}},
		"meant":                    {Objects: cluster(set), Manifests: rt.Objects{one.Annotate(state.AllowErase, "true")}, Want: finding("info")},
		"an autoscaler's minimum":  {Objects: cluster(set), Manifests: rt.Objects{autoscaler}, Want: finding("warning"), Says: "scaled to 0"},
		"a minimum of all members": {Objects: cluster(set), Manifests: rt.Objects{autoscaler.With("spec: {minReplicaCount: 2}")}},
		"paused at 1": {
			Objects: cluster(set), Want: finding("critical"),
			Manifests: rt.Objects{autoscaler.With("spec: {minReplicaCount: 2}").Annotate("autoscaling.keda.sh/paused-replicas", "1")},
		},
		"a minimum under Retain":        {Objects: slices.Concat(cluster(set), rt.Objects{pv.BoundTo(claim)}), Manifests: rt.Objects{autoscaler}},
		"a minimum, offline":            {Offline: true, Base: rt.Objects{set}, Manifests: rt.Objects{set, autoscaler}, Want: ofAll},
		"the base had that minimum":     {Offline: true, Base: rt.Objects{set, autoscaler}, Manifests: rt.Objects{set, autoscaler}},
		"offline, to 0":                 {Offline: true, Manifests: rt.Objects{set.With("spec: {replicas: 0}")}, Want: ofAll},
		"offline, from what is unknown": {Offline: true, Manifests: rt.Objects{one}, Incomplete: true, Gap: "--base"},
		"offline, from the base":        {Offline: true, Base: rt.Objects{set}, Manifests: rt.Objects{one}, Want: finding("warning?")},
		"offline, dropped":              {Offline: true, Base: rt.Objects{set}, Manifests: rt.Objects{omitted}, Want: finding("warning?")},
		"offline, up":                   {Offline: true, Base: rt.Objects{one}, Manifests: rt.Objects{set}},
		"offline, under Retain":         {Offline: true, Manifests: rt.Objects{one.With("spec: {persistentVolumeClaimRetentionPolicy: null}")}},
	})
}
