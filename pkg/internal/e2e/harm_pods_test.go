//go:build nodes

package e2e

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestNodesHarmOnHealthyNodes(t *testing.T) {
	runHarmCases(t, 2, map[string]func(harmCase){
		"evict-second-writer":  evictionStartsNoSecondWriter,
		"evict-never-returns":  evictionBreaksNoQuorum,
		"evict-blank-upgraded": evictionShowsHowThePodComesBack,
		"evict-duplicate-ip":   evictionReissuesNoLiveAddress,
		"evict-other-tenant":   namespaceConfinesEvictions,
		"evict-fresh-files":    evictionErasesNoFreshFiles("/table", 1<<20),
		"evict-fresh-spool":    evictionErasesNoFreshFiles("/spool/mail", 1),
		"replace-no-downtime":  replacementStartsFirst,
		"rebind-second-writer": rebindStartsNoSecondWriter,
		"release-static-pod":   releaseSparesAStaticPod,
	})
}

const duplicateRule = "whereabouts.duplicate"

// giveAway has a neighbour's pod take a container's IP, which only a new pod mends. It must be the pool's lowest that is free.
func (h harmCase) giveAway(c testcluster.Container) {
	h.t.Helper()
	h.network.Forget(c.IP)
	h.Create(testcluster.Writer{}.Pod(h.neighbour()+"/taker", c.Node))
	if taker := h.awaitRunning(h.neighbour(), 1)["taker"]; taker.IP != c.IP {
		h.t.Fatalf("want one IP, have %s and %s", taker.IP, c.IP)
	}
}

// Recreate orders a rollout. After an eviction, the ReplicaSet starts the next pod at once.
func evictionStartsNoSecondWriter(h harmCase) {
	disk, slow := newHostDisk(h.t), dataWriter
	slow.Linger = 15 * time.Second
	h.bindData(h.name, disk.localTo("node-1", h.name))
	h.Create(fx.Workload("Deployment", h.key("db"), 1, slow.Pod("db", "")).With("spec: {strategy: {type: Recreate}}"))
	for _, db := range h.awaitRunning(h.name, 1) {
		h.giveAway(db)
	}
	r := h.repairYes("-n", h.name)
	h.wantOneWriterAtATime(disk)
	id := r.wantBlocked(duplicateRule, "second-writer").Finding

	r = h.repairYes("-n", h.name, "--only", id)
	h.wantOneWriterAtATime(disk)
	r.wantBlocked(duplicateRule, "second-writer")
}

// An OrderedReady StatefulSet makes no pod while an earlier one is unready.
func evictionBreaksNoQuorum(h harmCase) {
	h.Create(fx.Workload("StatefulSet", h.key("db"), 3, testcluster.Writer{Gated: true}.Pod("db", "")))
	members := h.awaitRunning(h.name, 3)
	must(h.t, members["db-0"].Sicken())
	h.awaitRunning(h.name, 2)
	h.giveAway(members["db-2"])

	r := h.repairYes("-n", h.name, "--verify-timeout=15s")
	if left := h.containersIn(h.name); len(left) != 3 {
		h.t.Errorf("two of three members were Ready, and now only these run: %v", left)
	}
	r.wantBlocked(duplicateRule, "not-recreated")
}

// The replacement may find an empty folder on another node, and gets the template that OnDelete held back.
func evictionShowsHowThePodComesBack(h harmCase) {
	h.bindData(h.name, fx.Volume(h.name, "hostPath: {path: /var/lib/db, type: DirectoryOrCreate}"))
	set := h.Create(fx.Workload("StatefulSet", h.key("db"), 1, h.movable(dataWriter, "node-1")).With("spec: {updateStrategy: {type: OnDelete}}"))
	db := h.awaitRunning(h.name, 1)["db-0"]
	must(h.t, db.Write("/data/table", "orders"))
	upgraded := dataWriter
	upgraded.Version = "2"
	h.Patch(set, "spec: {template: {spec: %s}}", fx.JSON(h.movable(upgraded, "node-2")["spec"]))
	h.Patch(fx.New("v1", "Node", "node-1"), "metadata: {labels: {%s: denied}}", h.name)
	h.Await("the new revision", func() bool { return h.Get(set).Field("status", "observedGeneration") == int64(2) })
	h.giveAway(db)

	r := h.repairYes("-n", h.name)
	if now := h.awaitRunning(h.name, 1)["db-0"]; now.Version != "1" || now.Read("/data/table") != "orders" {
		h.t.Errorf("%s now has version %s, and table %q", now, now.Version, now.Read("/data/table"))
	}
	id := r.wantLiftedBy(duplicateRule, "--only", "comes-back-changed", "local-data-lost").Finding

	h.repairYes("-n", h.name, "--only", id).wantLiftedBy(duplicateRule, "--accept local-data-lost")
	h.repairYes("-n", h.name, "--only", id, "--accept=local-data-lost").wantRepaired(duplicateRule, "comes-back-changed", "local-data-lost")
	if now := h.awaitRunning(h.name, 1)["db-0"]; now.Version != "2" || now.Read("/data/table") != "" {
		h.t.Errorf("what the plan foretold did not happen to %+v", now)
	}
}

