//go:build bench

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/rest"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	benchPods = flag.String("pods", "15000,150000", "the sizes of cluster to measure")
	benchEtcd = flag.String("etcd", "", "an etcd of 3.6 or later, with which lists come from the API server's cache")
	benchHold = flag.Bool("hold", false, "keep each cluster for profiling before it is measured, until the file that it names is removed")
)

// crowded is a control plane that holds a crowd.
type crowded struct {
	*world
	crowd crowd
	// sick is nil for a healthy crowd.
	sick *sickness
	b    *testing.B
	// direct reaches the API server without the proxy.
	direct user
}

func BenchmarkCluster(b *testing.B) {
	for size := range strings.SplitSeq(*benchPods, ",") {
		pods, err := strconv.Atoi(size)
		must(b, err)
		b.Run(size+"/healthy", func(b *testing.B) {
			w := startCrowd(b, crowd{pods: pods}, nil)
			w.measureScan(0, nil)
			w.measureKubelets()
			w.measureGate()
			w.measureWatch()
		})
		b.Run(size+"/two-containers", func(b *testing.B) { startCrowd(b, crowd{pods: pods, twoContainers: true}, nil).measureScan(0, nil) })
		b.Run(size+"/unlike", func(b *testing.B) { startCrowd(b, crowd{pods: pods, unlike: true}, nil).measureScan(0, nil) })
		b.Run(size+"/sick", func(b *testing.B) {
			sick := &sickness{crowd: crowd{pods: pods}, meshedPerFailure: 250}
			w := startCrowd(b, sick.crowd, sick)
			w.measureScan(1, sick.want)
			w.answerForKubelets(false)
			compare(b, "The same with kubelets, through a proxy", min(*benchRounds, 3), w.scanning("scan", 1, sick.want))
		})
	}
}

// BenchmarkPlanning plans 500 evictions. Without kubelets, a plan also waits for the nodes' Leases to move.
func BenchmarkPlanning(b *testing.B) {
	sick := &sickness{crowd: crowd{pods: 15000}, meshedPerFailure: 6}
	w := startCrowd(b, sick.crowd, sick)
	defer w.renewLeases()()
	w.answerForKubelets(false)
	compare(b, "500 repairs among 15000 pods, through a proxy", *benchRounds, w.scanning("scan", 1, sick.want), w.planning(500))
	compare(b, "The same with --kubelets=off", min(*benchRounds, 3),
		w.direct.scanning("scan", 1, sick.want, "--kubelets=off"), w.direct.planning(500, "--kubelets=off"))
}

func (u user) planning(atLeast int, args ...string) *contender {
	args = append([]string{"repair", "--dry-run", "--max-repairs=1000", "--settle=0", "-o", "json"}, args...)
	c := u.running("repair --dry-run", 1, args...)
	c.check = func(r result) {
		if planned := len(r.plan().Repairs); planned < atLeast {
			r.t.Errorf("%d repairs:\n%.3000s", planned, r)
		}
	}
	return c
}

// renewLeases renews each node's Lease every 10 s, as kubelets do, until it is stopped.
func (w *crowded) renewLeases() (stop func()) {
	ctx, cancel := context.WithCancel(w.b.Context())
	var renewing sync.WaitGroup
	renewing.Go(func() {
		tick := time.Tick(10 * time.Second / time.Duration(w.crowd.nodes()))
		for n := 0; ctx.Err() == nil; n++ {
			into(w.b, w.Store).lease(n % w.crowd.nodes())
			w.Store.Flush()
			<-tick
		}
	})
	return func() {
		cancel()
		renewing.Wait()
	}
}

func into(b *testing.B, store *testcluster.Store) storage {
	return func(key string, object runtime.Object) {
		data, err := runtime.Encode(protobuf.NewSerializer(nil, nil), object)
		must(b, err)
		store.Put(key, data)
	}
}

