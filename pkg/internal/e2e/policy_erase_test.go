package e2e

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// erasable is a PVC whose PV is under Delete, with the file that tells whether it was erased.
type erasable struct {
	claim fx.Object
	disk  hostDisk
}

func (w *world) erasable(claim fx.Object) erasable {
	w.t.Helper()
	disk := newHostDisk(w.t)
	name := claim.Namespace() + "-" + claim.Name()
	claim = w.Create(claim)
	// A PV that names its PVC by UID is bound at once, where others may wait for the binder's next round.
	w.Create(disk.volume(name).Policy("Delete").BoundTo(claim).Annotate("kubectl-safety.github.io/allow-import", "true"))
	return erasable{w.awaitPhase(claim, "Bound"), disk}
}

func (e erasable) volume() string { return e.claim.Text("spec", "volumeName") }

func (w *world) kept(e erasable) {
	w.t.Helper()
	claim := w.Find("v1", "PersistentVolumeClaim", state.Key(e.claim.Namespace(), e.claim.Name()))
	if claim.UID() != e.claim.UID() || claim.Field("metadata", "deletionTimestamp") != nil || !e.disk.intact() {
		w.t.Fatalf("PVC %s or its data is gone", e.claim.Name())
	}
}

func (w *world) awaitErased(e erasable) {
	w.t.Helper()
	w.Await("PV "+e.volume()+" to be erased", func() bool { return w.Find("v1", "PersistentVolume", e.volume()) == nil && !e.disk.intact() })
}

// awaitAnswer repeats a dry run until admission, which learns of a change a moment late, says a phrase.
func (w *world) awaitAnswer(line, phrase string) {
	w.t.Helper()
	w.Await(line+" to say "+phrase, func() bool {
		return strings.Contains(w.admin.shell(0, line+" --dry-run=server 2>&1 || true").stdout, phrase)
	})
}

// quoted returns the commands that a message has in backquotes.
func (r result) quoted() (keep, erase string) {
	r.t.Helper()
	parts := strings.Split(r.stderr, "`")
	if len(parts) != 5 {
		r.t.Fatalf("want two commands:\n%s", r)
	}
	return parts[1], parts[3]
}

func as(user string) string { return " --as-group=system:masters --as=" + user }

// deleting is a StatefulSet whose retention policy deletes its PVCs.
func deleting(key string, replicas int, retention string) fx.Object {
	return fx.Workload("StatefulSet", key, replicas, fx.PendingPod("db", "")).With(`spec: {podManagementPolicy: Parallel, persistentVolumeClaimRetentionPolicy: {%s: Delete},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: '', resources: {requests: {storage: 1Gi}}}}]}`, retention)
}

// An API server stops following a kind of parameter for good once its last binding has gone, so this test cannot borrow one.
func TestPoliciesKeepPVCs(t *testing.T) {
	t.Parallel()
	w := withSimulatedNodes(t, testcluster.Start(t, testcluster.Options{Controllers: true}))
	w.withLeastRights()
	if !w.enforcePolicies("deny", "--exempt-user=system:serviceaccount:backup:*,o'brien.x", "--exempt-namespace=ci-*") {
		return
	}
	deletesWithoutVolumes(w)
	deletesClaims(w)
	deletesNamespaces(w)
	removesFinalizers(w)
	warnsOfRetention(w)
	letsFailoversPass(w)
	repairsSavedClaims(w)
}

func deletesWithoutVolumes(w *world) {
	w.Create(fx.New("v1", "Namespace", "empty"))
	w.Create(fx.Claim("unbound", ""))
	w.admin.shell(0, "kubectl delete pvc/unbound namespace/empty --wait=false").neverSays("Warning")
}

func deletesClaims(w *world) {
	data := w.erasable(fx.Claim("data", ""))
	w.awaitAnswer("kubectl delete pvc data", "denied")
	keep, _ := w.admin.shell(1, "kubectl delete pvc data").says("deletes PV default-data, and its data is lost").quoted()
	w.admin.shell(1, "kubectl delete --raw /api/v1/namespaces/default/persistentvolumeclaims").says("its data is lost")
	w.admin.shell(1, "kubectl delete pvc data"+as(`"o'brien-x"`)).says("its data is lost")
	w.admin.shell(0, "kubectl delete pvc data --dry-run=server"+as(`"o'brien.x"`))
	w.Delete(w.Create(fx.Claim("names-the-same-pv", data.volume())))
	w.kept(data)

	w.admin.shell(0, keep)
	w.awaitAnswer("kubectl delete pvc data", "deleted")
	w.Delete(data.claim)
	w.awaitPhase(data.disk.volume(data.volume()), "Released")
	if !data.disk.intact() {
		w.t.Fatal("Retain did not keep the data")
	}

	meant := w.erasable(fx.Claim("meant", ""))
	w.awaitAnswer("kubectl delete pvc meant", "denied")
	_, erase := w.admin.shell(1, "kubectl delete pvc meant").quoted()
	w.admin.shell(0, erase+" && kubectl delete pvc meant")
	w.awaitErased(meant)

	// Kubernetes makes this PVC, and deletes it with the pod.
	scratch := newHostDisk(w.t)
	w.awaitPhase(w.Create(scratch.volume("scratch").Policy("Delete").With("spec: {storageClassName: scratch}")), "Available")
	pod := w.Create(fx.PendingPod("job", "").With(`spec: {volumes: [{name: tmp, ephemeral: {volumeClaimTemplate:
		{spec: {accessModes: [ReadWriteOnce], storageClassName: scratch, resources: {requests: {storage: 1Gi}}}}}}]}`))
	w.awaitPhase(scratch.volume("scratch"), "Bound")
	w.Delete(pod)
	w.Await("the ephemeral volume to be erased", func() bool { return !scratch.intact() })
}

