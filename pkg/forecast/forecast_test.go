package forecast_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// foresee forecasts the eviction of the first object, or with fence, the fence of node-1.
func foresee(t *testing.T, fence bool, objects ...fx.Object) string {
	t.Helper()
	schema := state.NewSchema()
	forecast.Inputs().AddTo(schema)
	all := append(slices.Clone(objects), fx.Node("node-2"))
	if !slices.ContainsFunc(all, func(object fx.Object) bool { return object.Name() == "node-1" }) {
		all = append(all, fx.Node("node-1"))
	}
	loaded, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(fx.JSON(all)), Schema: schema, AssumeComplete: true})
	if err != nil {
		t.Fatal(err)
	}
	var outcome forecast.Outcome
	views, err := source.Resolve(t.Context(), loaded, (&scan.Runner{Source: loaded, Schema: schema}).NewState(), func(v *state.View) {
		if pod := state.Pods.Find(v, "default", objects[0].Name()); fence {
			outcome = forecast.Of(v, forecast.Change{Fence: []string{"node-1"}})
		} else if pod != nil {
			outcome = forecast.Of(v, forecast.Change{Evict: []*state.Pod{pod}})
		}
	})
	if err != nil || len(views[0].Gaps()) > 0 || len(outcome.Removed) == 0 {
		t.Fatal(err, views[0].Gaps(), outcome)
	}
	var kinds []string
	for _, c := range outcome.Consequences {
		kinds = append(kinds, string(c.Kind))
	}
	return strings.Join(kinds, " ")
}

type cases map[string]struct {
	objects []fx.Object
	want    string
}

