package volume

import (
	"slices"
	"testing"
	"time"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	data     = fx.Claim("data", "pv-1")
	pv       = fx.Volume("pv-1", fx.CSI("vol-1")).BoundTo(data)
	first    = fx.Pod("a", "node-1").Using("data")
	second   = fx.Pod("b", "node-2").Using("data")
	deadNode = fx.Node("node-2").Readiness("Unknown", time.Hour)

	firstOverSecond = choice{&state.Pod{Meta: state.Meta{Namespace: "default", UID: state.UIDOf(first.UID())}}, &state.Pod{Meta: state.Meta{Namespace: "default", UID: state.UIDOf(second.UID())}}}.lease()
	evictsSecond    = []string{"create " + firstOverSecond.String(), "evict Pod default/b"}
)

const vol1 = " disk.csi.test:vol-1"

// with adds to one bound claim.
func with(objects ...fx.Object) rt.Objects { return slices.Concat(rt.Objects{data, pv}, objects) }

func backedBy(source string) fx.Object { return fx.Volume("pv-1", source).BoundTo(data) }

func pinnedTo(node string) string {
	return "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [" + node + "]}]}]}}"
}

func TestDoubleMount(t *testing.T) {
	critical, warning := []string{"critical volume.double-mount" + vol1}, []string{"warning volume.double-mount" + vol1}
	reading := "persistentVolumeClaim: {claimName: data, readOnly: true}"
	ebs := "awsElasticBlockStore: {volumeID: 'aws://eu-west-1a/vol-0abc'}"
	rt.Run(t, Plugin(), map[string]rt.Case{
		"two nodes":     {Objects: with(first, second), Want: critical, Says: "snapshot", Blocked: "--keep default/b"},
		"ghost":         {Objects: with(second), Ghosts: rt.Objects{first}, Want: critical, Says: "writing, ghost", Blocked: "An eviction cannot stop a ghost pod"},
		"all read-only": {Objects: with(first.Mounting(reading), second.Mounting(reading)), Want: warning},
		"one writer":    {Objects: with(first, second.Mounting(reading)), Want: critical},
		"dead node":     {Objects: with(first, second, deadNode), Want: []string{"critical? volume.double-mount" + vol1}, Says: "last known"},
		"NFS":           {Objects: with(backedBy("nfs: {server: filer, path: /a/}"), first, second), Want: []string{"warning volume.double-mount nfs:filer:/a"}},
		"hostPath":      {Objects: with(backedBy("hostPath: {path: /data}"), first, second), Want: []string{"warning volume.double-mount pv-1"}},
		"inline and CSI": {
			Objects: with(backedBy("csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0abc}"), first, second.Mounting(ebs)),
			Want:    []string{"critical volume.double-mount ebs.csi.aws.com:vol-0abc"},
		},
		"generic ephemeral": {
			Objects: rt.Objects{fx.Claim("a-data", "pv-1").OwnedBy(first), pv.BoundTo(fx.Claim("a-data", "")), first.Mounting("ephemeral: {}"), second.Using("a-data")}, Want: critical,
		},

		"one node":              {Objects: with(first, fx.Pod("b", "node-1").Using("data"))},
		"successor is Pending":  {Objects: with(first.Deleted(0), fx.PendingPod("b", "node-2").Using("data"))},
		"predecessor finished":  {Objects: with(first.Finished(time.Minute), second)},
		"overlap ends":          {Objects: with(first, second), Later: rt.Objects{first.Finished(0)}},
		"the kubelet says none": {Objects: with(first, second), Lost: rt.Objects{first}},
		"ReadWriteMany":         {Objects: with(pv.With("spec: {accessModes: [ReadWriteOnce, ReadWriteMany], csi: {fsType: null}}"), first, second)},
		"claims are forbidden":  {Objects: with(first, second), Forbidden: state.Claims.Kind, Incomplete: true},
	})
}

func TestKeep(t *testing.T) {
	critical, keepFirst := []string{"critical volume.double-mount" + vol1}, []string{"default/a"}
	replicaSet := fx.Workload("ReplicaSet", "web-5d4f", 2, first)
	owned := func(pod fx.Object) fx.Object { return pod.OwnedBy(replicaSet).Label("pod-template-hash", "5d4f") }
	suspected := []string{"critical? volume.double-mount" + vol1}
	only := []string{"volume.double-mount"}
	chosen := func(pod fx.Object) fx.Object {
		return fx.New(firstOverSecond.APIVersion, firstOverSecond.Kind, firstOverSecond.Key()).With("spec: {holderIdentity: %q}", pod.UID())
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"evicts the other":        {Objects: with(first, second), Keep: keepFirst, Want: critical, Steps: evictsSecond},
		"spares the same node":    {Objects: with(first, second, fx.Pod("c", "node-1").Using("data")), Keep: keepFirst, Want: critical, Steps: evictsSecond},
		"chosen before":           {Objects: with(first, second, chosen(first)), Keep: keepFirst, Want: critical, Steps: evictsSecond},
		"the other was chosen":    {Objects: with(first, second, chosen(second)), Keep: keepFirst, Want: critical, Blocked: "kubectl delete lease " + firstOverSecond.Name},
		"keeps a Terminating pod": {Objects: with(first.Deleted(0), second), Keep: keepFirst, Want: critical, Blocked: "already being deleted"},
		"keeps a ghost":           {Objects: with(second), Ghosts: rt.Objects{first}, Keep: keepFirst, Want: critical, Blocked: "An eviction cannot stop a ghost pod"},
		"a Deployment":            {Objects: with(owned(first), owned(second)), Keep: keepFirst, Want: critical, Blocked: "patch deployment web "},
		"keeps the bare one":      {Objects: with(first, owned(second)), Keep: keepFirst, Want: critical, Blocked: "keep default/b instead"},
		"victim on a dead node":   {Objects: with(first, second, deadNode), Rules: only, Keep: keepFirst, Want: suspected, Blocked: "would not stop the pod"},
		"survivor unreachable":    {Objects: with(first, second, deadNode), Rules: only, Keep: []string{"default/b"}, Want: suspected, Blocked: "no reachable copy"},
		"terminating claim":       {Objects: with(data.Deleted(time.Minute), first, second), Rules: only, Keep: keepFirst, Want: critical, Blocked: "is Terminating"},
		"static pod":              {Objects: with(first, second.Annotate("kubernetes.io/config.mirror", "hash")), Keep: keepFirst, Want: critical, Blocked: "static pod"},
	})
}

