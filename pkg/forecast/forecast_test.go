package forecast_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func load(t *testing.T, objects []fx.Object) (source.Source, *state.State) {
	t.Helper()
	schema := state.NewSchema()
	forecast.Inputs().AddTo(schema)
	all := slices.Clone(objects)
	for _, node := range []string{"node-1", "node-2"} {
		if !slices.ContainsFunc(all, func(object fx.Object) bool { return object.Name() == node }) {
			all = append(all, fx.Node(node))
		}
	}
	loaded, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(fx.JSON(all)), Schema: schema, AssumeComplete: true})
	if err != nil {
		t.Fatal(err)
	}
	return loaded, (&scan.Runner{Source: loaded, Schema: schema}).NewState()
}

// read runs a function on a cluster of some objects, until it has all that it asks for.
func read(t *testing.T, objects []fx.Object, run func(*state.View)) {
	t.Helper()
	loaded, look := load(t, objects)
	views, err := source.Resolve(t.Context(), loaded, look, run)
	if err != nil {
		t.Fatal(err)
	}
	if gaps := views[0].Gaps(); len(gaps) > 0 {
		t.Fatal(gaps)
	}
}

// action makes a change, which may be about the first pod of a case.
type action func(first *state.Pod) forecast.Change

func evict(first *state.Pod) forecast.Change { return forecast.Change{Evict: []*state.Pod{first}} }

func startFirst(first *state.Pod) forecast.Change {
	return forecast.Change{Evict: []*state.Pod{first}, StartFirst: true}
}

func fence(*state.Pod) forecast.Change { return forecast.Change{Fence: []string{"node-1"}} }

func drain(*state.Pod) forecast.Change { return forecast.Change{Drain: []string{"node-1"}} }

func foresee(t *testing.T, do action, objects ...fx.Object) forecast.Outcome {
	t.Helper()
	var outcome forecast.Outcome
	read(t, objects, func(v *state.View) {
		if pod := state.Pods.Find(v, "default", objects[0].Name()); pod != nil {
			outcome = forecast.Of(v, do(pod))
		}
	})
	if outcome.State == nil {
		t.Fatal("the first object is no pod")
	}
	return outcome
}

// cases holds the kinds of consequence that are wanted, worst first.
type cases map[string]struct {
	objects []fx.Object
	want    string
}

func (all cases) run(t *testing.T, do action) {
	t.Helper()
	for name, c := range all {
		var kinds []string
		type identity struct {
			kind    api.ConsequenceKind
			subject state.Ref
			item    string
		}
		seen := map[identity]bool{}
		for _, got := range foresee(t, do, c.objects...).Consequences {
			kinds = append(kinds, string(got.Kind))
			id := identity{got.Kind, got.Objects[0], got.Item}
			aboutAVolume := got.Kind == api.LocalDataLost || got.Kind == api.SecondWriter
			if seen[id] || aboutAVolume && got.Item != api.VolumeItem("data") {
				t.Errorf("%s: the item %q does not single out %q", name, got.Item, got.Summary)
			}
			seen[id] = true
		}
		if got := strings.Join(kinds, " "); got != c.want {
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
	app       = fx.Pod("app-0", "node-1")
	claim     = fx.Claim("data", "pv")
	attached  = fx.Volume("pv", fx.CSI("disk")).BoundTo(claim)
	forMany   = claim.With("spec: {accessModes: [ReadWriteMany]}")
	forOnePod = claim.With("spec: {accessModes: [ReadWriteOncePod]}")
	share     = fx.Volume("pv", "nfs: {server: a, path: /}").With("spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}").BoundTo(claim)
	cordoned  = fx.Node("node-1").With("spec: {unschedulable: true}")
)

// avoiding keeps a pod off the nodes of the pods labelled app=a.
func avoiding(pod fx.Object) fx.Object {
	return pod.With(`spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}]}}}`)
}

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
	}.run(t, evict)
}

