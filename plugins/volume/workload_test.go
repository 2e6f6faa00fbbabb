package volume

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func recreated(name string, pod fx.Object) fx.Object {
	return fx.Workload("Deployment", name, 1, pod).With("spec: {strategy: {type: Recreate}}")
}

// following ties a workload to the node of the pods with a label.
func following(workload fx.Object, app string) fx.Object {
	return workload.With(`spec: {template: {spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}]}}}}}`, app)
}

func TestReplicasThatFollowOthers(t *testing.T) {
	web := following(fx.Workload("Deployment", "web", 2, first), "cache")
	cache := func(node string) fx.Object { return fx.Pod("cache-"+node, node).Label("app", "cache") }
	daemons := fx.Workload("DaemonSet", "cache", 0, cache("a")).With("spec: {template: {metadata: {labels: {app: cache}}}}")
	want := []string{"warning volume.rwo-replicas default/Deployment/web/data"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"on two nodes": {Objects: with(cache("node-1"), cache("node-2")), Manifests: rt.Objects{web}, Want: want},
		"a DaemonSet":  {Manifests: rt.Objects{web, data, daemons}, Offline: true, Want: want},

		"one pod":    {Objects: with(cache("node-1")), Manifests: rt.Objects{web}},
		"each other": {Manifests: rt.Objects{web.With("spec: {template: {metadata: {labels: {app: cache}}}}"), data}},
	})
}

func TestReplicasFromElsewhere(t *testing.T) {
	web := recreated("web", first)
	omitted := web.With("spec: {replicas: null}")
	autoscaler := fx.New("autoscaling/v2", "HorizontalPodAutoscaler", "default/web").With("spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 5}")
	keda := fx.New("keda.sh/v1alpha1", "ScaledObject", "default/web").With("spec: {scaleTargetRef: {name: web}}")
	custom := web.With("apiVersion: argoproj.io/v1alpha1, kind: Rollout")
	inline := fx.Workload("Deployment", "web", 1, first.Mounting("awsElasticBlockStore: {volumeID: vol-9}"))
	want := []string{"warning volume.rwo-replicas default/Deployment/web/data"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"an autoscaler":       {Manifests: rt.Objects{omitted, data, autoscaler}, Offline: true, Want: want, Says: "as many as 5"},
		"KEDA":                {Manifests: rt.Objects{omitted, data, keda}, Offline: true, Want: want},
		"a live autoscaler":   {Objects: with(autoscaler), Manifests: rt.Objects{omitted}, Want: want},
		"for a live workload": {Objects: with(web), Manifests: rt.Objects{autoscaler}, Want: want},
		"scaled by hand":      {Objects: with(web.With("spec: {replicas: 3}")), Manifests: rt.Objects{omitted}, Want: want, Says: "keeps the 3"},
		"a custom kind":       {Manifests: rt.Objects{custom.With("spec: {replicas: 3}"), data}, Want: []string{"warning volume.rwo-replicas default/Rollout/web/data"}},
		"an inline disk":      {Manifests: rt.Objects{inline}, Want: []string{"warning volume.rwo-replicas default/Deployment/web/ebs.csi.aws.com:vol-9"}},

		"at most one":          {Manifests: rt.Objects{omitted, data, autoscaler.With("spec: {maxReplicas: 1}")}},
		"another's autoscaler": {Manifests: rt.Objects{omitted, data, autoscaler.With("spec: {scaleTargetRef: {name: other}}")}},
		"scaled back":          {Objects: with(web.With("spec: {replicas: 3}")), Manifests: rt.Objects{web}},
		"one of a custom kind": {Manifests: rt.Objects{custom, data}},
	})
}

