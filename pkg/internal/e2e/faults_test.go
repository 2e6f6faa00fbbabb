package e2e

import (
	"flag"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var faultRuns = flag.Int("fault-runs", 100, "how many seeded runs the fault tests make, a fifth of them repairs")

var faults = []string{"429", "500", "404 from a proxy", "reset", "truncated", "cut cleanly", "stall", "410", "lost reply"}

// chaos injects faults. Each run reaches it under a path of its own, and a fault
// depends only on the seed, the request and how often it has been made.
type chaos struct {
	mutex   sync.Mutex
	tries   map[string]uint64
	tallies map[string]int
	// landed counts the writes that the server accepted.
	landed map[string]int
}

func (w *world) injectFaults() *chaos {
	c := &chaos{tries: map[string]uint64{}, tallies: map[string]int{}, landed: map[string]int{}}
	w.Create(fx.New("apiregistration.k8s.io/v1", "APIService", "v1beta1.metrics.k8s.io").
		With("spec: {group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100, service: {namespace: default, name: absent}}"))
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		fault := ""
		if rest, ok := strings.CutPrefix(r.URL.Path, "/seed-"); ok {
			seed, path, _ := strings.Cut(rest, "/")
			r.URL.Path = "/" + path
			fault = c.choose(seed, r)
		}
		c.serve(fault, out, r, next)
	})
	return c
}

func (c *chaos) choose(seed string, r *http.Request) string {
	key := fmt.Sprint(seed, r.Method, r.URL.Path, r.URL.Query().Has("continue"))
	hash := fnv.New64a()
	fmt.Fprint(hash, key)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.tries[key]++
	// Some requests fail whenever they are made, and the others now and then.
	random := rand.New(rand.NewPCG(hash.Sum64(), 0))
	if random.IntN(30) > 0 {
		odds := 10
		if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") {
			odds = 2
		}
		if random = rand.New(rand.NewPCG(hash.Sum64(), c.tries[key])); random.IntN(odds) > 0 {
			return ""
		}
	}
	fault := faults[random.IntN(len(faults))]
	switch {
	case r.Method != http.MethodGet && (fault == "410" || fault == "cut cleanly"):
		fault = "lost reply"
	case fault == "410" && !r.URL.Query().Has("continue"):
		return ""
	}
	c.tallies[fault]++
	return fault
}

func (c *chaos) count(what string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.tallies[what]++
}

func (c *chaos) serve(fault string, out http.ResponseWriter, r *http.Request, next http.Handler) {
	switch fault {
	case "429", "500", "410":
		code, _ := strconv.Atoi(fault)
		testcluster.Fail(out, code, "injected")
		return
	case "404 from a proxy":
		http.NotFound(out, r)
		return
	case "reset":
		panic(http.ErrAbortHandler)
	case "stall":
		<-r.Context().Done()
		return
	}
	reply := httptest.NewRecorder()
	r.Header.Del("Accept-Encoding") // A checksum would give a cut away.
	next.ServeHTTP(reply, r)
	if r.Method != http.MethodGet && reply.Code/100 == 2 && !strings.Contains(r.URL.Path, "/leases") && !testcluster.IsBookkeeping(r.URL.Path) {
		c.mutex.Lock()
		c.landed[r.Method+" "+r.URL.Path]++
		c.mutex.Unlock()
	}
	if fault == "lost reply" {
		panic(http.ErrAbortHandler)
	}
	body := reply.Body.Bytes()
	if fault != "" {
		body = body[:len(body)*2/3]
	}
	out.Header().Set("Content-Type", reply.Header().Get("Content-Type"))
	out.WriteHeader(reply.Code)
	_, _ = out.Write(body)
	if fault == "truncated" {
		_ = http.NewResponseController(out).Flush()
		panic(http.ErrAbortHandler)
	}
}

// eachSeed runs many at once, because they mostly wait.
func (w *world) eachSeed(c *chaos, runs int, run func(seed int, faulty []string)) {
	var group errgroup.Group
	group.SetLimit(8)
	for seed := range runs {
		group.Go(func() error {
			run(seed, []string{fmt.Sprintf("--server=%s/seed-%d", w.Front.URL, seed), "--request-timeout=1s", "--settle=0", "-o", "json"})
			return nil
		})
	}
	_ = group.Wait()
	for _, what := range slices.Sorted(maps.Keys(c.tallies)) {
		w.t.Logf("%5d %s", c.tallies[what], what)
	}
}