func TestWhatComesBack(t *testing.T) {
	second := fx.Pod("app-1", "node-1")
	shy := avoiding(app)
	follower := app.With("spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone}]}}}")
	revised := "status: {currentRevision: a, updateRevision: b}"
	set := fx.Workload("ReplicaSet", "app", 1, app)
	deployment := fx.Workload("Deployment", "app", 1, app).Reborn("deployment").Annotate(state.DeploymentRevision, "2")
	of := func(revision string, deployment fx.Object) []fx.Object {
		return []fx.Object{app.OwnedBy(set), set.OwnedBy(deployment).Annotate(state.DeploymentRevision, revision), deployment}
	}
	cases{
		"a bare pod":                {[]fx.Object{app}, "not-recreated"},
		"an operator's":             {[]fx.Object{app.OwnedBy(fx.New("db.test/v1", "Cluster", "default/x"))}, "unknown"},
		"a Deployment's":            {of("2", deployment), ""},
		"in a rollout":              {of("1", deployment), "unknown"},
		"in a paused rollout":       {of("1", deployment.With("spec: {paused: true}")), ""},
		"a surplus replica":         {under("ReplicaSet", "", app, second.OwnedBy(set)), "not-recreated"},
		"after a Ready member":      {under("StatefulSet", "spec: {replicas: 2}", second, app), ""},
		"after an unready member":   {under("StatefulSet", "spec: {replicas: 2}", second, app.Readiness("False", 0)), "not-recreated"},
		"the first of ordinals":     {under("StatefulSet", "spec: {ordinals: {start: 1}}", second), ""},
		"a newer revision":          {under("StatefulSet", revised, app.Label("controller-revision-hash", "a")), "comes-back-changed"},
		"below the partition":       {under("StatefulSet", revised+", spec: {updateStrategy: {rollingUpdate: {partition: 1}}}", app.Label("controller-revision-hash", "a")), ""},
		"a daemon":                  {under("DaemonSet", "", app), ""},
		"on a node tainted since":   {under("DaemonSet", "", app, fx.Node("node-1").With("spec: {taints: [{key: a, effect: NoSchedule}]}")), "not-recreated"},
		"a Job's":                   {under("Job", "spec: {backoffLimit: 2}, status: {failed: 1}", fx.PendingPod("app-0", "node-1")), ""},
		"that may exit with 0":      {under("Job", "", app), "unknown"},
		"kept from the other node":  {under("ReplicaSet", "", shy, cordoned, fx.Pod("rival", "node-2").Label("app", "a")), "cannot-start"},
		"but not by a stranger":     {under("ReplicaSet", "", shy, cordoned, fx.Pod("rival", "node-2").Label("app", "b")), ""},
		"after a pod that it needs": {under("ReplicaSet", "", follower, cordoned), "unknown"},
		"its last retry":            {under("Job", "spec: {backoffLimit: 2}, status: {failed: 2}", app), "not-recreated"},
		"free to move":              {under("StatefulSet", "", app, cordoned), ""},
		"tied to a cordoned node":   {under("StatefulSet", "", app.With("spec: {nodeSelector: {kubernetes.io/hostname: node-1}}"), cordoned), "cannot-start"},
	}.run(t, evict)
}

