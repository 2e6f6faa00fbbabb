package volume

import (
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestUnsafeImport(t *testing.T) {
	exported := pv.Policy("Delete").BoundTo(data.Reborn("old"))
	reserved := pv.With("spec: {claimRef: {uid: null}}")
	completed := data.Annotate(bindCompleted, "yes")
	fatal, lost := "critical volume.unsafe-import pv-1", "critical volume.unsafe-import default/data"
	rules := []string{"volume.unsafe-import"}
	cases := map[string]rt.Case{
		"raw export":            {Manifests: rt.Objects{exported, completed}, Want: []string{fatal, lost}, Says: "does not exist"},
		"under Retain":          {Manifests: rt.Objects{exported.Policy("Retain"), completed}, Want: []string{"warning volume.unsafe-import pv-1", "warning volume.unsafe-import default/data"}},
		"Recycle":               {Manifests: rt.Objects{exported.Policy("Recycle")}, Want: []string{fatal}},
		"claim alone":           {Manifests: rt.Objects{completed}, Want: []string{lost}},
		"offline":               {Manifests: rt.Objects{exported}, Offline: true, Want: []string{"critical? volume.unsafe-import pv-1"}},
		"over a bound volume":   {Objects: with(pv.Policy("Delete")), Manifests: rt.Objects{exported}, Want: []string{fatal}, Says: "to the existing PV"},
		"keeps the live policy": {Objects: with(pv.Policy("Delete")), Manifests: rt.Objects{exported.Policy("null")}, Want: []string{fatal}},
		"renames the claim":     {Objects: with(pv.Policy("Delete")), Manifests: rt.Objects{reserved.Policy("Delete").With("spec: {claimRef: {name: other}}")}, Want: []string{fatal}},
		"Delete on a released":  {Objects: rt.Objects{exported.Policy("Retain")}, Manifests: rt.Objects{reserved.Policy("Delete")}, Want: []string{fatal}},
		"claim is taken":        {Objects: rt.Objects{fx.Claim("data", "pv-2")}, Manifests: rt.Objects{pv.Policy("Delete")}, Want: []string{fatal}, Says: "a different PV"},
		"claims are forbidden":  {Manifests: rt.Objects{exported}, Forbidden: state.Claims.Kind, Incomplete: true},

		"sanitised":           {Manifests: rt.Objects{reserved, data}},
		"sanitised, offline":  {Manifests: rt.Objects{reserved, data}, Offline: true},
		"applied again":       {Objects: with(), Manifests: rt.Objects{reserved, data}},
		"the cluster's own":   {Objects: with(), Manifests: rt.Objects{pv.Policy("Delete"), completed}},
		"new and unreserved":  {Manifests: rt.Objects{fx.Volume("pv-1", fx.CSI("vol-1")).Policy("Delete")}},
		"released, untouched": {Objects: rt.Objects{exported.Policy("Retain")}, Manifests: rt.Objects{reserved}},
	}
	for name, c := range cases {
		c.Rules = rules
		cases[name] = c
	}
	rt.Run(t, Plugin(), cases)
}

func TestRWOReplicas(t *testing.T) {
	web := fx.Workload("Deployment", "web", 1, first)
	recreate := web.With("spec: {strategy: {type: Recreate}}")
	pinned := "spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: node-1}}}}"
	want := func(kind string) []string {
		return []string{"warning volume.rwo-replicas default/" + kind + "/web/data"}
	}
	surges := want("Deployment")
	fromZero := fx.New("autoscaling/v2", "HorizontalPodAutoscaler", "default/web").
		With("spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 0, maxReplicas: 4}")
	job := fx.New("batch/v1", "Job", "default/web").With("spec: {parallelism: 2, template: %s}", fx.JSON(web.Field("spec", "template")))
	local := pv.With("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}}")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"rolling update":    {Manifests: rt.Objects{web, data}, Offline: true, Want: want("Deployment"), Says: "rolling update"},
		"live claim":        {Objects: with(), Manifests: rt.Objects{recreate.With("spec: {replicas: 2}")}, Want: want("Deployment"), Says: "2 pods"},
		"StatefulSet":       {Manifests: rt.Objects{fx.Workload("StatefulSet", "web", 3, first), data}, Want: want("StatefulSet")},
		"DaemonSet":         {Manifests: rt.Objects{fx.Workload("DaemonSet", "web", 0, first), data}, Want: want("DaemonSet")},
		"Job":               {Manifests: rt.Objects{job, data}, Want: want("Job")},
		"CronJob":           {Manifests: rt.Objects{fx.New("batch/v1", "CronJob", "default/web").With("spec: {jobTemplate: {spec: %s}}", fx.JSON(job["spec"])), data}, Want: want("CronJob")},
		"its PV lists more": {Objects: with(pv.With("spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}")), Manifests: rt.Objects{web}, Want: want("Deployment")},
		"one pod, one node": {Manifests: rt.Objects{web.With("%s", pinned), data.With("spec: {accessModes: [ReadWriteOncePod]}")}, Want: want("Deployment")},

		"Recreate":                    {Manifests: rt.Objects{recreate, data}},
		"no surge":                    {Manifests: rt.Objects{web.With("spec: {strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}"), data}},
		"one completion":              {Manifests: rt.Objects{job.With("spec: {completions: 1}"), data}},
		"each time":                   {Manifests: rt.Objects{fx.New("batch/v1", "CronJob", "default/web").With("spec: {jobTemplate: {spec: %s}}", fx.JSON(job.With("spec: {completions: 1}")["spec"])), data}},
		"scaled to 0":                 {Manifests: rt.Objects{web.With("spec: {replicas: 0}"), data}},
		"ReadWriteMany":               {Manifests: rt.Objects{web, data.With("spec: {accessModes: [ReadWriteMany]}")}},
		"replicas tied to a node":     {Manifests: rt.Objects{web.With("spec: {replicas: 2}").With("%s", pinned), data}},
		"replicas on a local volume":  {Objects: with(local), Manifests: rt.Objects{web.With("spec: {replicas: 2}")}},
		"surging on its node":         {Manifests: rt.Objects{web.With("%s", pinned), data}, Want: surges},
		"surging onto a local volume": {Objects: with(local), Manifests: rt.Objects{web}, Want: surges},
		"a reader surging there":      {Objects: with(local), Manifests: rt.Objects{web.With("spec: {template: {spec: {containers: [{name: app, volumeMounts: [{name: data, readOnly: true}]}]}}}")}},
		"woken from 0":                {Manifests: rt.Objects{web.With("spec: {replicas: 0}"), data, fromZero}, Want: surges, Says: "as many as 4"},
		"replicas on a PVC that is defined nowhere": {Manifests: rt.Objects{web.With("spec: {replicas: 2}")}, Offline: true, Incomplete: true, Gap: "is not defined"},
		"claim template": {Manifests: rt.Objects{fx.Workload("StatefulSet", "web", 3, first).With("spec: {volumeClaimTemplates: [{metadata: {name: data}}]}"), data}},
		"bare pod":       {Manifests: rt.Objects{first, data}},
	})
}