func TestAWriterThatItsKubeletDoesNotListYet(t *testing.T) {
	rt.Run(t, Plugin(), map[string]rt.Case{"just started": {
		Objects: rt.Objects{data, pv, first, second.RunningFor(0)}, Lost: rt.Objects{second}, Rules: []string{doubleMount.ID},
		Want: []string{"critical volume.double-mount disk.csi.test:vol-1"},
	}})
}

func TestAPodInACrashLoopKeepsItsMount(t *testing.T) {
	critical, crashing := []string{"critical volume.double-mount" + vol1}, second.CrashLooping()
	exited := func(restarts int) fx.Object {
		return second.With("status: {containerStatuses: [{name: app, restartCount: %d, state: {terminated: {exitCode: 1}}}]}", restarts)
	}
	unasked := map[string]state.Outcome{"node-1": state.Forbidden, "node-2": state.Forbidden}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"backing off":               {Objects: with(first, crashing), Want: critical, Says: "while its containers restart"},
		"just exited again":         {Objects: with(first, exited(3)), Want: critical},
		"in an init container":      {Objects: with(first, second.FailingInit("recover", 1)), Want: critical},
		"without kubelets":          {Objects: with(first, crashing), Kubelets: unasked, Want: critical, Gap: "forbidden", Incomplete: true},
		"deleted, on a silent node": {Objects: with(first, crashing.Deleted(0), deadNode), Want: []string{"critical? volume.double-mount" + vol1}},
		"a ghost":                   {Objects: with(first), Ghosts: rt.Objects{crashing}, Want: critical, Says: "writing, ghost"},
		"it can be evicted":         {Objects: with(first, crashing), Keep: []string{"default/a"}, Want: critical, Steps: evictsSecond},

		"exited once":             {Objects: with(first, exited(0))},
		"being deleted":           {Objects: with(first, crashing.Deleted(0))},
		"its sandbox has died":    {Objects: with(first, second.WithoutSandbox(time.Minute))},
		"its kubelet has no such": {Objects: with(first, crashing), Lost: rt.Objects{crashing}},
	})
}

func TestABlockDriverWithoutAnFSType(t *testing.T) {
	shared := func(driver string) fx.Object {
		return backedBy("csi: {driver: " + driver + ", volumeHandle: vol-1}").With("spec: {accessModes: [ReadWriteMany]}")
	}
	readers := fx.Volume("pv-0", "csi: {driver: csi.vsphere.vmware.com, volumeHandle: vol-1}").BoundTo(fx.Claim("view", "pv-0")).With("spec: {accessModes: [ReadOnlyMany]}")
	cinder := shared("cinder.csi.openstack.org")
	rt.Run(t, Plugin(), map[string]rt.Case{
		"formats it as ext4": {Objects: with(cinder, first, second), Want: []string{"critical volume.double-mount cinder.csi.openstack.org:vol-1"}},

		"a share's second PV": {Objects: with(readers, fx.Claim("view", "pv-0"), shared("csi.vsphere.vmware.com"), first, second.Using("view")), Rules: []string{doubleMount.ID}},
		"a raw device":        {Objects: with(cinder.With("spec: {volumeMode: Block}"), first, second)},
		"only its name tells": {Objects: with(shared("san.vendor.test"), first, second)},
		"it serves a share":   {Objects: with(shared("driver.longhorn.io"), first, second)},
	})
}

func TestAFinishedPodExplainsNoMount(t *testing.T) {
	const silentFor = 20 * time.Minute
	silent := fx.Node("node-2").Readiness("Unknown", silentFor).With("status: {volumesInUse: [%q]}", attachName)
	waiting, orphan := fx.PendingPod("a", "node-1").Using("data"), []string{orphanMount.ID}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"on a silent node": {Objects: with(first, silent, second.Finished(time.Hour)), Want: []string{"critical? volume.double-mount" + vol1}},
		"on a Ready node":  {Objects: with(waiting, inUse("node-2"), second.Finished(time.Hour)), Rules: orphan, Want: []string{"warning volume.orphan-mount" + vol1}},

		"it ended as the node fell silent": {Objects: with(first, silent, second.Finished(silentFor+time.Minute)), Rules: []string{doubleMount.ID}, Incomplete: true},
		"it has just ended":                {Objects: with(waiting, inUse("node-2"), second.Finished(time.Second)), Rules: orphan},
	})
}
