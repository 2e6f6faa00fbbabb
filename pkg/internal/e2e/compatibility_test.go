package e2e

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/repair/plan"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// The files in testdata/format-1 were written by the first release, and must never be made again.
var recordFormats = flag.String("record-formats", "", "a new folder in testdata, for the files of a new format version")

var formatOneFindings = []string{leakFinding, staleFinding, mountFinding, validatorFinding}

func formatOne(t *testing.T, name string) string { return testdata(t, "format-1/"+name) }

// TestTodaysFilesMatchTheirSchemas also records them, when a format gets a new version.
func TestTodaysFilesMatchTheirSchemas(t *testing.T) {
	w := simulated(t)
	w.plantAll()
	w.expectRedacted(w.expect(formatOneFindings...), 1)
	w.run(1, "scan", "--report", "json=baseline.json")
	w.run(1, "repair", "--keep", "default/db", "--save", "plan.json")
	w.run(0, "repair", "--yes", "--rules", "whereabouts", "--journal", "journal.jsonl")
	conforms(t, read(t, w.path("baseline.json")))
	conforms(t, read(t, w.path("plan.json")))
	linesConform(t, "journal", read(t, w.path("journal.jsonl")))
	if *recordFormats != "" {
		must(t, os.Mkdir(testdata(t, *recordFormats), 0o755))
		for _, name := range []string{"snapshot.json.gz", "baseline.json", "plan.json", "journal.jsonl"} {
			must(t, os.WriteFile(testdata(t, *recordFormats+"/"+name), []byte(read(t, w.path(name))), 0o644))
		}
	}
}

func TestFormatOneSnapshotBaselineAndIgnoreFileOpen(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	scan := []string{"scan", "-o", "json", "--from", formatOne(t, "snapshot.json.gz"), "--rules", "whereabouts.orphan,azure.stale-owner,volume.double-mount,linkerd.validator-failed"}
	for _, f := range u.run(0, append(scan, "--baseline", formatOne(t, "baseline.json"))...).finds(formatOneFindings...).Findings {
		if f.Baseline != api.Existing || f.Confidence != check.Confirmed {
			t.Errorf("the baseline, or the second look, was not read: %+v", f)
		}
	}
	u.run(1, append(scan, "--ignore-file", formatOne(t, "ignore.yaml"))...).says("expired on 2020-01-31").finds(mountFinding)
	ignore, err := yaml.YAMLToJSON([]byte(read(t, formatOne(t, "ignore.yaml"))))
	must(t, err)
	must(t, violation("ignore", string(ignore)))
}

func TestFormatTwoFilesOpen(t *testing.T) {
	t.Parallel()
	file := func(name string) string { return testdata(t, "format-2/"+name) }
	u := newUser(t)
	u.run(0, "scan", "-o", "json", "--from", file("snapshot.json.gz"), "--baseline", file("baseline.json"),
		"--rules", "whereabouts.orphan,azure.stale-owner,volume.double-mount,linkerd.validator-failed").finds(formatOneFindings...)
	saved, err := plan.Load(file("plan.json"), nil)
	must(t, err)
	if !slices.ContainsFunc(saved.Repairs, func(r *api.PlannedRepair) bool { return len(r.Consequences) > 0 }) {
		t.Error("the plan has lost its consequences")
	}
}

// recordedCluster is the UID of the cluster that the files are of.
func recordedCluster(t *testing.T) string {
	return result{t: t, stdout: read(t, formatOne(t, "baseline.json"))}.report().Cluster.UID
}

func TestFormatOnePlanOpens(t *testing.T) {
	w := simulated(t)
	saved, err := plan.Load(formatOne(t, "plan.json"), nil)
	must(t, err)
	must(t, plan.Applicable(saved, state.Cluster{UID: recordedCluster(t)}, saved.Created))
	w.run(2, "repair", "--dry-run", "--plan", formatOne(t, "plan.json")).says("4 repairs", "10.1.0.5", "evict Pod default/restore", "another cluster")
}

func TestFormatOneJournalCanBeUndone(t *testing.T) {
	w := simulated(t)
	created := w.Create(pool.Allocating(4, "cache-0"))
	journal := read(t, formatOne(t, "journal.jsonl"))
	recordedPool := result{t: t, stdout: read(t, formatOne(t, "baseline.json"))}.report().Findings[3].Objects[0]
	// A UID cannot be chosen, so the journal is moved to this cluster and pool.
	moved := strings.NewReplacer(recordedCluster(t), w.Find("v1", "Namespace", "kube-system").UID(), recordedPool.UID, created.UID()).Replace(journal)
	w.run(0, "undo", "--yes", w.write("journal.jsonl", moved))
	if w.Get(pool).Text("spec", "allocations", "5", "podref") != "default/gone" {
		t.Error("the address was not put back")
	}
}