func TestAnAutoscalerWakesWhatItHasScaledToZero(t *testing.T) {
	idle := fx.Workload("Deployment", "web", 0, first)
	manifest := idle.With("spec: {replicas: null}")
	fromOne := fx.New("autoscaling/v2", "HorizontalPodAutoscaler", "default/web").
		With("spec: {scaleTargetRef: {kind: Deployment, name: web}, minReplicas: 1, maxReplicas: 4}")
	asleep := fromOne.With("spec: {minReplicas: 0}, status: {conditions: [{type: ScaledToZero, status: 'True'}]}")
	ofKEDA := fromOne.OwnedBy(fx.New("keda.sh/v1alpha1", "ScaledObject", "default/web"))
	want := []string{"warning volume.rwo-replicas default/Deployment/web/data"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"in the cluster":        {Objects: with(idle, asleep), Manifests: rt.Objects{manifest}, Want: want, Says: "as many as 4"},
		"its minimum is raised": {Objects: with(idle, asleep), Manifests: rt.Objects{manifest, fromOne}, Want: want},
		"KEDA's":                {Objects: with(idle, ofKEDA), Manifests: rt.Objects{manifest}, Want: want},

		"switched off by a person": {Objects: with(idle, fromOne), Manifests: rt.Objects{manifest, fromOne}},
	})
}

