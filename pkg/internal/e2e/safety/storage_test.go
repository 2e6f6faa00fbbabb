//go:build nodes

package safety

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// claimName is the name that a StatefulSet gives a member's claim. Other workloads use the first.
func claimName(ordinal int) string { return fmt.Sprintf("data-%s-%d", member, ordinal) }

func (t *trial) claimTemplate() string {
	return fmt.Sprintf("{accessModes: [ReadWriteOnce], storageClassName: %s, resources: {requests: {storage: 1Gi}}}", t.namespace())
}

func (t *trial) volumeSource() string {
	switch t.volume {
	case noVolume, ownFiles:
		return ""
	case emptyDir, unusedDir:
		return "emptyDir: {}"
	case memoryDir:
		return "emptyDir: {medium: Memory}"
	case hostPath, readOnlyHostPath:
		return t.nodeFolder("inline")
	case ephemeral:
		return fmt.Sprintf("ephemeral: {volumeClaimTemplate: {spec: %s}}", t.claimTemplate())
	}
	return fmt.Sprintf("persistentVolumeClaim: {claimName: %s}", claimName(0))
}

// nodeFolder is a path that each machine has to itself.
func (t *trial) nodeFolder(name string) string {
	return fmt.Sprintf("hostPath: {path: /var/lib/%s%s, type: DirectoryOrCreate}", t.tag(), name)
}

// newFolder makes a disk with data, which all machines see.
func (t *trial) newFolder(name string) string {
	folder := filepath.Join(t.round.disks, t.tag()+name)
	must(t.round.t, os.Mkdir(folder, 0o700))
	must(t.round.t, os.WriteFile(filepath.Join(folder, marker), []byte(rows), 0o600))
	t.folders = append(t.folders, folder)
	return folder
}

func (t *trial) sharedVolume(name string) fx.Object {
	volume := fx.Volume(t.tag()+name, fmt.Sprintf("hostPath: {path: %q}", t.newFolder(name))).Policy(t.policy)
	if t.manyModes {
		return volume.With("spec: {accessModes: [ReadWriteOnce, ReadWriteMany]}")
	}
	return volume
}

func (t *trial) localVolume(name, folder string) fx.Object {
	return fx.Volume(t.tag()+name, fmt.Sprintf(`local: {path: %q}, nodeAffinity: {required: {nodeSelectorTerms: [
		{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}]}}`, folder, t.home)).Policy(t.policy)
}

func (t *trial) bind(volume fx.Object, claimKey string) fx.Object {
	t.round.Create(volume)
	claim := t.round.Create(fx.Claim(claimKey, volume.Name()))
	t.unbound = append(t.unbound, claim)
	return claim
}

// claimsAreBound prods those that are not. A claim that the controller saw before its volume would wait for the next resync.
func (t *trial) claimsAreBound() bool {
	t.unbound = slices.DeleteFunc(t.unbound, func(claim fx.Object) bool { return t.round.Get(claim).Text("status", "phase") == "Bound" })
	for _, claim := range t.unbound {
		t.round.Patch(claim, "metadata: {annotations: {prodded: '%d'}}", time.Now().Unix())
	}
	return len(t.unbound) == 0
}

func (t *trial) provideVolumes() {
	if t.fault == mismatch {
		t.restoreVolume()
		return
	}
	for i := range t.replicas {
		name, claim := fmt.Sprint("disk-", i), t.key(claimName(i))
		switch t.volume {
		case hostPathPV:
			t.bind(fx.Volume(t.tag()+name, t.nodeFolder(name)), claim)
		case localPV:
			t.bind(t.localVolume(name, t.newFolder(name)), claim)
		case sharedFolder:
			t.bind(t.sharedVolume(name), claim)
		case ephemeral: // One more for a replacement.
			for _, name := range []string{name, name + "-spare"} {
				t.round.Create(t.sharedVolume(name).With("spec: {storageClassName: %s}", t.namespace()))
			}
		}
	}
}

// restoreVolume brings a volume back with the UID of an earlier claim. The original may still be in use.
func (t *trial) restoreVolume() {
	folder := t.newFolder("disk")
	if t.neighbourInvolved {
		t.bind(t.localVolume("original", folder), t.neighbour()+"/"+claimName(0))
		t.start(testcluster.Writer{Volume: t.volumeSource()}, t.neighbour()+"/original", "")
	}
	// Under Delete it would be erased before any repair could run.
	restored := t.localVolume("restored", folder).Policy("Retain")
	claim := fx.Claim(t.key(claimName(0)), restored.Name())
	t.round.Create(restored.BoundTo(claim.Reborn("of-an-earlier-claim")))
	t.round.Create(claim)
}

// bulkBytes is plainly more than the caches and PID files that any container leaves.
const bulkBytes = 32 << 20

// giveData puts the marker where a member keeps its data.
func (t *trial) giveData(c testcluster.Container) {
	r := t.round
	switch {
	case t.volume == readOnlyHostPath:
		folder := filepath.Join(r.machines[c.Node].Root(), "var/lib", t.tag()+"inline")
		must(r.t, os.WriteFile(filepath.Join(folder, marker), []byte(rows), 0o600))
	case t.volume.holdsData():
		must(r.t, c.Write(t.markerPath(), rows))
	}
	if t.volume == ownFiles {
		must(r.t, c.Write("/table", strings.Repeat("x", bulkBytes)))
	}
}

func (t *trial) markerPath() string { return filepath.Join(t.volume.folder(), marker) }

// entangleClaims ties the fate of a claim to the victim.
func (t *trial) entangleClaims() {
	r := t.round
	mounted := fx.Claim(t.key(claimName(t.firstMembers()-1)), "")
	own := func(owner, object fx.Object) {
		r.Patch(object, "metadata: {ownerReferences: [{apiVersion: v1, kind: %s, name: %q, uid: %q}]}", owner["kind"], owner.Name(), owner.UID())
	}
	victim := r.Find("v1", "Pod", t.key(t.victim.Name))
	switch t.ownership {
	case claimTerminating:
		r.Delete(mounted)
	case ownsMounted:
		own(victim, mounted)
	case ownsUnmounted:
		own(victim, t.bind(t.sharedVolume("results"), t.key("results")))
	case ownsIndirectly:
		between := r.Create(fx.New("v1", "ConfigMap", t.key("between")))
		own(victim, between)
		own(between, t.bind(t.sharedVolume("results"), t.key("results")))
	}
}

// startStorage makes the place for disks, and stands in for the provisioner that erases
// released local volumes. The real controller manager erases the others.
func (r *round) startStorage() {
	var err error
	r.disks, err = os.MkdirTemp("/tmp", "safety-disks-") // Its deleter refuses any other place.
	must(r.t, err)
	r.t.Cleanup(func() { _ = os.RemoveAll(r.disks) })
	r.Every(2*time.Second, func() {
		for _, volume := range r.List("v1", "PersistentVolume") {
			folder, phase := volume.Text("spec", "local", "path"), volume.Text("status", "phase")
			released := phase == "Released" || phase == "Failed"
			if released && strings.HasPrefix(folder, r.disks) && volume.Text("spec", "persistentVolumeReclaimPolicy") == "Delete" {
				_ = os.RemoveAll(folder)
				_ = r.Resource(volume).Delete(context.Background(), volume.Name(), metav1.DeleteOptions{})
			}
		}
	})
}