func TestSharedClaim(t *testing.T) {
	a, b := recreated("a", first), recreated("b", first)
	cron := fx.New("batch/v1", "CronJob", "default/backup").With("spec: {jobTemplate: {spec: {template: %s}}}", fx.JSON(b.Field("spec", "template")))
	members := fx.Workload("StatefulSet", "db", 1, fx.Pod("db", "")).With("spec: {volumeClaimTemplates: [{metadata: {name: d}}]}")
	memberClaim, onMemberClaim := fx.Claim("d-db-0", ""), recreated("b", fx.Pod("b", "").Using("d-db-0"))
	set := fx.Workload("ReplicaSet", "a-1", 1, first).OwnedBy(a)
	running := with(a, set, first.OwnedBy(set))
	want := []string{"warning volume.shared-claim default/data"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"two Deployments":   {Manifests: rt.Objects{a, b, data}, Offline: true, Want: want},
		"a CronJob":         {Objects: running, Manifests: rt.Objects{cron}, Want: want, Says: "Deployment a"},
		"a live CronJob":    {Objects: with(cron), Manifests: rt.Objects{a}, Want: want},
		"following another": {Objects: running, Manifests: rt.Objects{following(b, "cache")}, Want: want},
		"a member's claim":  {Objects: rt.Objects{members, memberClaim}, Manifests: rt.Objects{members, onMemberClaim}, Want: []string{"warning volume.shared-claim default/d-db-0"}},
		"pinned bare pods":  {Manifests: rt.Objects{first, second, data}, Want: want},

		"applied again":     {Objects: running, Manifests: rt.Objects{a}},
		"handed over":       {Objects: running, Manifests: rt.Objects{a.With("spec: {replicas: 0}"), b}},
		"on its node":       {Objects: running, Manifests: rt.Objects{first.With("metadata: {name: debug}")}},
		"following it":      {Objects: with(a, set, first.OwnedBy(set).Label("app", "a")), Manifests: rt.Objects{following(b, "a")}},
		"following a third": {Manifests: rt.Objects{following(a, "db"), following(b, "db"), data}},
		"no such member":    {Objects: rt.Objects{members, memberClaim}, Manifests: rt.Objects{members.With("spec: {ordinals: {start: 1}}"), onMemberClaim}},
		"suspended":         {Objects: running, Manifests: rt.Objects{cron.With("spec: {suspend: true}")}},
		"a finished pod":    {Objects: with(second.Finished(time.Hour)), Manifests: rt.Objects{recreated("c", first)}},
		"ReadWriteMany":     {Manifests: rt.Objects{a, b, data.With("spec: {accessModes: [ReadWriteMany]}")}},
	})
}

func TestManyNodeFilesystem(t *testing.T) {
	volume := func(source, more string) rt.Objects {
		return rt.Objects{fx.Volume("pv-1", source).With("spec: {accessModes: [ReadWriteMany], %s}", more)}
	}
	const ebs = "csi: {driver: ebs.csi.aws.com, volumeHandle: vol-1"
	want := []string{"warning volume.many-node-filesystem pv-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"ext4":       {Manifests: volume(ebs+", fsType: ext4}", ""), Offline: true, Want: want},
		"by default": {Manifests: volume(ebs+"}", ""), Want: want},
		"iSCSI":      {Manifests: volume("iscsi: {targetPortal: 192.0.2.1, iqn: a, lun: 1, fsType: xfs}", ""), Want: want},

		"a raw device":         {Manifests: volume(ebs+"}", "volumeMode: Block")},
		"a cluster filesystem": {Manifests: volume(ebs+", fsType: gfs2}", "")},
		"a share":              {Manifests: volume("csi: {driver: efs.csi.aws.com, volumeHandle: fs-1, fsType: ext4}", "")},
		"an unknown driver":    {Manifests: volume("csi: {driver: vendor.test, volumeHandle: a, fsType: ext4}", ""), Offline: true},
	})
}

