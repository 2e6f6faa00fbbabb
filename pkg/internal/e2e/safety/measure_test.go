//go:build nodes

package safety

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/client-go/rest"
)

// podStats is as much of a kubelet's summary as tells whether it has seen a pod's files.
type podStats struct {
	PodRef     struct{ UID string }
	Containers []struct{ Rootfs struct{ UsedBytes int } }
	Volume     []struct{ InodesUsed int }
}

// awaitMeasurements waits until the kubelets know of the victims' files, as they would of any pod that is not brand new.
func (r *round) awaitMeasurements() {
	waiting := slices.DeleteFunc(slices.Clone(r.trials), func(t *trial) bool { return t.victim.UID == "" })
	r.Await("the kubelets to measure the victims", func() bool {
		stats := r.podStats()
		containers := r.Containers()
		waiting = slices.DeleteFunc(waiting, func(t *trial) bool {
			for _, c := range t.members(containers) {
				if !t.measured(stats[c.UID]) {
					return false
				}
			}
			return true
		})
		if len(waiting) > 0 {
			time.Sleep(time.Second) // A summary costs a kubelet much.
		}
		return len(waiting) == 0
	})
}

func (t *trial) measured(pod podStats) bool {
	if len(pod.Containers) == 0 || pod.Containers[0].Rootfs.UsedBytes == 0 {
		return false
	}
	switch t.volume {
	case ownFiles:
		return pod.Containers[0].Rootfs.UsedBytes >= bulkBytes
	case unusedDir:
		return len(pod.Volume) > 0
	case emptyDir, memoryDir:
		return len(pod.Volume) > 0 && pod.Volume[0].InodesUsed > 1
	}
	return true
}

// podStats is keyed by UID.
func (r *round) podStats() map[string]podStats {
	client, err := rest.HTTPClientFor(r.Config)
	must(r.t, err)
	all := map[string]podStats{}
	for node := range r.machines {
		response, err := client.Get(r.Config.Host + "/api/v1/nodes/" + node + "/proxy/stats/summary")
		must(r.t, err)
		var summary struct{ Pods []podStats }
		_ = json.NewDecoder(response.Body).Decode(&summary) // A kubelet that has no figures yet answers with an error text.
		must(r.t, response.Body.Close())
		for _, pod := range summary.Pods {
			all[pod.PodRef.UID] = pod
		}
	}
	return all
}
