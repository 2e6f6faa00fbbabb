package e2e

import (
	"os"
	"strings"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// beforeMigration is a cluster that has the CRDs of both groups, and its records in the old one.
func beforeMigration(t *testing.T) *world {
	w := withCalico(t)
	for _, kind := range []string{"IPAMBlock", "IPAMHandle", "IPPool", "ClusterInformation"} {
		w.InstallCRD(fx.CalicoV3API, kind, strings.ToLower(kind)+"s", "Cluster")
	}
	w.AwaitCRDs()
	w.Create(fx.CalicoCluster(true))
	return w
}

// migrate does what Calico's controller does: it locks both groups, copies the records, and unlocks the new group.
func (w *world) migrate() {
	lock := w.Create(fx.CalicoCluster(false).InCalicoV3())
	w.Patch(fx.CalicoCluster(false), "spec: {datastoreReady: false}")
	for _, kind := range []string{"IPPool", "IPAMBlock", "IPAMHandle"} {
		for _, object := range w.List(fx.CalicoAPI, kind) {
			w.Create(fx.New(fx.CalicoV3API, kind, object.Name()).WithSpec(fx.JSON(object["spec"])))
		}
	}
	w.Patch(lock, "spec: {datastoreReady: true}")
}

// oldRecords are the blocks and handles of the old group.
func (w *world) oldRecords() string { return w.specs("IPAMBlock") + w.specs("IPAMHandle") }

func (w *world) stillHasOldRecords(frozen string) {
	w.t.Helper()
	if now := w.oldRecords(); now != frozen {
		w.t.Errorf("the old group was written to:\n got %s\nwant %s", now, frozen)
	}
}

func TestCalicoMigratesBetweenPlanAndWrite(t *testing.T) {
	for name, c := range map[string]struct {
		plant   func(*world) fx.Object
		ordinal int
		handle  string
	}{
		"release":    {(*world).plantCalicoLeak, 1, ""},
		"write-back": {func(w *world) fx.Object { _, block := w.plantLostCalicoEntry(); return block }, 2, "k8s-pod-network.lost"},
	} {
		t.Run(name, func(t *testing.T) {
			w := beforeMigration(t)
			block := c.plant(w)
			frozen := w.oldRecords()
			w.before(request("POST v1/selfsubjectaccessreviews"), w.migrate)
			w.try("repair", "--yes").says("the Calico datastore")
			w.wrote()

			w.run(0, "repair", "--yes")
			w.expect()
			w.stillHasOldRecords(frozen)
			if now := fx.ReadBlock(w.Get(block.InCalicoV3())); now.HandleAt(c.ordinal) != c.handle {
				t.Errorf("want handle %q in the new group: %s", c.handle, fx.JSON(now))
			}
		})
	}
}

func TestCalicoResumeAndUndoFollowAMigration(t *testing.T) {
	w := beforeMigration(t)
	block := w.plantCalicoLeak().InCalicoV3()
	w.signalAt(os.Kill, request(writesBlock), true, "repair", "--yes", "--journal", "journal")
	w.migrate()
	frozen := w.oldRecords()

	w.run(0, "repair", "--yes", "--journal", "journal")
	if left := w.Get(fx.CalicoHandle("dead").InCalicoV3()); left != nil {
		t.Errorf("the handle is left: %s", fx.JSON(left))
	}
	w.run(0, "undo", "journal", "--yes")
	if now := fx.ReadBlock(w.Get(block)); now.HandleAt(1) != "k8s-pod-network.dead" {
		t.Errorf("want the entry back in the new group: %s", fx.JSON(now))
	}
	w.stillHasOldRecords(frozen)
}

// Releases after 3.32 serve the DatastoreMigration at another version.
func TestCalicoMigrationIsReadAtAnyVersion(t *testing.T) {
	w := beforeMigration(t)
	w.InstallCRD("migration.projectcalico.org/v1", "DatastoreMigration", "datastoremigrations", "Cluster")
	w.AwaitCRDs()
	w.plantCalicoLeak()
	w.migrate()
	_, err := w.TryCreate(fx.CalicoMigration("Complete").With("apiVersion: migration.projectcalico.org/v1"))
	must(t, err)
	w.Patch(fx.CalicoCluster(true), "spec: {datastoreReady: true}")
	if block := w.expect(calicoLeak).Findings[0].Objects[0]; block.APIVersion != fx.CalicoV3API {
		t.Errorf("the finding is about %s of %s", block, block.APIVersion)
	}
}
