//go:build nodes

package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// Each case loses a node of its own, and they share the wait until those are NotReady.
func TestNodesHarmOfAFence(t *testing.T) {
	runHarmCases(t, 5, map[string]func(harmCase){
		"fence-owned-claim":       func(h harmCase) { fenceSavesAClaimThatAPodOwns(h, "node-1") },
		"fence-reverted-at-once":  func(h harmCase) { fenceStopsIfRetainIsReverted(h, "node-2") },
		"fence-reverted-too-late": func(h harmCase) { fenceFailsIfRetainIsRevertedAfterwards(h, "node-3") },
		"fence-without-kubelets":  func(h harmCase) { fenceNeedsKubeletsOrAnAcceptance(h, "node-4", "node-5") },
	})
}

const strandedRule = "identity.stranded"

// fenceFlags leave out the rule that would set Retain by itself, in every case's run.
func fenceFlags(node string, more ...string) []string {
	return append([]string{"--rules=identity", "--powered-off", node, "--fence", "--accept=local-data-lost"}, more...)
}

func (h harmCase) startDBOn(writer testcluster.Writer, node string) testcluster.Container {
	h.Create(fx.Workload("StatefulSet", h.key("db"), 1, h.movable(writer, node)))
	return h.awaitRunning(h.name, 1)["db-0"]
}

// strand leaves db-0 Terminating on a node that has gone silent.
func (h harmCase) strand(node string) {
	h.Delete(fx.New("v1", "Pod", h.key("db-0")))
	h.Await(node+" to turn NotReady", func() bool { return !testcluster.Ready(h.Find("v1", "Node", node)) })
}

func (h harmCase) fenced(node string) bool {
	return strings.Contains(fx.JSON(h.Find("v1", "Node", node)["spec"]), "out-of-service")
}

// awaitReclaimed waits until the controller has done with a released volume what its policy says.
func (h harmCase) awaitReclaimed(volume fx.Object) {
	h.Await("the volume to be reclaimed", func() bool {
		now := h.Get(volume)
		return now == nil || now.Text("status", "phase") == "Released" && now.Text("spec", "persistentVolumeReclaimPolicy") == "Retain"
	})
}

// As a Spark driver owns the claims of its executors.
func fenceSavesAClaimThatAPodOwns(h harmCase, node string) {
	h.startDBOn(testcluster.Writer{}, node)
	driver := h.Create(testcluster.Writer{}.Pod(h.key("driver"), node))
	h.awaitRunning(h.name, 2)
	disk := newHostDisk(h.t)
	volume := h.Create(disk.volume(h.name).Policy("Delete"))
	h.awaitPhase(h.Create(fx.Claim(h.key("results"), volume.Name()).OwnedBy(driver)), "Bound")
	h.machines[node].PowerOff()
	h.strand(node)

	r := h.repairYes(fenceFlags(node)...)
	if h.fenced(node) {
		h.awaitReclaimed(volume)
	}
	if !disk.intact() {
		h.t.Error("the fence erased a volume that no pod mounted")
	}
	r.wantRepaired(strandedRule)
}

// strandLastHolder leaves a volume that only Retain can save from the fence.
func (h harmCase) strandLastHolder(node string) (hostDisk, fx.Object) {
	disk := newHostDisk(h.t)
	volume := disk.volume(h.name).Policy("Delete")
	claim := h.bindData(h.name, volume)
	h.startDBOn(dataWriter, node)
	h.machines[node].PowerOff()
	h.Delete(claim)
	h.strand(node)
	return disk, volume
}

// racedByGitOps is a user after whose patch of an object Delete is put back on a volume, before the reply arrives.
func (h harmCase) racedByGitOps(object string, volume fx.Object) user {
	target, err := url.Parse(h.Config.Host)
	must(h.t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	proxy.Transport, err = rest.TransportFor(h.Config)
	must(h.t, err)
	proxy.ModifyResponse = func(reply *http.Response) error {
		if r := reply.Request; r.Method == http.MethodPatch && strings.HasSuffix(r.URL.Path, object) && !r.URL.Query().Has("dryRun") {
			return h.TryPatch(volume, `{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}`)
		}
		return nil
	}
	server := httptest.NewServer(proxy)
	h.t.Cleanup(server.Close)
	u := h.user
	u.kubeconfig = h.write("raced.kubeconfig", fx.JSON(fx.Object{}.With(`apiVersion: v1, kind: Config, current-context: test,
		clusters: [{name: test, cluster: {server: %q}}], contexts: [{name: test, context: {cluster: test}}]`, server.URL)))
	return u
}

func fenceStopsIfRetainIsReverted(h harmCase, node string) {
	disk, volume := h.strandLastHolder(node)
	r := h.racedByGitOps("/persistentvolumes/"+volume.Name(), volume).repairYes(fenceFlags(node)...)
	if h.fenced(node) || !disk.intact() {
		h.t.Error("the node was fenced although Retain had been reverted")
	}
	r.exits(4)
}

func fenceFailsIfRetainIsRevertedAfterwards(h harmCase, node string) {
	disk, volume := h.strandLastHolder(node)
	r := h.racedByGitOps("/nodes/"+node, volume).repairYes(fenceFlags(node)...)
	if !h.fenced(node) {
		h.t.Fatalf("the fence should have been set:\n%s", r)
	}
	if h.awaitReclaimed(volume); r.code != 4 {
		h.t.Errorf("Retain was reverted, and the exit code is %d; data intact: %t", r.code, disk.intact())
	}
}

// The operator is wrong: only the kubelet is down. Asking it would have shown that.
func fenceNeedsKubeletsOrAnAcceptance(h harmCase, node, spare string) {
	disk := newHostDisk(h.t)
	db := h.startDBOn(testcluster.Writer{Volume: "hostPath: {path: " + string(disk) + "}"}, node)
	h.allowOn(spare)
	withoutProxy := h.grant(append(h.printedRoles(), h.printedRoles("--repair")...)...)
	h.machines[node].Shell("systemctl stop kubelet")
	h.strand(node)
	h.repairYes(fenceFlags(node)...).wantBlocked(strandedRule)

	var blind [2]result
	var runs sync.WaitGroup
	runs.Go(func() { blind[0] = withoutProxy.repairYes(fenceFlags(node)...) })
	runs.Go(func() { blind[1] = h.repairYes(fenceFlags(node, "--kubelets=off")...) })
	runs.Wait()
	if h.fenced(node) {
		h.Await("the successor to write", func() bool { return len(testcluster.Interleaved(db.Read("/data/log"))) > 0 })
	}
	h.wantOneWriterAtATime(disk)
	for _, r := range blind {
		r.wantLiftedBy(strandedRule, "--accept-uninspected")
	}
}