func TestSourceInUse(t *testing.T) {
	moved := rt.Objects{fx.Volume("moved", fx.CSI("vol-1"))}
	share := fx.Volume("pv-1", "nfs: {server: filer, path: /a}").BoundTo(data)
	want := []string{"critical volume.source-in-use" + vol1}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"attached":          {Manifests: moved, Source: with(fx.Attachment("pv-1", "old-node")), Want: want, Says: "attached to old-node"},
		"used by a pod":     {Manifests: moved, Source: with(first), Want: want, Says: "pod default/a"},
		"its PV is deleted": {Manifests: moved, Source: rt.Objects{inUse("node-9"), first}, Want: want, Says: "node-9"},
		"not Retain":        {Manifests: moved, Source: with(pv.Policy("Delete"), second.Finished(time.Hour)), Want: want, Says: "will delete this disk"},

		"let go of":    {Manifests: moved, Source: with(first.Finished(time.Hour))},
		"another disk": {Manifests: rt.Objects{fx.Volume("moved", fx.CSI("vol-2"))}, Source: with(first, pv.Policy("Delete"))},
		"shared":       {Manifests: rt.Objects{share.With("spec: {claimRef: null}")}, Source: with(share, first)},
	})
}

func TestDrainLosesData(t *testing.T) {
	deleted, erasing := data.Deleted(time.Hour), pv.Policy("Delete")
	scratch := fx.Pod("a", "node-1").Mounting("ephemeral: {}")
	own := fx.Claim("a-data", "pv-1").OwnedBy(scratch)
	failing := func(backoffLimit int) rt.Objects {
		job := fx.New("batch/v1", "Job", "default/train").With("spec: {backoffLimit: %d}", backoffLimit)
		return with(own, erasing.BoundTo(own), job, scratch.OwnedBy(job), fx.Pod("b", "node-2").OwnedBy(job))
	}
	drain, rules := []string{"node-1"}, []string{"volume.drain-loses-data"}
	want := []string{"critical volume.drain-loses-data default/data"}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"last pod":                          {Objects: with(deleted, erasing, first), Drain: drain, Want: want, Says: "kubectl patch pv pv-1"},
		"Completed":                         {Objects: with(deleted, erasing, first.Finished(time.Hour)), Drain: drain, Want: want},
		"both drained":                      {Objects: with(deleted, erasing, first, second), Drain: []string{"node-1", "node-2"}, Rules: rules, Want: want},
		"ephemeral":                         {Objects: with(own, erasing.BoundTo(own), scratch), Drain: drain, Want: []string{"warning volume.drain-loses-data default/a-data"}},
		"after a manifest that sets Delete": {Objects: with(deleted, first), Manifests: rt.Objects{erasing}, Drain: drain, Rules: rules, Want: want},
		"a Job's other pod":                 {Objects: failing(0), Drain: []string{"node-2"}, Rules: rules, Want: []string{"warning volume.drain-loses-data default/a-data"}},

		"a Job with a retry":                {Objects: failing(1), Drain: []string{"node-2"}, Rules: rules},
		"after a manifest that sets Retain": {Objects: with(deleted, erasing, first), Manifests: rt.Objects{pv}, Drain: drain, Rules: rules},
		"ordinary claim":                    {Objects: with(erasing, first), Drain: drain},
		"Retain":                            {Objects: with(deleted, first), Drain: drain},
		"held elsewhere":                    {Objects: with(deleted, erasing, first, second), Drain: drain, Rules: rules},
		"other node":                        {Objects: with(deleted, erasing, second), Drain: drain},
		"DaemonSet":                         {Objects: with(deleted, erasing, first.OwnedBy(fx.Workload("DaemonSet", "a", 0, first))), Drain: drain},
		"finished job":                      {Objects: with(own, erasing.BoundTo(own), scratch.Finished(time.Hour)), Drain: drain},
	})
}