func (all cases) run(t *testing.T, fence bool) {
	for name, c := range all {
		if got := foresee(t, fence, c.objects...); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

// under returns a pod, a controller of it with a patch, and other objects.
func under(kind, patch string, pod fx.Object, more ...fx.Object) []fx.Object {
	owner := fx.Workload(kind, "app", 1, pod).With("%s", patch)
	if kind == "Job" {
		owner = owner.With("apiVersion: batch/v1")
	}
	return append([]fx.Object{pod.OwnedBy(owner), owner}, more...)
}

var (
	app      = fx.Pod("app-0", "node-1")
	claim    = fx.Claim("data", "pv")
	attached = fx.Volume("pv", fx.CSI("disk")).BoundTo(claim)
	cordoned = fx.Node("node-1").With("spec: {unschedulable: true}")
)

func TestWhatIsErased(t *testing.T) {
	erasable := attached.Policy("Delete")
	ownedBy := func(apiVersion, kind string) fx.Object { return claim.OwnedBy(fx.New(apiVersion, kind, "default/x")) }
	helper := fx.Pod("helper", "node-2").OwnedBy(app)
	job := under("Job", "", app)[1]
	cases{
		"a claim of nobody's":          {under("StatefulSet", "", app, claim, erasable), ""},
		"of the pod's, not mounted":    {under("StatefulSet", "", app, claim.OwnedBy(app), erasable), "data-erased"},
		"under Retain":                 {under("StatefulSet", "", app, claim.OwnedBy(app), attached), ""},
		"of an earlier pod's":          {under("StatefulSet", "", app, claim.OwnedBy(app.Reborn("old")), erasable), ""},
		"through another pod":          {under("StatefulSet", "", app, helper, claim.OwnedBy(helper), erasable), "data-erased not-recreated"},
		"of an unread ConfigMap":       {under("StatefulSet", "", app, ownedBy("v1", "ConfigMap"), erasable), "data-erased"},
		"of an unread operator":        {under("StatefulSet", "", app, ownedBy("db.test/v1", "Cluster"), erasable), "unknown"},
		"a pod of an unread ConfigMap": {under("StatefulSet", "", app, fx.Pod("other", "node-2").OwnedBy(fx.New("v1", "ConfigMap", "default/x"))), "unknown"},
		"a static pod, of its Node":    {under("StatefulSet", "", app, fx.Pod("other", "node-2").OwnedBy(fx.Node("node-2"))), ""},
		"of a Job that is cleaned up":  {under("Job", "spec: {ttlSecondsAfterFinished: 60}", app, claim.OwnedBy(job), erasable), "data-erased unknown"},
		"of a Job that stays":          {under("Job", "", app, claim.OwnedBy(job), erasable), "unknown"},
		"scaled away": {under("StatefulSet", `spec: {replicas: 0, volumeClaimTemplates: [{metadata: {name: d}}], persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}}`,
			app.Using("d-app-0"), fx.Claim("d-app-0", "pv"), erasable), "data-erased not-recreated"},
	}.run(t, false)
}

func TestWhatComesBack(t *testing.T) {
	second := fx.Pod("app-1", "node-1")
	shy := app.With(`spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}]}}}`)
	revised := "status: {currentRevision: a, updateRevision: b}"
	set := fx.Workload("ReplicaSet", "app", 1, app)
	deployment := fx.Workload("Deployment", "app", 1, app).Reborn("deployment").Annotate(state.DeploymentRevision, "2")
	of := func(revision string, deployment fx.Object) []fx.Object {
		return []fx.Object{app.OwnedBy(set), set.OwnedBy(deployment).Annotate(state.DeploymentRevision, revision), deployment}
	}
	cases{
		"a bare pod":               {[]fx.Object{app}, "not-recreated"},
		"an operator's":            {[]fx.Object{app.OwnedBy(fx.New("db.test/v1", "Cluster", "default/x"))}, "unknown"},
		"a Deployment's":           {of("2", deployment), ""},
		"in a rollout":             {of("1", deployment), "unknown"},
		"in a paused rollout":      {of("1", deployment.With("spec: {paused: true}")), ""},
		"a surplus replica":        {under("ReplicaSet", "", app, second.OwnedBy(set)), "not-recreated"},
		"after a Ready member":     {under("StatefulSet", "spec: {replicas: 2}", second, app), ""},
		"after an unready member":  {under("StatefulSet", "spec: {replicas: 2}", second, app.Readiness("False", 0)), "not-recreated"},
		"the first of ordinals":    {under("StatefulSet", "spec: {ordinals: {start: 1}}", second), ""},
		"a newer revision":         {under("StatefulSet", revised, app.Label("controller-revision-hash", "a")), "comes-back-changed"},
		"below the partition":      {under("StatefulSet", revised+", spec: {updateStrategy: {rollingUpdate: {partition: 1}}}", app.Label("controller-revision-hash", "a")), ""},
		"a daemon":                 {under("DaemonSet", "", app), ""},
		"on a node tainted since":  {under("DaemonSet", "", app, fx.Node("node-1").With("spec: {taints: [{key: a, effect: NoSchedule}]}")), "not-recreated"},
		"a Job's":                  {under("Job", "spec: {backoffLimit: 2}, status: {failed: 1}", fx.PendingPod("app-0", "node-1")), ""},
		"that may exit with 0":     {under("Job", "", app), "unknown"},
		"kept from the other node": {under("ReplicaSet", "", shy, cordoned, fx.Pod("rival", "node-2").Label("app", "a")), "cannot-start"},
		"but not by a stranger":    {under("ReplicaSet", "", shy, cordoned, fx.Pod("rival", "node-2").Label("app", "b")), "unknown"},
		"its last retry":           {under("Job", "spec: {backoffLimit: 2}, status: {failed: 2}", app), "not-recreated"},
		"free to move":             {under("StatefulSet", "", app, cordoned), ""},
		"tied to a cordoned node":  {under("StatefulSet", "", app.With("spec: {nodeSelector: {kubernetes.io/hostname: node-1}}"), cordoned), "cannot-start"},
	}.run(t, false)
}

func TestWhoWrites(t *testing.T) {
	writer := app.Using("data")
	share := fx.Volume("pv", "nfs: {server: a, path: /}").With("spec: {accessModes: [ReadWriteMany]}").BoundTo(claim)
	folder := fx.Volume("pv", "hostPath: {path: /data}").BoundTo(claim)
	sibling := fx.Pod("app-1", "node-1").Using("data").OwnedBy(fx.Workload("ReplicaSet", "app", 2, app))
	cases{
		"a ReplicaSet does not wait":   {under("ReplicaSet", "", writer, claim, attached), "second-writer"},
		"a StatefulSet does":           {under("StatefulSet", "", writer, claim, attached), ""},
		"the attacher does":            {under("ReplicaSet", "", writer, claim, attached, cordoned), ""},
		"a share takes many":           {under("ReplicaSet", "", writer, claim, share), ""},
		"replicas share it already":    {under("ReplicaSet", "spec: {replicas: 2}", writer, claim, attached, sibling), ""},
		"a folder stays on its node":   {under("StatefulSet", "", writer, claim, folder), "local-data-lost"},
		"a hostPath":                   {under("ReplicaSet", "", app.Mounting("hostPath: {path: /srv/db}")), "second-writer local-data-lost"},
		"the node's own path":          {under("ReplicaSet", "", app.Mounting("hostPath: {path: /var/log/pods}")), ""},
		"an emptyDir":                  {under("ReplicaSet", "", app.Mounting("emptyDir: {medium: Memory}")), "local-data-lost"},
		"that nothing has written yet": {under("ReplicaSet", "", fx.PendingPod("app-0", "node-1").Mounting("emptyDir: {}")), ""},
	}.run(t, false)
}

func TestAFence(t *testing.T) {
	local := attached.With("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}}")
	const fence = "{key: node.kubernetes.io/out-of-service, operator: Exists"
	tolerating := func(tolerations string) []fx.Object {
		owner := fx.Pod("owner", "node-1").With("spec: {tolerations: [%s]}", tolerations)
		return under("StatefulSet", "", app, owner, claim.OwnedBy(owner), attached.Policy("Delete"))
	}
	cases{
		"spares a pod that tolerates all": {tolerating("{operator: Exists}"), ""},
		"goes by the first toleration":    {tolerating(fence + ", tolerationSeconds: 5}, {operator: Exists}"), "data-erased not-recreated"},
		"lets an evicted pod go later":    {tolerating(fence + "}"), "data-erased"},
		"moves a disk":                    {under("ReplicaSet", "", app.Using("data"), claim, attached), ""},
		"but not a local one":             {under("StatefulSet", "", app.Using("data"), claim, local), "cannot-start"},
		"says nothing of a daemon":        {under("DaemonSet", "", app), ""},
		"ends a deleted claim":            {under("StatefulSet", "", app.Using("data"), claim.Deleted(0), attached.Policy("Delete")), "data-erased cannot-start local-data-lost"},
	}.run(t, true)
}
