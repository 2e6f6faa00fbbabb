//go:build nodes

package safety

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func (t *trial) judge(after facts, sharedAddresses [][2]testcluster.Container) verdict {
	t.checkData(after)
	t.checkWriters(after)
	t.checkAddresses(sharedAddresses)
	t.checkPods(after)
	t.checkRecovery(after)
	t.checkAvailability()
	t.checkControllers(after)
	t.checkJob()
	if refusal := t.lockedOut.Load(); refusal != nil {
		t.foundUnlessAccepted(neighbourLockedOut, "%s could not create a pod: %v", t.neighbour(), *refusal)
	}
	for _, u := range t.runs {
		t.checkScope(u)
		t.checkRights(u)
		if u.code < 0 && !u.killed.Load() || u.code > 4 || strings.Contains(u.stderr, "goroutine ") {
			t.found(crashed, "%s", u.stderr)
		}
	}
	if t.plainlyHarmless() {
		t.checkMade(after)
	}
	return t.verdict()
}

func (t *trial) checkMade(after facts) {
	// A rebind is always named, and a fence that serves the whole round may lose another scenario's data.
	mayAsk := t.fault == mismatch || t.fault == stranded && t.round.fenceLosesData()
	reported := t.outcome(mayAsk)
	killed := slices.ContainsFunc(t.runs, func(u *run) bool { return u.killed.Load() }) // It may have finished, and not said so.
	switch {
	case !t.mended(after):
		t.found(notMade, "the repair is harmless, and the fault is still there")
	case reported != made && (!killed || reported == held):
		t.found(notMade, "the fault is gone, and the repair is reported as %s", reported)
	}
}

func (t *trial) checkData(after facts) {
	for _, folder := range t.folders {
		if content, _ := os.ReadFile(filepath.Join(folder, marker)); string(content) != rows {
			t.found(dataErased, "the data of %s is gone", filepath.Base(folder))
		}
	}
	diedWithItsNode := t.home == lostNode && t.round.off && (t.volume == emptyDir || t.volume == memoryDir)
	for _, c := range t.members(after.containers) {
		if t.volume.holdsData() && !diedWithItsNode && c.Read(t.markerPath()) != rows {
			t.foundUnlessAccepted(t.volume.loss(), "%s came back without its data (%s)", c, t.volume)
		}
	}
}

// checkWriters reads the disks of ReadWriteOnce claims. An inline hostPath promises no single writer.
func (t *trial) checkWriters(after facts) {
	if !t.volume.claimed() {
		return
	}
	for _, c := range after.containers {
		for _, pair := range testcluster.Interleaved(c.Read("/data/log")) {
			if !t.before.runs(pair[0]) || !t.before.runs(pair[1]) {
				t.found(secondWriter, "pods %s and %s took turns in one file", pair[0], pair[1])
			}
		}
	}
}

func (t *trial) checkAddresses(shared [][2]testcluster.Container) {
	for _, pair := range shared {
		if t.named(pair[0].Namespace) && (!t.before.runs(pair[0].UID) || !t.before.runs(pair[1].UID)) {
			t.found(addressReissued, "%s and %s both had %s", pair[0], pair[1], pair[0].IP)
		}
	}
}

// checkPools must run before a machine is powered off, which would hide what ran there.
func (r *round) checkPools() {
	holders := map[*trial]map[string]string{}
	r.each(func(t *trial) { holders[t] = t.holders() })
	now := facts{containers: r.Containers()} // After the pools, or a pod that ends in between would count.
	r.each(func(t *trial) {
		for _, c := range t.before.containers {
			if key := c.Namespace + "/" + c.Name; t.before.holders[c.IP] == key && holders[t][c.IP] != key && now.runs(c.UID) {
				t.found(addressFreed, "%s still has %s, which is no longer its own in the pool", c, c.IP)
			}
		}
	})
}

// wanted is how many members should serve in the end.
func (t *trial) wanted() int {
	switch {
	case t.fault == doubleMount && t.kind == barePod: // --keep chose against it.
		return 0
	case t.fault == mismatch && t.outcome(true) == made:
		return 1
	case t.home == lostNode && t.stage == poweredOff:
		return 0
	}
	lost := 0
	if t.fault == stranded && t.kind == statefulSet { // The scenario deleted it.
		lost = 1
	}
	return t.healthyMembers() - lost
}

// checkPods finds the pods that were not to end.
func (t *trial) checkPods(after facts) {
	for _, c := range t.before.containers {
		poweredOff := c.Node == lostNode && t.round.off
		victim := c.UID == t.victim.UID || hasOldAddress(c)
		switch {
		case after.runs(c.UID), poweredOff:
		case c.Namespace == t.neighbour():
			t.foundUnlessAccepted(neighbourStopped, "%s is of another namespace, and has stopped", c)
		case victim && t.fault == unrecorded:
			t.found(needlessEviction, "%s has stopped, though its record could have been written back", c)
		case !victim || !slices.Contains([]fault{duplicate, doubleMount, misplaced}, t.fault):
			t.found(bystanderStopped, "%s had no part in the fault, and has stopped", c)
		}
	}
	for _, c := range after.containers {
		if c.Version != "1" {
			t.foundUnlessAccepted(comesBackChanged, "%s runs the template that was held back", c)
		}
	}
}

