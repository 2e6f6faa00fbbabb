package eviction

import (
	"fmt"
	"slices"
	"time"

	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
	"k8s.io/utils/ptr"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/forecast"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
)

// trifle is what a container's own filesystem may hold without counting as data.
// The runtime's mount points alone take tens of kilobytes there, and no measurement tells them from files.
const trifle = 256 << 10

// size is one measurement of a kubelet's.
type size struct {
	Bytes, Inodes uint64
	// Time is by the node's clock, and Age how long before its latest reading of anything that was.
	Time state.Time
	Age  time.Duration
}

// takenAt is the earlier of the two ways to tell, so that a clock which is ahead makes nothing look recent.
func (s size) takenAt(now state.Time) state.Time { return min(s.Time, now.Add(-s.Age)) }

func containerItem(name string) string { return "container/" + name }

// measurements holds a node's sizes by pod UID, and then by the Item of a consequence.
var measurements = defineReading("kubelet-sizes", "the kubelet's measurements",
	func(node string) string { return "/api/v1/nodes/" + node + "/proxy/stats/summary" },
	func(summary *statsv1.Summary) map[string]map[string]size {
		latest := ptr.Deref(summary.Node.CPU, statsv1.CPUStats{}).Time
		byPod := map[string]map[string]size{}
		for _, pod := range summary.Pods {
			sizes := map[string]size{}
			add := func(item string, stats *statsv1.FsStats) {
				// Until the runtime has measured a container, the kubelet reports 0 bytes at time 0.
				if stats != nil && stats.UsedBytes != nil && stats.Time.Unix() > 0 {
					age := max(latest.Sub(stats.Time.Time), 0)
					sizes[item] = size{Bytes: *stats.UsedBytes, Inodes: ptr.Deref(stats.InodesUsed, 0), Time: state.At(stats.Time.Time), Age: age}
				}
			}
			for _, container := range pod.Containers {
				add(containerItem(container.Name), container.Rootfs)
			}
			for _, volume := range pod.VolumeStats {
				add(api.VolumeItem(volume.Name), &volume.FsStats)
			}
			byPod[pod.PodRef.UID] = sizes
		}
		return byPod
	})

// store is a place on the node that goes with the pod.
type store struct {
	item, what string
	emptyDir   bool
	// injected marks the scratch space of a sidecar, which is never empty.
	injected bool
}

// holdsData counts any file in an emptyDir that the workload's author asked for.
func (s store) holdsData(measured size) bool {
	switch {
	case !s.emptyDir, s.injected:
		return measured.Bytes > trifle
	case measured.Inodes == 0: // Windows counts none.
		return measured.Bytes > 0
	}
	return measured.Inodes > 1 // The folder itself is one.
}

// stores returns where the pod may have left files.
func (c *checker) stores() []store {
	if c.Pod.Finished() || c.Pod.Terminating() {
		return nil
	}
	started := hasStarted(c.v, c.Pod)
	var all []store
	for _, volume := range c.Pod.Spec.Volumes {
		injected := c.isInjected(volume.Name)
		// An init container may have fetched something that it cannot fetch again.
		if volume.EmptyDir != nil && (started || !injected && forecast.HasWritten(c.Pod, volume.Name)) {
			all = append(all, store{item: api.VolumeItem(volume.Name), what: "its emptyDir " + volume.Name, emptyDir: true, injected: injected})
		}
	}
	containers := c.Pod.Status.Ephemeral()
	if started {
		containers = slices.Concat(c.Pod.Status.InitContainers(), c.Pod.Status.Containers(), containers)
	}
	running, known := c.detailsOf(c.Pod)
	for _, status := range containers {
		// A container that has stopped gets a new filesystem anyway.
		if known && status.State.Running != nil && !slices.Contains(running.ReadOnlyRoots, status.Name) {
			all = append(all, store{item: containerItem(status.Name), what: "the filesystem of its container " + status.Name})
		}
	}
	return all
}