func TestWhoWrites(t *testing.T) {
	writer := app.Using("data")
	folder := fx.Volume("pv", "hostPath: {path: /data}").BoundTo(claim)
	sibling := fx.Pod("app-1", "node-1").Using("data").OwnedBy(fx.Workload("ReplicaSet", "app", 2, app))
	cases{
		"a ReplicaSet does not wait":    {under("ReplicaSet", "", writer, claim, attached), "second-writer"},
		"a StatefulSet does":            {under("StatefulSet", "", writer, claim, attached), ""},
		"the attacher does":             {under("ReplicaSet", "", writer, claim, attached, cordoned), ""},
		"a share takes many":            {under("ReplicaSet", "", writer, forMany, share), ""},
		"unless its PVC asks for one":   {under("ReplicaSet", "", writer, claim, share), "second-writer"},
		"the scheduler keeps it to one": {under("ReplicaSet", "", writer, forOnePod, share), ""},
		"a writer stays behind":         {under("StatefulSet", "", writer, claim, share, fx.Pod("other", "node-1").Using("data")), "second-writer"},
		"which is finished":             {under("StatefulSet", "", writer, claim, share, fx.Pod("other", "node-1").Using("data").Finished(0)), ""},
		"replicas share it already":     {under("ReplicaSet", "spec: {replicas: 2}", writer, claim, attached, sibling), ""},
		"a folder stays on its node":    {under("StatefulSet", "", writer, claim, folder), "local-data-lost"},
		"a hostPath":                    {under("ReplicaSet", "", app.Mounting("hostPath: {path: /srv/db}")), "second-writer local-data-lost"},
		"the node's own path":           {under("ReplicaSet", "", app.Mounting("hostPath: {path: /var/log/pods}")), ""},
		"an emptyDir":                   {under("ReplicaSet", "", app.Mounting("emptyDir: {medium: Memory}")), "local-data-lost"},
		"that nothing has written yet":  {under("ReplicaSet", "", fx.PendingPod("app-0", "node-1").Mounting("emptyDir: {}")), ""},
	}.run(t, evict)
}

func TestAFence(t *testing.T) {
	local := attached.With("spec: {nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-1]}]}]}}}")
	const outOfService = "{key: node.kubernetes.io/out-of-service, operator: Exists"
	tolerating := func(tolerations string) []fx.Object {
		owner := fx.Pod("owner", "node-1").With("spec: {tolerations: [%s]}", tolerations)
		return under("StatefulSet", "", app, owner, claim.OwnedBy(owner), attached.Policy("Delete"))
	}
	cases{
		"spares a pod that tolerates all": {tolerating("{operator: Exists}"), ""},
		"goes by the first toleration":    {tolerating(outOfService + ", tolerationSeconds: 5}, {operator: Exists}"), "data-erased not-recreated"},
		"lets an evicted pod go later":    {tolerating(outOfService + "}"), "data-erased"},
		"moves a disk":                    {under("ReplicaSet", "", app.Using("data"), claim, attached), ""},
		"but not a local one":             {under("StatefulSet", "", app.Using("data"), claim, local), "cannot-start"},
		"says nothing of a daemon":        {under("DaemonSet", "", app), ""},
		"ends a deleted claim":            {under("StatefulSet", "", app.Using("data"), claim.Deleted(0), attached.Policy("Delete")), "data-erased cannot-start local-data-lost"},
	}.run(t, fence)
}

func TestStartingTheReplacementFirst(t *testing.T) {
	solitary := avoiding(app).Label("app", "a")
	full := fx.Node("node-2").With("spec: {unschedulable: true}")
	reader := app.Using("data").With("spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data, readOnly: true}}]}")
	cases{
		"a plain replica":            {under("ReplicaSet", "", app), ""},
		"it moves away from itself":  {under("ReplicaSet", "", solitary), ""},
		"and has nowhere to go":      {under("ReplicaSet", "", solitary, full), "cannot-start"},
		"a member has one name":      {under("StatefulSet", "", app), "cannot-start"},
		"a PVC for one pod":          {under("ReplicaSet", "", app.Using("data"), forOnePod, attached), "cannot-start"},
		"a disk that stays attached": {under("ReplicaSet", "", reader, claim, attached), "cannot-start"},
		"read on its only node":      {under("ReplicaSet", "", reader, claim, attached, full), ""},
		"written there":              {under("ReplicaSet", "", app.Using("data"), claim, attached, full), "second-writer"},
		"a share":                    {under("ReplicaSet", "", app.Using("data"), forMany, share), ""},
	}.run(t, startFirst)
	cases{"an evicted pod makes room for itself": {under("ReplicaSet", "", solitary, full), ""}}.run(t, evict)
}