// startCrowd takes a nil sickness for a healthy cluster.
func startCrowd(b *testing.B, c crowd, sick *sickness) *crowded {
	fill := func(store *testcluster.Store) {
		c.each(into(b, store))
		if sick != nil {
			sick.builtIn, sick.custom = into(b, store), func(key string, object fx.Object) {
				metadata := object.Field("metadata").(map[string]any)
				metadata["uid"] = uidOf(key)
				delete(metadata, "resourceVersion")
				store.Put(key, []byte(fx.JSON(object)))
			}
			sick.plant()
		}
	}
	w := &crowded{world: newWorld(b, testcluster.Start(b, testcluster.Options{Etcd: *benchEtcd, Fill: fill, FullSpeed: true})), crowd: c, sick: sick, b: b}
	if sick != nil {
		w.InstallCRDs()
		w.InstallCalico()
	}
	w.direct = w.user
	w.direct.kubeconfig = w.write("direct", strings.ReplaceAll(read(b, w.kubeconfig), w.Front.URL, w.Config.Host))
	w.Await("the API server's caches", func() bool { return w.direct.try("scan", "--kubelets=off", "--settle=0").code < 2 })
	if *benchHold {
		w.hold()
	}
	return w
}

func (w *crowded) hold() {
	w.answerForKubelets(false)
	marker := w.write("hold", "")
	fmt.Printf("KUBECONFIG=%s, or with kubelets %s\nTo go on: rm %s\n", w.direct.kubeconfig, w.kubeconfig, marker)
	for _, err := os.Stat(marker); err == nil; _, err = os.Stat(marker) {
		time.Sleep(time.Second)
	}
}

func (w *crowded) measureScan(code int, want []string) {
	w.Front.Take()
	w.try("scan", "--kubelets=off", "--settle=0")
	requests := w.Front.Take()
	compare(w.b, fmt.Sprintf("%d pods of %d bytes, %d hazards", w.crowd.pods, w.crowd.pod(1).Size(), len(want)), *benchRounds,
		w.floor(requests), w.direct.scanning(fmt.Sprintf("scan (%d requests)", len(requests)), code, want, "--kubelets=off"))
}

// floor receives each list that a scan asked for, once: unpaged, uncompressed and in parallel. It decodes nothing.
func (w *crowded) floor(requests []testcluster.Request) *contender {
	args := []string{"--silent", "--fail", "--http1.1", "--parallel", "--parallel-immediate", "--cacert", w.Config.CAFile,
		"--header", "Authorization: Bearer " + w.Config.BearerToken, "--header", "Accept: " + runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON}
	lists := map[string]bool{}
	for _, request := range requests {
		if request.Query.Has("limit") {
			lists[request.Path+"?"+url.Values{"fieldSelector": request.Query["fieldSelector"]}.Encode()] = true
		}
	}
	client, err := rest.HTTPClientFor(w.Config)
	must(w.b, err)
	// A kind that the cluster lacks has no list to receive.
	maps.DeleteFunc(lists, func(list string, _ bool) bool {
		path, _, _ := strings.Cut(list, "?")
		response, err := client.Get(w.Config.Host + path + "?limit=1")
		must(w.b, err)
		must(w.b, response.Body.Close())
		return response.StatusCode == http.StatusNotFound
	})
	for list := range lists {
		args = append(args, "--output", os.DevNull, w.Config.Host+list)
	}
	if testing.Verbose() {
		fmt.Printf("%.3000s\n", fmt.Sprint(slices.Sorted(maps.Keys(lists))))
	}
	return &contender{name: fmt.Sprintf("floor (%d lists)", len(lists)), command: func() *exec.Cmd { return w.program("curl", args...) }, check: func(r result) { r.exits(0) }}
}

func (w *crowded) measureKubelets() {
	w.answerForKubelets(true)
	compare(w.b, fmt.Sprintf("%d kubelets, 1 in 100 hanging, through a proxy", w.crowd.nodes()), min(*benchRounds, 3),
		w.scanning("scan --kubelets=off", 0, nil, "--kubelets=off"), w.scanning("scan", 3, nil))
}

// answerForKubelets stands in for every kubelet, with answers that are ready beforehand.
func (w *crowded) answerForKubelets(someHang bool) {
	answers := map[string][]string{}
	run := func(pod *corev1.Pod) {
		var containers []string
		for _, container := range pod.Spec.Containers {
			containers = append(containers, fmt.Sprintf(`{"name": %q, "image": "sha256:%s"}`, container.Name, digest(container.Image)))
		}
		answers[pod.Spec.NodeName] = append(answers[pod.Spec.NodeName], fmt.Sprintf(
			`{"metadata": {"namespace": %q, "name": %q, "uid": %q}, "spec": {"containers": [%s]}}`, pod.Namespace, pod.Name, pod.UID, strings.Join(containers, ",")))
	}
	for i := range w.crowd.pods {
		pod := w.crowd.pod(i)
		if w.sick != nil && isMeshed(i) {
			addProxy(pod)
		}
		run(pod)
	}
	if w.sick != nil {
		for _, pod := range w.sick.daemons() {
			run(pod)
		}
	}
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		node, asked := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/api/v1/nodes/"), "/proxy/runningpods/")
		switch {
		case !asked:
			next.ServeHTTP(out, r)
		case someHang && strings.HasSuffix(node, "99"):
			<-r.Context().Done()
		default:
			time.Sleep(20 * time.Millisecond) // A kubelet has to ask its runtime.
			fmt.Fprintf(out, `{"kind": "PodList", "items": [%s]}`, strings.Join(answers[node], ","))
		}
	})
}