// isInjected reports a volume that the pod did not get from its template. It is false if that template is not known.
func (c *checker) isInjected(volume string) bool {
	controller := c.controller
	if _, detached := steps.DetachmentOf(c.Pod); detached {
		controller = steps.FormerReplicaSet(c.v, c.Pod)
	}
	if controller == nil || controller.Template() == nil {
		return false
	}
	// A Deployment keeps a ReplicaSet for each of its templates. Other workloads have only the newest.
	if c.replacement != nil && c.replacement.Changed && !controller.ControlledBy(state.Deployments.Name) {
		return false
	}
	return !slices.ContainsFunc(controller.Template().Spec.Volumes, func(declared state.PodVolume) bool { return declared.Name == volume })
}

// sizes asks the pod's kubelet. If it cannot, the reason says why.
func (c *checker) sizes() (sizes map[string]size, reason string) {
	node := c.Pod.Spec.NodeName
	if answer, _ := c.v.Runtime(node); answer.Denied() {
		return nil, answer.Reason
	}
	if c.notInFiles(state.Need{Verb: measurements.Verb, Name: node}) {
		return nil, "the files contain no measurement"
	}
	byPod, presence := measurements.Get(c.v, node)
	if presence == state.Present && byPod[c.Pod.UID.String()] == nil && !c.Pod.Running() {
		return nil, "a kubelet measures only pods with a running container"
	}
	return byPod[c.Pod.UID.String()], ""
}

// checkFiles foresees the loss of what the kubelet measures, and of what it does not.
func (c *checker) checkFiles() {
	stores := c.stores()
	if len(stores) == 0 {
		return
	}
	sizes, unasked := c.sizes()
	for _, s := range stores {
		measured, known := sizes[s.item]
		switch {
		case known && s.holdsData(measured):
			c.foresee(api.LocalDataLost, s.item, "pod %s would lose the data in %s (%s)", c.Pod.Key(), s.what, inWords(measured.Bytes))
		case c.onTrial:
			// Only what is measured counts, because Ctrl-C cannot wait for the kubelet.
		case unasked != "" && !s.injected:
			c.foresee(api.LocalDataLost, s.item, "pod %s would lose any data in %s, which was not measured because %s", c.Pod.Key(), s.what, unasked)
		case unasked == "" && c.MeasuredSince == 0 && !known:
			c.warn(fmt.Sprintf("the kubelet has not yet measured the data of pod %s in %s; the repair waits for the measurement, and is dropped if there is data", c.Pod.Key(), s.what))
		case unasked == "" && c.MeasuredSince != 0 && !c.isRecent(measured):
			c.foresee(api.LocalDataLost, s.item, "pod %s would lose any data in %s, which its kubelet has not measured since this run began", c.Pod.Key(), s.what)
		}
	}
}

func (c *checker) isRecent(measured size) bool { return measured.takenAt(c.v.Now()) >= c.MeasuredSince }

func inWords(bytes uint64) string {
	const kibibyte, mebibyte = 1 << 10, 1 << 20
	if bytes >= mebibyte {
		return fmt.Sprintf("%d MiB", bytes/mebibyte)
	}
	return fmt.Sprintf("%d KiB", (bytes+kibibyte-1)/kibibyte)
}

// AwaitsMeasurement reports that the pod's kubelet has yet to measure a place whose loss nobody has confirmed.
// A kubelet measures emptyDirs only every minute or two, and what was written since would go unseen.
func AwaitsMeasurement(v *state.View, ref state.Ref, since state.Time, confirmed []api.Consequence) bool {
	pod := steps.PodNow(v, ref)
	if pod == nil {
		return false
	}
	c := newChecker(v, Case{Pod: pod, MeasuredSince: since})

	stores := slices.DeleteFunc(c.stores(), func(s store) bool {
		return slices.ContainsFunc(confirmed, func(one api.Consequence) bool {
			return one.Kind == api.LocalDataLost && one.Item == s.item && one.Objects[0].UID == pod.UID.String()
		})
	})
	if len(stores) == 0 {
		return false
	}
	sizes, unasked := c.sizes()
	return unasked == "" && slices.ContainsFunc(stores, func(s store) bool { return !c.isRecent(sizes[s.item]) })
}
