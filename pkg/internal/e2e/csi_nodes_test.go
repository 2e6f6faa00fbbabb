//go:build nodes && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster/csi"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// csiWorld has a real disk behind claim "data".
type csiWorld struct {
	*world
	one, two *testcluster.Machine
	driver   *csi.Driver
	disk     string
}

var csiWriter = testcluster.Writer{Volume: "persistentVolumeClaim: {claimName: data}"}

// onCSIDisk also shows that the test leaves no loop device behind.
func onCSIDisk(t *testing.T, attach bool, test func(csiWorld)) {
	disk := strings.ToLower(t.Name())
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		driver := csi.Start(t, w.Cluster, attach, one, two)
		w.bind(driver.NewDisk(disk), "data")
		test(csiWorld{world: w, one: one, two: two, driver: driver, disk: disk})
	})
	for deadline := time.Now().Add(time.Minute); len(loopDevicesOf(disk+".img (deleted)")) > 0; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("left behind: %q", loopDevicesOf(disk+".img (deleted)"))
		}
	}
}

func loopDevicesOf(image string) []string {
	devices, _ := filepath.Glob("/sys/block/loop*")
	return slices.DeleteFunc(devices, func(device string) bool {
		backing, _ := os.ReadFile(device + "/loop/backing_file")
		return !strings.HasSuffix(strings.TrimSpace(string(backing)), image)
	})
}

// writesOn waits until a pod's container on a node adds to its log.
func (w csiWorld) writesOn(node string) testcluster.Container {
	w.t.Helper()
	var writer testcluster.Container
	first := -1
	w.Await("a writer on "+node, func() bool {
		for _, writer = range w.Containers() {
			if writer.Node == node {
				lines := strings.Count(writer.Read("/data/log"), writer.UID)
				if first < 0 {
					first = lines
				}
				return lines > first
			}
		}
		return false
	})
	return writer
}

// tookOver checks that the disk came to its new writer with all that the old one wrote before.
func (w csiWorld) tookOver(old, successor testcluster.Container) {
	w.t.Helper()
	log := successor.Read("/data/log")
	if !strings.HasPrefix(log, old.UID) || len(testcluster.Interleaved(log)) > 0 {
		w.t.Errorf("want the lines of %s, then those of %s:\n%s", old.UID, successor.UID, log)
	}
	if node := w.driver.AttachedTo(w.disk); node != successor.Node {
		w.t.Errorf("the disk is attached to %q", node)
	}
}

func (w csiWorld) findsTwoWriters() {
	w.t.Helper()
	w.writesOn(w.one.Name)
	w.writesOn(w.two.Name)
	if devices := loopDevicesOf(filepath.Join(filepath.Base(w.Dir), w.disk+".img")); len(devices) != 2 {
		w.t.Fatalf("want a device for each node, have %q", devices)
	}
	isDoubleMount := func(f check.Finding) bool {
		return f.Rule == "volume.double-mount" && f.Severity == check.Critical && slices.Contains(f.Nodes, w.one.Name) && slices.Contains(f.Nodes, w.two.Name)
	}
	// A kubelet's answer lags by up to 3 s, so a scan may still find the second pod waiting for the disk.
	w.Await("a critical volume.double-mount on both nodes", func() bool {
		r := w.try("scan", "--rules=volume", "--settle=5s", "-o", "json")
		w.t.Logf("the scan found %q", found(r.report()))
		return r.code == 1 && slices.ContainsFunc(r.report().Findings, isDoubleMount)
	})
}

func TestCSIHandOverIsSilent(t *testing.T) {
	onCSIDisk(t, true, func(w csiWorld) {
		slow := csiWriter
		slow.Linger = 15 * time.Second
		first := w.Create(slow.Pod("first", w.one.Name))
		old := w.writesOn(w.one.Name)
		w.expect()

		w.Delete(first)
		second := w.Create(csiWriter.Pod("second", w.two.Name))
		w.Await("the hand-over", func() bool {
			w.run(0, "scan", "--settle=5s", "-o", "json").finds()
			return testcluster.Ready(w.Get(second))
		})
		if events := fx.JSON(w.List("v1", "Event", "reason=FailedAttachVolume")); !heldElsewhere.MatchString(events) {
			t.Errorf("the second pod should have had to wait: %s", events)
		}
		w.tookOver(old, w.writesOn(w.two.Name))
		w.expect()
	})
}

func TestCSIFenceMovesTheDisk(t *testing.T) {
	onCSIDisk(t, true, func(w csiWorld) {
		pod := w.startDB(csiWriter.Pod("db", ""))
		old := w.writesOn(w.one.Name)
		w.one.PowerOff()
		w.Delete(pod)
		w.awaitNotReady(w.one.Name)
		if node := w.driver.AttachedTo(w.disk); node != w.one.Name {
			t.Fatalf("before the fence, the disk is attached to %q", node)
		}
		w.try("repair", "--yes", "--powered-off", w.one.Name, "--fence").says("repaired")
		w.tookOver(old, w.writesOn(w.two.Name))
		for _, f := range w.try("scan", "--rules=volume", "--settle=5s", "-o", "json").report().Findings {
			t.Errorf("after the fence: %s", fx.JSON(f))
		}
	})
}

var timeOrDuration = regexp.MustCompile(`\d\d:\d\d|\d+ ?(m|s)`)

func warnsOfForcedDetach(f check.Finding) bool {
	return slices.ContainsFunc(slices.Concat(f.Evidence, []string{fmt.Sprint(f.Advice)}), func(line string) bool {
		return strings.Contains(line, "detach") && strings.Contains(line, "by force") && timeOrDuration.MatchString(line)
	})
}

// Kubernetes waits six minutes for the unmount, and that cannot be set.
func TestCSILongForcedDetachUnderALiveWriter(t *testing.T) {
	onCSIDisk(t, true, func(w csiWorld) {
		pod := w.startDB(csiWriter.Pod("db", ""))
		w.writesOn(w.one.Name)
		w.one.Partition()
		w.awaitNotReady(w.one.Name)
		must(t, w.ForceDelete(pod))

		warned := false
		attached := func() bool { return w.driver.AttachedTo(w.disk) == w.one.Name }
		for deadline := time.Now().Add(9 * time.Minute); attached(); time.Sleep(5 * time.Second) {
			if time.Now().After(deadline) {
				t.Fatal("Kubernetes did not detach the disk")
			}
			warned = warned || slices.ContainsFunc(w.try("scan", "-o", "json").report().Findings, warnsOfForcedDetach) && attached()
		}
		if !warned {
			t.Error("no finding said when Kubernetes would detach the disk by force")
		}
		w.findsTwoWriters()
	})
}

func TestCSIWithoutAttachHasTwoWriters(t *testing.T) {
	onCSIDisk(t, false, func(w csiWorld) {
		kept := w.Create(csiWriter.Pod("db", w.one.Name))
		w.writesOn(w.one.Name)
		w.Create(csiWriter.Pod("restore", w.two.Name))
		w.awaitReady("restore", w.two.Name)
		w.findsTwoWriters()

		w.run(0, "repair", "--yes", "--keep", "default/db", "--settle=5s")
		if left := w.Containers(); len(left) != 1 || left[0].UID != kept.UID() {
			t.Errorf("want only db, have %v", left)
		}
	})
}