func TestChangeLosesData(t *testing.T) {
	claim := fx.Claim("data-db-1", "pv-1")
	erasing := pv.BoundTo(claim).Policy("Delete")
	set := fx.Workload("StatefulSet", "db", 2, fx.Pod("db", "")).
		With("spec: {volumeClaimTemplates: [{metadata: {name: data}}], persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}")
	member := fx.Pod("db-1", "node-1").Using("data-db-1").OwnedBy(set)
	live, smaller := rt.Objects{set, member, claim, erasing}, set.With("spec: {replicas: 1}")
	want := []string{"critical volume.change-loses-data default/data-db-1"}
	orphan := claim.OwnedBy(set.Reborn("old"))
	atMost := func(replicas int) fx.Object {
		return fx.New("autoscaling/v2", "HorizontalPodAutoscaler", "default/db").With("spec: {scaleTargetRef: {kind: StatefulSet, name: db}, maxReplicas: %d}", replicas)
	}
	retained := rt.Objects{set, member, claim, erasing.Policy("Retain")}
	web := fx.Workload("Deployment", "web", 2, fx.Pod("web", "")).With("spec: {template: null}")
	revision := fx.Workload("ReplicaSet", "revision", 2, fx.Pod("web", "")).OwnedBy(web)
	replica := fx.Pod("replica", "node-1").OwnedBy(revision)
	replicas := rt.Objects{web, revision, replica, claim.OwnedBy(replica), erasing}
	fromOne := rt.Objects{set.With("spec: {replicas: 1, ordinals: {start: 1}}"), member, claim, erasing}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"a scale-down":                {Objects: live, Manifests: rt.Objects{smaller}, Want: want, Says: "kubectl patch pv pv-1"},
		"under a live policy":         {Objects: live, Manifests: rt.Objects{smaller.With("spec: {persistentVolumeClaimRetentionPolicy: null}")}, Want: want},
		"beside a larger one":         {Objects: live, Manifests: rt.Objects{smaller, set}, Want: want},
		"renumbered":                  {Objects: live, Manifests: rt.Objects{set.With("spec: {ordinals: {start: 2}}")}, Want: want},
		"a rollout":                   {Objects: rt.Objects{set, member, claim.Deleted(0), erasing}, Manifests: rt.Objects{set.With("spec: {template: {spec: {containers: [{image: new}]}}}")}, Want: want},
		"back to 0":                   {Objects: fromOne, Manifests: rt.Objects{smaller.With("spec: {ordinals: {start: 0}}")}, Want: want},
		"beside one without ordinals": {Objects: fromOne, Manifests: rt.Objects{smaller, fromOne[0].With("spec: {replicas: 0}")}, Want: want},
		"held for now":                {Objects: append(rt.Objects{fx.Pod("backup", "node-1").Using("data-db-1").Finished(time.Hour)}, live...), Manifests: rt.Objects{smaller}, Want: want},
		"perhaps a rollout":           {Objects: rt.Objects{set, member, claim.OwnedBy(member), erasing}, Manifests: rt.Objects{set}, Want: []string{"warning? volume.change-loses-data default/data-db-1"}},
		"ordinals omitted":            {Objects: fromOne, Manifests: rt.Objects{smaller}, Want: []string{"warning? volume.change-loses-data default/data-db-1"}, Says: "ordinals.start"},
		"an autoscaler":               {Objects: live, Manifests: rt.Objects{atMost(1)}, Want: want},
		"beside its set":              {Objects: live, Manifests: rt.Objects{set.With("spec: {replicas: null}"), atMost(1)}, Want: want},
		"that also sets Delete":       {Objects: retained, Manifests: rt.Objects{erasing, smaller}, Want: want, Says: "Retain in that manifest"},
		"a Deployment may pick it":    {Objects: replicas, Manifests: rt.Objects{web.With("spec: {replicas: 1}")}, Want: []string{"warning? volume.change-loses-data default/data-db-1"}},
		"and stops it":                {Objects: replicas, Manifests: rt.Objects{web.With("spec: {replicas: 0}")}, Want: want},
		"an owner is gone":            {Objects: live, Manifests: rt.Objects{orphan}, Want: want},

		"unchanged":             {Objects: live, Manifests: rt.Objects{set, claim.OwnedBy(set)}},
		"omitted":               {Objects: live, Manifests: rt.Objects{set.With("spec: {replicas: null}")}},
		"another group's set":   {Objects: live, Manifests: rt.Objects{atMost(1).With("spec: {scaleTargetRef: {apiVersion: sets.test/v1}}")}},
		"room to scale":         {Objects: live, Manifests: rt.Objects{atMost(3).With("spec: {minReplicas: 2}")}},
		"ordinals kept":         {Objects: fromOne, Manifests: rt.Objects{fromOne[0], smaller.With("spec: {template: null}")}},
		"claims retained":       {Objects: live, Manifests: rt.Objects{smaller.With("spec: {persistentVolumeClaimRetentionPolicy: {whenScaled: Retain}}")}},
		"that also sets Retain": {Objects: live, Manifests: rt.Objects{erasing.Policy("Retain"), smaller}},
		"Delete, and no more":   {Objects: retained, Manifests: rt.Objects{erasing, set}},
		"volume retained":       {Objects: retained, Manifests: rt.Objects{smaller}},
	})
}

func TestADrainThatStartsASecondWriter(t *testing.T) {
	set := fx.Workload("ReplicaSet", "web", 1, first)
	noAttach := fx.New("storage.k8s.io/v1", "CSIDriver", "disk.csi.test").With("spec: {attachRequired: false}")
	drain := []string{"node-1"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"no attacher":     {Objects: with(set, first.OwnedBy(set), noAttach), Drain: drain, Want: []string{"critical volume.double-mount" + vol1}},
		"in a crash loop": {Objects: with(set, first.OwnedBy(set).CrashLooping(), noAttach), Drain: drain, Want: []string{"critical volume.double-mount" + vol1}},
		"an attacher":     {Objects: with(set, first.OwnedBy(set)), Drain: drain},
	})
}
