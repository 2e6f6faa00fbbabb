package e2e

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/report"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAPasswordInAHandleReachesNoOutput(t *testing.T) {
	w := simulated(t)
	const password = "Pl4nted"
	// Two disks, whose handles differ only in the password. Each has two PVs.
	first, second := "redis://:"+password+"1@meta:6379/1", "redis://:"+password+"2@meta:6379/1"
	for name, handle := range map[string]string{"a1": first, "a2": first, "b1": second, "b2": second} {
		w.Create(fx.Volume(name, fmt.Sprintf(`csi: {driver: disk.csi.test, volumeHandle: %q, fsType: ext4,
			volumeAttributes: {source: ":s3,secret_access_key=%[2]s:bucket", imageName: %[2]s, login: %[2]s}}`, handle, password)).Policy("Delete"))
	}
	// Kubernetes names these by a hash of the handle, against which a guess could be tested.
	mountHash := fmt.Sprintf("%x", sha256.Sum256([]byte(first)))
	attachmentHash := fmt.Sprintf("%x", sha256.Sum256([]byte(second+"disk.csi.test"+"node-2")))
	w.Create(fx.Attachment("b1", "node-2").With("metadata: {name: csi-%s}", attachmentHash))
	w.Create(fx.Event(w.Create(fx.Pod("web", "node-1")), "FailedMount", "cannot stage "+first+" at /csi/disk.csi.test/"+mountHash+"/globalmount"))
	must(t, w.SetStatus(w.kubelets[0].Node, fx.Object{}.With("status: {volumesInUse: [%q]}", "kubernetes.io/csi/disk.csi.test^"+first)))

	want := []string{"volume.duplicate-pv a1", "volume.duplicate-pv b1", "volume.orphan-mount a1"}
	w.expect(want...)
	saved := gunzipped(t, w.path("snapshot.json.gz"))
	for _, hidden := range []string{password, mountHash, attachmentHash} {
		if strings.Contains(saved, hidden) {
			t.Errorf("the snapshot holds %s:\n%s", hidden, saved)
		}
	}

	w.admin.shell(0, "kubectl get pv,pvc,pods,nodes,volumeattachments,csidrivers,events -A -o json >"+w.path("dump.json"))
	for _, from := range [][]string{nil, {"--from=dump.json", "--assume-complete"}} {
		args := append([]string{"scan", "--rules=volume"}, from...)
		for _, format := range report.Formats() {
			args = append(args, "--report="+format+"=report."+format)
		}
		w.try(args...).says("volume.duplicate-pv").neverSays(password)
		for _, format := range report.Formats() {
			if written := read(t, w.path("report."+format)); strings.Contains(written, password) {
				t.Errorf("%s: %s", format, written)
			}
		}
	}
	w.try("inspect", "pv/a1", "-o", "json").says("a2").neverSays(password)
	w.try("inspect", "pod/web").says("cannot stage").neverSays(password)

	w.try("repair", "--rules=volume.duplicate-pv", "--save=plan.json").neverSays(password)
	w.run(1, "repair", "--plan=plan.json", "--yes", "--journal=journal.jsonl").neverSays(password)
	if files := read(t, w.path("plan.json")) + read(t, w.path("journal.jsonl")); strings.Contains(files, password) {
		t.Error(files)
	}
	if writes := w.writes(); len(writes) != 4 {
		t.Errorf("each PV is to be retained: %q", writes)
	}
}
