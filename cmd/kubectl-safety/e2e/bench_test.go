//go:build bench

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var (
	benchPods   = flag.String("pods", "15000,150000", "the sizes of cluster to measure")
	benchRounds = flag.Int("rounds", 5, "how many runs each median is of")
	benchEtcd   = flag.String("etcd", "", "an etcd of 3.6 or later, with which lists come from the API server's cache")
	benchHold   = flag.Duration("hold", 0, "keep each healthy cluster for this long, for profiling")
)

// contender is one thing to measure.
type contender struct {
	name    string
	command func() *exec.Cmd
	check   func(result)
	seconds []float64
	peaks   []float64
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// run samples the peak from /proc, because a child's rusage includes this process's own.
func (c *contender) run(b *testing.B) {
	cmd := c.command()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	start, peak, done := time.Now(), 0, make(chan time.Duration)
	must(b, cmd.Start())
	go func() {
		_ = cmd.Wait()
		done <- time.Since(start)
	}()
	for {
		select {
		case took := <-done:
			c.seconds, c.peaks = append(c.seconds, took.Seconds()), append(c.peaks, float64(peak)*1024/1e6)
			c.check(result{b, c.name, cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()})
			return
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if m := highWaterMark.FindSubmatch(status); m != nil {
				peak, _ = strconv.Atoi(string(m[1]))
			}
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// compare alternates the contenders, so that a drift of the machine hits all alike.
func compare(b *testing.B, title string, rounds int, contenders ...*contender) {
	for range rounds {
		for _, c := range contenders {
			c.run(b)
		}
	}
	fmt.Printf("\n%s, medians of %d\n", title, rounds)
	for _, c := range contenders {
		fmt.Printf("  %-28s %6.2f s (%.2f to %.2f)  %5.2f x  %5.0f MB\n", c.name, median(c.seconds), slices.Min(c.seconds), slices.Max(c.seconds),
			median(c.seconds)/median(contenders[0].seconds), median(c.peaks))
	}
}

func (u user) scanning(name string, code int, want []string, args ...string) *contender {
	return &contender{
		name: name, command: func() *exec.Cmd { return u.command(append([]string{"scan", "-o", "json", "--settle=0"}, args...)...) },
		check: func(r result) {
			if got := found(r.report()); r.code != code || r.report().Complete == (code == 3) || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				r.t.Fatalf("%s: exit %d, %d findings for %d planted:\n%.3000s", name, r.code, len(got), len(want), r)
			}
		},
	}
}

// floor receives the five lists as protobuf, unpaged, uncompressed and in parallel, and decodes nothing.
func (w *world) floor() *contender {
	args := []string{"--silent", "--fail", "--http1.1", "--parallel", "--parallel-immediate", "--cacert", w.Config.CAFile,
		"--header", "Authorization: Bearer " + w.Config.BearerToken, "--header", "Accept: " + runtime.ContentTypeProtobuf}
	for _, path := range []string{"api/v1/pods", "api/v1/nodes", "api/v1/persistentvolumes", "api/v1/persistentvolumeclaims", "apis/storage.k8s.io/v1/volumeattachments"} {
		args = append(args, "--output", os.DevNull, w.Config.Host+"/"+path)
	}
	return &contender{name: "floor (5 requests)", command: func() *exec.Cmd { return w.program("curl", args...) }, check: func(r result) { r.exits(0) }}
}

// counted names a scan after its requests, which a run through Front counts.
func (w *world) counted(direct user, code int, want []string) *contender {
	w.Front.Take()
	w.scanning("", code, want, "--kubelets=off").run(w.t.(*testing.B))
	return direct.scanning(fmt.Sprintf("scan (%d requests)", len(w.Front.Take())), code, want, "--kubelets=off")
}

func BenchmarkCluster(b *testing.B) {
	for size := range strings.SplitSeq(*benchPods, ",") {
		pods, err := strconv.Atoi(size)
		must(b, err)
		b.Run(size, func(b *testing.B) { measureCluster(b, crowd(pods)) })
	}
}

func measureCluster(b *testing.B, c crowd) {
	putInto := func(store *testcluster.Store) func(string, runtime.Object) {
		return func(key string, object runtime.Object) {
			data, err := runtime.Encode(protobuf.NewSerializer(nil, nil), object)
			must(b, err)
			store.Put(key, data)
		}
	}
	w := newWorld(b, testcluster.Start(b, testcluster.Options{Etcd: *benchEtcd, Fill: func(store *testcluster.Store) { c.each(putInto(store)) }}))
	direct := w.user
	direct.kubeconfig = w.write("direct", strings.ReplaceAll(read(b, w.kubeconfig), w.Front.URL, w.Config.Host))
	w.Await("the API server's caches", func() bool { return w.finish(w.floor().command()).code == 0 })
	if *benchHold > 0 {
		fmt.Println("KUBECONFIG=" + direct.kubeconfig)
		time.Sleep(*benchHold)
	}
	compare(b, fmt.Sprintf("%d healthy pods of %d bytes", c, c.pod(1).Size()), *benchRounds, w.floor(), w.counted(direct, 0, nil))

	w.answerForKubelets(c)
	compare(b, fmt.Sprintf("%d kubelets, 1 in 100 hanging, through a proxy", c.nodes()), min(*benchRounds, 3),
		w.scanning("scan --kubelets=off", 0, nil, "--kubelets=off"), w.scanning("scan", 3, nil))
	w.Front.Intercept(nil)

	w.InstallCRDs()
	sick := &planted{builtIn: putInto(w.Store), custom: func(key string, object fx.Object) {
		w.Store.Put(key, []byte(fx.JSON(object.With("metadata: {resourceVersion: null}"))))
	}}
	c.plant(sick)
	w.Store.Flush()
	w.Await("the planted hazards", func() bool {
		return len(direct.try("scan", "-o", "json", "--kubelets=off").report().Findings) >= len(sick.want)
	})
	compare(b, fmt.Sprintf("%d pods with %d hazards, two looks", c, len(sick.want)), min(*benchRounds, 3), w.floor(), w.counted(direct, 1, sick.want))
}

// answerForKubelets stands in for every kubelet, with answers that are ready beforehand.
func (w *world) answerForKubelets(c crowd) {
	answers := map[string][]string{}
	for i := range int(c) {
		pod := c.pod(i)
		answers[pod.Spec.NodeName] = append(answers[pod.Spec.NodeName], fmt.Sprintf(
			`{"metadata": {"namespace": %q, "name": %q, "uid": %q}, "spec": {"containers": [{"name": "app", "image": "sha256:%s"}]}}`, pod.Namespace, pod.Name, pod.UID, digest("")))
	}
	w.Front.Intercept(func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		node, asked := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/api/v1/nodes/"), "/proxy/runningpods/")
		switch {
		case !asked:
			next.ServeHTTP(out, r)
		case strings.HasSuffix(node, "99"):
			<-r.Context().Done()
		default:
			time.Sleep(20 * time.Millisecond) // A kubelet has to ask its runtime.
			fmt.Fprintf(out, `{"kind": "PodList", "items": [%s]}`, strings.Join(answers[node], ","))
		}
	})
}

// BenchmarkDump scans one list as `kubectl get` prints it, with planted hazards, at three sizes.
func BenchmarkDump(b *testing.B) {
	u := newUser(b)
	for _, format := range []string{"json", "yaml"} {
		var contenders []*contender
		for _, c := range []crowd{1500, 7000, 15000} {
			path := u.path(fmt.Sprintf("%d.%s", c, format))
			want := writeDump(b, path, c, format == "yaml")
			info, err := os.Stat(path)
			must(b, err)
			contenders = append(contenders, u.scanning(fmt.Sprintf("%d pods, %d MB", c, info.Size()/1e6), 1, want, "--from", path, "--assume-complete"))
		}
		compare(b, "One "+format+" list", min(*benchRounds, 3), contenders...)
	}
}

func writeDump(b *testing.B, path string, c crowd, asYAML bool) (want []string) {
	objects := map[string][]byte{}
	keep := func(key string, object runtime.Object) { objects[key] = []byte(fx.JSON(object)) }
	c.each(keep)
	sick := &planted{builtIn: keep, custom: func(key string, object fx.Object) { objects[key] = []byte(fx.JSON(object)) }}
	c.plant(sick)

	file, err := os.Create(path)
	must(b, err)
	out := bufio.NewWriter(file)
	head, separator, tail := "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", ",\n", "\n    ],\n    \"kind\": \"List\"\n}\n"
	if asYAML {
		head, separator, tail = "apiVersion: v1\nitems:\n", "", "kind: List\n"
	}
	for _, object := range objects {
		var item bytes.Buffer
		if asYAML {
			text, err := yaml.JSONToYAML(slices.Concat([]byte("["), object, []byte("]")))
			must(b, err)
			item.Write(text)
		} else {
			must(b, json.Indent(&item, object, "        ", "    "))
		}
		fmt.Fprint(out, head, item.String())
		head = separator
	}
	fmt.Fprint(out, tail)
	must(b, out.Flush())
	must(b, file.Close())
	return sick.want
}