func deletesNamespaces(w *world) {
	in := func(namespace string) erasable {
		w.Create(fx.New("v1", "Namespace", namespace))
		return w.erasable(fx.Claim(namespace+"/data", ""))
	}
	exempt, byExemptUser, shop := in("ci-7"), in("restore"), in("shop")
	w.awaitAnswer("kubectl delete namespace shop", "denied")
	_, erase := w.admin.shell(1, "kubectl delete namespace shop").says("deletes PVC data", "PV shop-data").quoted()
	w.kept(shop)

	w.admin.shell(0, erase+" && kubectl delete namespace shop ci-7 --wait=false")
	w.admin.shell(0, "kubectl delete namespace restore --wait=false"+as("system:serviceaccount:backup:mover"))
	for _, gone := range []erasable{shop, exempt, byExemptUser} {
		w.awaitErased(gone)
	}
}

func removesFinalizers(w *world) {
	const strip = `kubectl patch pvc logs -p '{"metadata": {"finalizers": null}}'`
	claim := w.erasable(fx.Claim("logs", "")).claim
	w.admin.shell(0, strip+" --dry-run=server")
	pod := w.awaitPhase(w.Create(fx.PendingPod("writer", "node-1").Using("logs")), "Running")
	w.awaitAnswer(strip, "denied")
	w.admin.shell(0, "kubectl label pvc logs other=edit")
	w.admin.shell(0, "kubectl delete pvc logs --wait=false"+as("system:serviceaccount:backup:mover"))
	w.admin.shell(1, strip).says("Pod writer uses PVC logs")
	w.Patch(claim, "metadata: {annotations: {%s: 'true'}}", state.AllowErase)
	w.admin.shell(0, strip+" --dry-run=server")
	w.Patch(claim, "metadata: {annotations: {%s: null}}", state.AllowErase)

	// Kubernetes' own removal goes through.
	w.Delete(pod)
	w.Await("the PVC to go after its pod", func() bool { return w.Find("v1", "PersistentVolumeClaim", "default/logs") == nil })
}

func warnsOfRetention(w *world) {
	w.Create(fx.New("v1", "Namespace", "sets"))
	w.Create(deleting("sets/deleted", 2, "whenDeleted"))
	w.Create(deleting("sets/scaled", 2, "whenScaled"))
	const scaleDown, deletion = "Scaling down StatefulSet scaled", "Deleting StatefulSet deleted"
	w.awaitAnswer("kubectl -n sets scale sts scaled --replicas 1", scaleDown)
	for line, warning := range map[string]string{
		`scale sts scaled --replicas 0`:                              scaleDown,
		`patch sts scaled -p '{"spec": {"replicas": 1}}'`:            scaleDown,
		`patch sts scaled -p '{"spec": {"ordinals": {"start": 1}}}'`: scaleDown,
		`delete sts deleted`:                                         deletion,

		`scale sts scaled --replicas 3`:                    "",
		`patch sts scaled -p '{"spec": {"replicas": 3}}'`:  "",
		`scale sts deleted --replicas 1`:                   "",
		`patch sts deleted -p '{"spec": {"replicas": 1}}'`: "",
		`delete sts scaled`:                                "",
		`delete sts deleted --cascade=orphan`:              "",
	} {
		answer := w.admin.shell(0, "kubectl -n sets --dry-run=server "+line)
		if warning == "" {
			answer.neverSays("Warning")
		} else {
			answer.says("Warning", warning, state.AllowErase)
		}
	}
}

func letsFailoversPass(w *world) {
	pod := w.Create(fx.PendingPod("member-0", "node-1").Label("statefulset.kubernetes.io/pod-name", "member-0"))
	w.awaitPhase(pod, "Running")
	forceDelete := func(code int, account string) {
		w.admin.shell(code, "kubectl delete pod member-0 --force --grace-period=0 --dry-run=server"+as("system:serviceaccount:"+account))
	}
	forceDelete(0, "openshift-workload-availability:fence-agents-remediation-controller-manager")
	forceDelete(0, "self-node-remediation:self-node-remediation-controller-manager")
	forceDelete(0, "longhorn-system:longhorn-service-account")
	forceDelete(0, "backup:mover")
	forceDelete(1, "longhorn-system:default")
}

func TestPolicyRefusesExemptionsThatCannotMatch(t *testing.T) {
	u := newUser(t)
	u.run(2, "policy", "--exempt-namespace", "Shop/data").says("is not a namespace")
	u.run(2, "policy", "--exempt-user", "alice,,bob").says("empty name")
}
