package e2e

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// enforcePolicies applies the printed policies, and reports whether the cluster is new enough for them.
func (w *world) enforcePolicies(action string, flags ...string) bool {
	w.t.Helper()
	w.write("policy.yaml", w.run(0, append([]string{"policy", "--action", action}, flags...)...).stdout)
	if strings.Contains(w.admin.shell(0, "kubectl get --raw /version").stdout, `"minor": "29"`) {
		w.admin.shell(1, "kubectl apply -f policy.yaml").says(`no matches for kind "ValidatingAdmissionPolicy"`)
		return false
	}
	w.admin.shell(0, "kubectl apply -f policy.yaml")
	// The policies on PVs are printed last, so the others are in effect once those are.
	w.write("canary.json", fx.JSON(newHostDisk(w.t).volume("canary").Policy("Delete").BoundTo(fx.Claim("gone", "")).With("metadata: {resourceVersion: null}")))
	w.Await("the policies to take effect", func() bool {
		return strings.Contains(w.admin.shell(0, "kubectl apply --dry-run=server -f canary.json 2>&1 || true").stdout, "allow-import")
	})
	return true
}

func TestPoliciesKeepAVolumesData(t *testing.T) {
	w := controlled(t)
	old := startSimulated(t, testcluster.Options{Controllers: true})
	disk := newHostDisk(t)
	old.bind(disk.volume("pv-1").Policy("Delete").Annotate("pv.kubernetes.io/provisioned-by", "kubernetes.io/host-path"), "data")
	w.write("export.yaml", old.admin.shell(0, "kubectl get pv/pv-1 pvc/data -o yaml | grep -v -e resourceVersion -e '^    uid:'").stdout)
	if !w.enforcePolicies("warn") {
		return
	}
	w.admin.shell(0, "kubectl apply --dry-run=server -f export.yaml").says("Warning:", "deletes the data")
	w.enforcePolicies("deny")
	w.Await("the policies to deny", func() bool {
		return !strings.Contains(w.admin.shell(0, "kubectl apply --dry-run=server -f canary.json 2>&1 || true").stdout, "Warning")
	})

	w.admin.shell(1, "kubectl apply -f export.yaml").says("kubectl safety sanitize")
	w.admin.shell(0, "kubectl delete pvc data")
	exported := old.Get(disk.volume("pv-1"))
	if _, err := w.TryCreate(exported); err == nil {
		t.Error("a program that names no field manager imported the volume")
	}

	w.write("safe.yaml", w.run(0, "sanitize", "-f", "export.yaml").stdout)
	w.admin.shell(0, "kubectl apply -f safe.yaml")
	w.awaitPhase(fx.Claim("data", ""), "Bound")
	w.admin.shell(1, "kubectl apply -f export.yaml").says("allow-rebind")

	w.admin.shell(0, "kubectl delete pvc data")
	w.awaitPhase(exported, "Released")
	erase := `kubectl patch pv pv-1 -p '{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}'`
	w.admin.shell(1, erase).says("allow-erase")

	// Nor may a program that names no field manager give an unbound volume a claim's UID.
	spare := w.awaitPhase(w.Create(newHostDisk(t).volume("spare").Policy("Delete").With("spec: {storageClassName: spare}")), "Available")
	w.admin.piping(fx.JSON(spare.BoundTo(fx.Claim("gone", "")))).shell(1, "kubectl replace --raw /api/v1/persistentvolumes/spare -f -").says("allow-rebind")

	// Our own rebind passes.
	claim := w.Create(fx.Claim("data", "pv-1"))
	w.awaitFindings("volume.claim-uid-mismatch pv-1")
	w.run(0, "repair", "--yes", "--only", check.FindingID("volume.claim-uid-mismatch", "pv-1"))
	w.awaitPhase(claim, "Bound")
	if !disk.intact() {
		t.Fatal("the data is gone")
	}

	w.Delete(claim)
	w.awaitPhase(exported, "Released")
	w.admin.shell(0, "kubectl annotate pv pv-1 kubectl-safety.github.io/allow-erase=true && "+erase)
	w.Await("the override to let the disk be erased", func() bool { return !disk.intact() })
	w.admin.shell(0, "kubectl annotate --local -f canary.json kubectl-safety.github.io/allow-import=true -o json | kubectl apply --dry-run=server -f -")
}

func TestPoliciesLetVolumesBeProvisionedAndBound(t *testing.T) {
	w := controlled(t)
	if !w.enforcePolicies("deny") {
		return
	}
	// The controller manager's own provisioner, whose user may do anything.
	w.Create(fx.New("storage.k8s.io/v1", "StorageClass", "folder").With("provisioner: kubernetes.io/host-path"))
	dynamic := w.awaitPhase(w.Create(fx.Claim("dynamic", "").With("spec: {storageClassName: folder}")), "Bound")
	w.Patch(dynamic, "metadata: {annotations: {%s: 'true'}}", state.AllowErase)
	w.Delete(dynamic)
	w.Await("the volume to be deleted", func() bool { return len(w.List("v1", "PersistentVolume")) == 0 })
	w.bind(newHostDisk(t).volume("static").Policy("Delete"), "static")

	// An external one, under any name, which may create nothing else.
	provisioner := w.grant(w.Create(fx.New("rbac.authorization.k8s.io/v1", "ClusterRole", "provisioner").
		With("rules: [{apiGroups: [''], resources: [persistentvolumes], verbs: [create]}]")))
	volume := fx.Volume("external", fx.CSI("a")).Policy("Delete").Annotate("pv.kubernetes.io/provisioned-by", "disk.csi.test").BoundTo(w.Create(fx.Claim("external", "")))
	provisioner.piping(fx.JSON(volume.With("metadata: {resourceVersion: null}"))).shell(0, "kubectl create --raw /api/v1/persistentvolumes -f -")
}