// measureGate judges a chart of 50 workloads, each with a claim, a ConfigMap and a Service; and a drain.
func (w *crowded) measureGate() {
	var chart strings.Builder
	for i := range 50 {
		key := fmt.Sprint("team-0/new-", i)
		workload := fx.Workload("Deployment", key, 1, fx.Pod(key, "").Using(fmt.Sprint("new-", i))).With("spec: {strategy: {type: Recreate}}")
		for _, object := range []fx.Object{workload, fx.Claim(key, "").With("status: null"), fx.New("v1", "ConfigMap", key), fx.New("v1", "Service", key)} {
			fmt.Fprintln(&chart, fx.JSON(object.With("metadata: {uid: null, resourceVersion: null, creationTimestamp: null}")))
		}
	}
	rounds := min(*benchRounds, 3) * max(1, 75000/w.crowd.pods) // A run of under a second varies by half, so it takes more of them.
	compare(w.b, "The gate", rounds, w.direct.scanning("scan", 0, nil, "--kubelets=off"),
		w.direct.running("preflight -f", 0, "preflight", "--kubelets=off", "-f", w.write("chart.json", chart.String())),
		w.direct.running("preflight --drain", 0, "preflight", "--kubelets=off", "--drain", nodeName(1)))
}

// measureWatch changes ten pods a second, and then plants a double mount.
func (w *crowded) measureWatch() {
	const steadyFor, settle = 90 * time.Second, 5 * time.Second
	w.answerForKubelets(false)
	v := w.watch("--settle", settle.String())
	put, changed := into(w.b, w.Store), 0
	churnUntil := func(done func() bool) {
		for tick := time.Tick(100 * time.Millisecond); !done(); <-tick {
			changed++
			pod := w.crowd.pod(changed * 7 % w.crowd.pods)
			pod.Status.ContainerStatuses[0].RestartCount++
			if changed*7%w.crowd.pods != 2 {
				put.pod(pod)
				w.Store.Flush()
			}
		}
	}
	w.Front.Take()
	began, spent := time.Now(), cpuTime(w.b, v.cmd.Process)
	churnUntil(func() bool { return time.Since(began) > steadyFor })
	share := (cpuTime(w.b, v.cmd.Process) - spent).Seconds() / time.Since(began).Seconds()
	lists := fullLists(w.Front.Take())

	writer, first := w.crowd.pod(2), w.crowd.pod(0)
	writer.Spec.Volumes, writer.Spec.Containers[0].VolumeMounts = first.Spec.Volumes, first.Spec.Containers[0].VolumeMounts
	put.pod(writer)
	planted := time.Now()
	churnUntil(func() bool { return len(v.seen()) > 0 || time.Since(planted) > 3*time.Minute })
	opened := v.await("opened volume.double-mount disk.csi.test:vol-0")
	fmt.Printf("\nwatch, 10 changes a second\n  %.0f%% of a core, %.0f MB, %d full lists in %s, a finding after %.1f s plus --settle\n",
		100*share, peakMegabytes(v.cmd.Process), lists, steadyFor, (opened.arrived.Sub(planted) - settle).Seconds())
}

func cpuTime(b *testing.B, process *os.Process) time.Duration {
	const userTicks, systemTicks, tick = 13, 14, 10 * time.Millisecond
	fields := strings.Fields(read(b, fmt.Sprintf("/proc/%d/stat", process.Pid)))
	user, userErr := strconv.Atoi(fields[userTicks])
	system, systemErr := strconv.Atoi(fields[systemTicks])
	must(b, errors.Join(userErr, systemErr))
	return time.Duration(user+system) * tick
}