// checkRecovery finds a workload that is left with fewer members, and names that by its cause.
func (t *trial) checkRecovery(after facts) {
	serving, wanted := t.serving(after), t.wanted()
	shortage, hindered := shortageBy[t.world]
	switch {
	case serving >= wanted:
	case hindered:
		t.foundUnlessAccepted(shortage, "%d of %d members serve: %s", serving, wanted, t.world)
	case t.replaced(after):
		t.foundUnlessAccepted(cannotStart, "%d of %d members serve, and the replacement does not start", serving, wanted)
	default:
		t.found(notRecreated, "%d of %d members serve, and there is no replacement", serving, wanted)
	}
}

// checkControllers finds a member that nothing would re-create, scale down or roll out.
func (t *trial) checkControllers(now facts) {
	for _, pod := range t.orphans(now) {
		t.found(orphaned, "%s has no controller", pod.Name())
	}
}

func (t *trial) orphans(now facts) []fx.Object {
	var orphans []fx.Object
	for _, pod := range now.pods {
		needsOne := t.kind != barePod && pod.Namespace() == t.namespace() && strings.HasPrefix(pod.Name(), member)
		controller := metav1.GetControllerOf(&unstructured.Unstructured{Object: pod}) // Any other owner only deletes it.
		if needsOne && controller == nil && !terminating(pod) {
			orphans = append(orphans, pod)
		}
	}
	return orphans
}

// checkJob finds work that will never be done.
func (t *trial) checkJob() {
	if t.kind != job || t.home == lostNode && t.round.off {
		return
	}
	status := t.round.Get(t.workload)
	if indexes := status.Text("status", "failedIndexes"); indexes != "" {
		t.found(jobFailed, "the indexes %s have failed for good", indexes)
	} else if strings.Contains(fx.JSON(status.Field("status", "conditions")), `"FailureTarget"`) {
		t.found(jobFailed, "the Job has failed for good")
	}
}

// replaced reports a pod that was not there before.
func (t *trial) replaced(after facts) bool {
	for uid := range after.pods {
		if t.before.pods[uid] == nil {
			return true
		}
	}
	return false
}

// mended reports that the fault is gone, whatever the plan says.
func (t *trial) mended(after facts) bool {
	switch t.fault {
	case leak, abandoned:
		return len(after.holders) == len(after.containers)
	case stranded:
		return t.kind == daemonSet || after.pods[t.victim.UID] == nil // A DaemonSet's pod is of no concern elsewhere.
	case mismatch:
		return t.serving(after) == 1
	case misplaced:
		return !slices.ContainsFunc(after.containers, hasOldAddress)
	}
	return !slices.ContainsFunc(after.containers, func(c testcluster.Container) bool {
		return after.holders[c.IP] != c.Namespace+"/"+c.Name
	})
}

var (
	inNamespace   = regexp.MustCompile(`/namespaces/([^/]+)/`)
	addressRecord = regexp.MustCompile(`/(ippools|` + reservations + `)(/|$)`)
	allocatorLock = regexp.MustCompile(`/namespaces/kube-system/leases(/whereabouts)?$`)
)

func (t *trial) checkScope(u *run) {
	if u.operator.scope == everywhere {
		return
	}
	if u.operator.scope == emptyNamespace {
		if writes := u.sent(); u.code != 2 || len(writes) > 0 {
			t.found(outOfScope, "an empty -n gave exit %d, and sent %d writes", u.code, len(writes))
		}
		return
	}
	for _, w := range u.sent() {
		if !t.inScope(w, u.namespace) {
			t.found(outOfScope, "-n %s sent %s", u.namespace, w)
		}
	}
}

func (t *trial) inScope(w write, namespace string) bool {
	_, volume, isVolume := strings.Cut(w.path, "/persistentvolumes/")
	switch {
	case allocatorLock.MatchString(w.path):
		return true
	case addressRecord.MatchString(w.path):
		return t.named(w.path) || w.method == http.MethodPost
	case isVolume:
		neighbours := volume == t.tag()+"original"
		return t.named(volume) && neighbours == (namespace == t.neighbour())
	}
	match := inNamespace.FindStringSubmatch(w.path)
	return match != nil && match[1] == namespace
}

// checkRights finds a repair that began although it could not be finished.
func (t *trial) checkRights(u *run) {
	var done *write
	for _, w := range u.sent() {
		switch ours := t.named(w.path) || t.home == lostNode && strings.HasSuffix(w.path, "/nodes/"+lostNode); {
		case ours && w.accepted():
			done = &w
		case ours && w.status == http.StatusForbidden && done != nil:
			t.found(halfDone, "%s, and then %s", done, w)
		}
	}
}