func TestReplacementsMeetEachOther(t *testing.T) {
	set := fx.Workload("ReplicaSet", "app", 2, app)
	replica := func(name string) fx.Object { return avoiding(fx.Pod(name, "node-1")).Label("app", "a").OwnedBy(set) }
	picky := replica("b").With("spec: {nodeSelector: {kubernetes.io/hostname: node-2}}")
	cases{
		"one node for two":    {[]fx.Object{replica("a"), replica("b"), set}, "cannot-start"},
		"a node for each":     {[]fx.Object{replica("a"), replica("b"), set, fx.Node("node-3")}, ""},
		"one of them is tied": {[]fx.Object{replica("a"), picky, set, fx.Node("node-3")}, ""},
	}.run(t, drain)
}

func TestHostPaths(t *testing.T) {
	mounting := func(path, mount string) []fx.Object {
		pod := app.Mounting("hostPath: {path: "+path+"}").With("spec: {containers: [{name: app, volumeMounts: [{name: data, %s}]}]}", mount)
		return under("StatefulSet", "", pod)
	}
	all := cases{
		"a safe file of a folder": {mounting("/etc", "subPath: localtime"), ""},
		"logs that are read":      {mounting("/var/log", "readOnly: true"), ""},
		"logs that are written":   {mounting("/var/log", ""), "local-data-lost"},
		"a socket by its type":    {mounting("/srv/agent, type: Socket", ""), ""},
	}
	add := func(want string, paths ...string) {
		for _, path := range paths {
			c := all[path]
			c.objects = mounting(path, "readOnly: true")
			c.want = want
			all[path] = c
		}
	}
	add("local-data-lost", "/", "/etc", "/etc/foo", "/usr/local/data", "/var/log/myapp", "/opt", "/run/myapp", "/var/run/myapp",
		"/var/lib/site", "/dev/sdb", "/dev/shm", "/var/lib/docker/volumes", "/proc/../srv", "/system")
	add("", "/etc/localtime", "/proc", "/sys/fs/cgroup/", "/dev", "/dev/net/tun", "/var/run/docker.sock", "/etc/ssl/certs/ca.crt", "/lib/modules")
	all.run(t, evict)
}

func TestWaitingWriters(t *testing.T) {
	waiting := func(name string) fx.Object { return fx.PendingPod(name, "node-2").Using("data") }
	reader := waiting("b").With("spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data, readOnly: true}}]}")
	cases{
		"two":                  {[]fx.Object{waiting("a"), waiting("b"), claim, attached}, "second-writer"},
		"one":                  {[]fx.Object{waiting("a"), claim, attached}, ""},
		"one and a reader":     {[]fx.Object{waiting("a"), reader, claim, attached}, ""},
		"one was deleted":      {[]fx.Object{waiting("a"), waiting("b").Deleted(0), claim, attached}, ""},
		"a PV that lists more": {[]fx.Object{waiting("a"), waiting("b"), claim, share}, "second-writer"},
		"ReadWriteMany":        {[]fx.Object{waiting("a"), waiting("b"), forMany, share}, ""},
		"ReadWriteOncePod":     {[]fx.Object{waiting("a"), waiting("b"), forOnePod, attached}, ""},
	}.run(t, func(*state.Pod) forecast.Change {
		return forecast.Change{Bind: []forecast.Binding{{Volume: "pv", Claim: state.Claims.Named("default", "data")}}}
	})

	old := app.Using("data").Deleted(0)
	cases{
		"two wait for its disk": {under("ReplicaSet", "", old, waiting("a"), waiting("b"), claim, attached), "second-writer"},
		"one does":              {under("ReplicaSet", "", old, waiting("a"), claim, attached), ""},
		"as many as it had": {under("ReplicaSet", "", old, under("ReplicaSet", "", fx.Pod("app-1", "node-1").Using("data").Deleted(0))[0],
			waiting("a"), waiting("b"), claim, attached), ""},
	}.run(t, fence)
}
