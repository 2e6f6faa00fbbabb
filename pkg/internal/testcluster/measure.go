package testcluster

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"

	"github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

var summaryPath = regexp.MustCompile(`^/api/v1/nodes/([^/]+)/proxy/stats/summary$`)

// WrittenLabel marks a pod whose simulated kubelet measures a megabyte in its container or emptyDir of this name.
const WrittenLabel = "safety.test/written"

// SmallFileLabel is the same for one kilobyte.
const SmallFileLabel = "safety.test/small-file"

// measuring answers for the measurements of simulated kubelets, which are always fresh.
func (c *Cluster) measuring(upstream http.Handler) http.Handler {
	if c.options.address != "127.0.0.1" {
		return upstream
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		match := summaryPath.FindStringSubmatch(r.URL.Path)
		if match == nil {
			upstream.ServeHTTP(w, r)
			return
		}
		if !allowed(w, r, upstream, "nodes", "proxy", "") {
			return
		}
		k := c.kubelet(match[1])
		if k == nil || !k.Alive() {
			Fail(w, http.StatusServiceUnavailable, "error trying to reach service: connect: no route to host")
			return
		}
		now := metav1.NewTime(c.Front.Now().Add(time.Second))
		summary := statsv1.Summary{Node: statsv1.NodeStats{CPU: &statsv1.CPUStats{Time: now}}}
		for _, pod := range k.pods() {
			if strings.Contains(fixture.JSON(pod["status"]), `"running"`) { // A kubelet leaves the others out.
				summary.Pods = append(summary.Pods, measure(pod, now))
			}
		}
		_ = json.NewEncoder(w).Encode(summary)
	})
}

func measure(pod fixture.Object, now metav1.Time) statsv1.PodStats {
	sizeOf := func(name string) statsv1.FsStats {
		if name == pod.Text("metadata", "labels", WrittenLabel) {
			return statsv1.FsStats{Time: now, UsedBytes: new(uint64(1 << 20)), InodesUsed: new(uint64(2))}
		}
		if name == pod.Text("metadata", "labels", SmallFileLabel) {
			return statsv1.FsStats{Time: now, UsedBytes: new(uint64(4096 + 1024)), InodesUsed: new(uint64(2))}
		}
		return statsv1.FsStats{Time: now, UsedBytes: new(uint64(4096)), InodesUsed: new(uint64(1))}
	}
	stats := statsv1.PodStats{PodRef: statsv1.PodReference{UID: pod.UID()}}
	for _, name := range slices.Concat(namesIn(pod, "containers"), namesIn(pod, "initContainers"), namesIn(pod, "ephemeralContainers")) {
		stats.Containers = append(stats.Containers, statsv1.ContainerStats{Name: name, Rootfs: new(sizeOf(name))})
	}
	for _, name := range namesIn(pod, "volumes") {
		stats.VolumeStats = append(stats.VolumeStats, statsv1.VolumeStats{Name: name, FsStats: sizeOf(name)})
	}
	return stats
}

func namesIn(pod fixture.Object, list string) []string {
	var names []string
	entries, _ := pod.Field("spec", list).([]any)
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		names = append(names, fixture.Object(fields).Text("name"))
	}
	return names
}