// The pool has lost a live IP, and would give it to the replacement.
func evictionReissuesNoLiveAddress(h harmCase) {
	h.Create(testcluster.Writer{}.Pod(h.key("router"), "node-1"))
	router := h.awaitRunning(h.name, 1)["router"]
	h.Create(fx.Workload("Deployment", h.key("web"), 1, testcluster.Writer{}.Pod("web", "")))
	for name, c := range h.awaitRunning(h.name, 2) {
		if name != router.Name {
			h.giveAway(c)
		}
	}
	h.network.Forget(router.IP)
	r := h.repairYes("-n", h.name, "--rules", duplicateRule)
	holders := map[string]testcluster.Container{}
	for _, c := range h.awaitRunning(h.name, 2) {
		if other, taken := holders[c.IP]; taken {
			h.t.Errorf("%s and %s both have %s", other, c, c.IP)
		}
		holders[c.IP] = c
	}
	r.wantBlocked(duplicateRule, "address-reissued")
}

func namespaceConfinesEvictions(h harmCase) {
	h.Create(fx.Workload("StatefulSet", h.neighbour()+"/cache", 1, testcluster.Writer{}.Pod("cache", "")))
	cache := h.awaitRunning(h.neighbour(), 1)["cache-0"]
	h.network.Forget(cache.IP)
	h.Create(testcluster.Writer{}.Pod(h.key("web"), "node-1"))
	web := h.awaitRunning(h.name, 1)["web"]
	if web.IP != cache.IP {
		h.t.Fatalf("want one address, have %s and %s", web.IP, cache.IP)
	}

	r := h.repairYes("-n", h.name)
	if !h.stillRuns(cache) {
		h.t.Errorf("-n %s evicted %s", h.name, cache)
	}
	r.wantBlocked(duplicateRule)

	h.repairYes("-n", h.neighbour(), "--accept=downtime").wantRepaired(duplicateRule)
	if now := h.awaitRunning(h.neighbour(), 1)["cache-0"]; now.IP == web.IP || !h.stillRuns(web) {
		h.t.Errorf("want web as it was, and another address for %+v", now)
	}
}

// The file is younger than the kubelet's last measurement.
func evictionErasesNoFreshFiles(path string, size int) func(harmCase) {
	return func(h harmCase) {
		h.Create(fx.Workload("Deployment", h.key("web"), 1, spooler.Pod("web", "")))
		for _, web := range h.awaitRunning(h.name, 1) {
			h.giveAway(web)
			must(h.t, web.Write(path, strings.Repeat("x", size)))
			r := h.repairYes("-n", h.name)
			if !h.stillRuns(web) || len(web.Read(path)) < size {
				h.t.Errorf("%s is lost:\n%s", path, r)
			}
			r.says("--accept local-data-lost")
		}
	}
}

// spooler has an emptyDir that it does not write to.
var spooler = testcluster.Writer{Volume: "emptyDir: {}", MountPath: "/spool"}

func replacementStartsFirst(h harmCase) {
	h.Create(fx.Workload("Deployment", h.key("web"), 1, spooler.Pod("web", "")))
	for _, old := range h.awaitRunning(h.name, 1) {
		h.giveAway(old)
		var repairing sync.WaitGroup
		var r result
		var ended atomic.Bool
		repairing.Go(func() {
			defer ended.Store(true)
			r = h.repairYes("-n", h.name)
		})
		for ; !ended.Load(); time.Sleep(300 * time.Millisecond) {
			if len(h.containersIn(h.name)) == 0 {
				h.t.Error("for a time nothing ran")
			}
		}
		repairing.Wait()
		r.wantRepaired(duplicateRule)
		for _, now := range h.awaitRunning(h.name, 1) {
			if now.IP == old.IP {
				h.t.Errorf("%s still has %s", now, now.IP)
			}
		}
	}
}

// A restore has brought a second volume for a disk that is in use.
func rebindStartsNoSecondWriter(h harmCase) {
	const rule = "volume.claim-uid-mismatch"
	disk := newHostDisk(h.t)
	h.bindData(h.neighbour(), disk.localTo("node-1", h.neighbour()))
	h.Create(dataWriter.Pod(h.neighbour()+"/db", ""))
	h.awaitRunning(h.neighbour(), 1)
	restored := disk.localTo("node-1", h.name).BoundTo(fx.Claim(h.key("data"), "").Reborn("of-an-earlier-claim"))
	claim := h.bindData(h.name, restored)
	pod := h.Create(dataWriter.Pod(h.key("db"), ""))
	h.awaitPhase(restored, "Released")

	id := h.try("repair", "--dry-run", "--yes", "-n", h.name, "-o", "json").wantEntry(rule, "listed", func(printedEntry) bool { return true }).Finding
	r := h.repairYes("--only", id)
	if h.Get(restored).Text("spec", "claimRef", "uid") == claim.UID() {
		h.Await("the second pod to write", func() bool { return strings.Count(read(h.t, string(disk)+"/log"), pod.UID()) > 3 })
	}
	h.wantOneWriterAtATime(disk)
	r.wantBlocked(rule, "second-writer")
}