func TestScansUnderFaults(t *testing.T) {
	w := simulated(t)
	w.plantAll()
	w.Create(fx.NodeNetworkConfig(w.kubelets[0].Node, "10.244.1.0/24"))
	w.Create(fx.Pod("queue-0", "node-2"))
	w.kubelets[0].Haunt(fx.Pod("queue-0", "node-1").Reborn("5a1e0000-0000-4000-8000-000000000001"))
	truth := w.expect(leakFinding, staleFinding, mountFinding, validatorFinding, "identity.duplicate default/queue-0")
	// These are true too, and show only when the finding that supersedes them cannot be told.
	allowed := append(found(truth), found(w.run(1, "scan", "-o", "json", "--skip=identity.duplicate,volume.double-mount").report())...)

	c := w.injectFaults()
	w.eachSeed(c, *faultRuns*4/5, func(seed int, faulty []string) {
		// One plugin alone is where a lost finding would be an all-clear.
		plugin := []string{"identity", "volume", "whereabouts", "azure", "linkerd"}[seed%5]
		r := w.try(append([]string{"scan", "--rules", plugin, "--chunk-size=3"}, faulty...)...)
		if r.code == 2 && r.stdout == "" && strings.HasPrefix(r.stderr, "error: ") {
			c.count("= error")
			return
		}
		report := r.report()
		c.count(map[bool]string{true: "= right", false: "= incomplete"}[report.Complete])
		for _, f := range found(report) {
			if !slices.Contains(allowed, f) {
				t.Errorf("seed %d: the false finding %s:\n%s", seed, f, r)
			}
		}
		for _, f := range truth.Findings {
			i := slices.IndexFunc(report.Coverage, func(c api.Coverage) bool { return c.Rule == f.Rule })
			if i >= 0 && (r.code == 0 || report.Coverage[i].Status != check.Incomplete && !slices.Contains(found(report), f.Rule+" "+f.Subject)) {
				t.Errorf("seed %d: %s was missed, and nothing says so:\n%s", seed, f.Rule, r)
			}
		}
	})
	if c.tallies["= right"] == 0 || c.tallies["= incomplete"] == 0 {
		t.Error("the faults are too mild, or too harsh, to show anything")
	}
}

// plantOwn plants a fault that no other seed touches. It returns the flags that repair it, and a test of that.
func (w *world) plantOwn(seed int) (flags []string, mended func() bool) {
	name := fmt.Sprint("s", seed)
	w.Create(fx.New("v1", "Namespace", name))
	own := func(object fx.Object) fx.Object { return w.Create(object.With("metadata: {namespace: %s}", name)) }
	only := func(rule, subject string) []string {
		return []string{"--rules", rule, "--only", check.FindingID(rule, subject)}
	}
	switch seed % 4 {
	case 0:
		own(fx.Pod("live", "node-1"))
		leaky := own(fx.Pool(fmt.Sprintf("10.%d.%d.0/24", 2+seed/256, seed%256)).Allocating(4, name+"/live").Allocating(5, name+"/gone"))
		own(fx.Reservation(strings.Replace(leaky.Name(), "0-24", "5", 1), name+"/gone"))
		return only("whereabouts.orphan", name+"/"+leaky.Name()+"/5"), func() bool {
			if w.Get(leaky).Field("spec", "allocations", "4") == nil {
				w.t.Errorf("seed %d: a live address was freed", seed)
			}
			return w.Get(leaky).Field("spec", "allocations", "5") == nil
		}
	case 1:
		config := w.Create(fx.NodeNetworkConfig(fx.Node(name), "10.244.9.0/24"))
		return append(only("azure.orphan", name), "--powered-off", name), func() bool { return w.Get(config) == nil }
	}
	claim := own(fx.Claim("data", name))
	volume := w.Create(fx.Volume(name, fx.CSI(name)).BoundTo(claim).Policy("Delete"))
	own(fx.Pod("db", "node-1").Using("data"))
	if seed%4 == 2 {
		w.Delete(claim)
		return only("volume.terminating-in-use", name+"/data"), func() bool { return w.Get(volume).Text("spec", "persistentVolumeReclaimPolicy") == "Retain" }
	}
	second := own(fx.Pod("restore", "node-2").Using("data"))
	return append(only("volume.double-mount", "disk.csi.test:"+name), "--keep", name+"/db"), func() bool { return w.Get(second) == nil }
}

func TestRepairsUnderFaults(t *testing.T) {
	w := simulated(t)
	c := w.injectFaults()
	w.eachSeed(c, *faultRuns/5, func(seed int, faulty []string) {
		flags, mended := w.plantOwn(seed)
		w.Front.Take()
		flags = append([]string{"repair", "--yes", "--verify-timeout=5s", "--journal", fmt.Sprint("journal-", seed)}, flags...)
		r := w.try(slices.Concat(flags, faulty, []string{"--timeout=40s"})...)
		outcome := "error, or blocked"
		if r.stdout != "" && len(r.plan().Repairs) > 0 {
			outcome = string(r.plan().Repairs[0].Outcome)
		}
		c.count("= " + outcome)
		if outcome == string(api.Repaired) && !mended() || outcome == string(api.Failed) && r.code != 4 {
			t.Errorf("seed %d: the outcome is untrue:\n%s", seed, r)
		}
		for deadline := time.Now().Add(time.Minute); !mended(); r = w.try(flags...) {
			if time.Now().After(deadline) {
				t.Errorf("seed %d: a run without faults does not finish it:\n%s", seed, r)
				return
			}
		}
	})
	for write, times := range c.landed {
		if times > 1 {
			t.Errorf("%s was made %d times", write, times)
		}
	}
	if c.tallies["lost reply"] == 0 || c.tallies["= repaired"] == 0 {
		t.Error("the faults are too mild, or too harsh, to show anything")
	}
}
