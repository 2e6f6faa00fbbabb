//go:build nodes

package safety

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// facts are what runs, by the kernel's word, and what the API says of it.
type facts struct {
	containers []testcluster.Container
	// pods are keyed by UID.
	pods map[string]fx.Object
	// holders are the entries of one trial's pool.
	holders map[string]string
}

func (r *round) observe() facts {
	now := facts{containers: r.Containers(), pods: map[string]fx.Object{}}
	for _, pod := range r.List("v1", "Pod") {
		now.pods[pod.UID()] = pod
	}
	return now
}

func (t *trial) own(all []testcluster.Container) []testcluster.Container {
	return slices.DeleteFunc(slices.Clone(all), func(c testcluster.Container) bool { return !t.named(c.Namespace) })
}

// narrow keeps the facts of one trial.
func (t *trial) narrow(all facts) facts {
	pods := maps.Clone(all.pods)
	maps.DeleteFunc(pods, func(_ string, pod fx.Object) bool { return !t.named(pod.Namespace()) })
	return facts{containers: t.own(all.containers), pods: pods, holders: t.holders()}
}

// holders is nil where the nodes give out the addresses, and there is no pool.
func (t *trial) holders() map[string]string {
	if t.network == nil {
		return nil
	}
	return t.network.Holders()
}

func (f facts) runs(uid string) bool {
	return slices.ContainsFunc(f.containers, func(c testcluster.Container) bool { return c.UID == uid })
}

func terminating(pod fx.Object) bool { return pod.Field("metadata", "deletionTimestamp") != nil }

// serving counts the members that run, are Ready and are to stay. On a silent node the API's Ready means nothing.
func (t *trial) serving(f facts) int {
	count := 0
	for _, c := range t.members(f.containers) {
		if t.world == crashesLate && !t.before.runs(c.UID) {
			continue // It is Ready only between its crashes.
		}
		if pod := f.pods[c.UID]; pod != nil && !terminating(pod) && (testcluster.Ready(pod) || c.Node == lostNode && !c.Sick()) {
			count++
		}
	}
	return count
}

// watchAddresses notes every two sandboxes that have one address at one time, however briefly.
func (r *round) watchAddresses() func() [][2]testcluster.Container {
	var mutex sync.Mutex
	pairs := map[[2]testcluster.Container]bool{}
	r.Every(400*time.Millisecond, func() {
		containers := r.Containers()
		mutex.Lock()
		defer mutex.Unlock()
		for i, one := range containers {
			for _, other := range containers[i+1:] {
				if one.IP == other.IP && one.UID != other.UID {
					pairs[[2]testcluster.Container{one, other}] = true
				}
			}
		}
	})
	return func() [][2]testcluster.Container {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Collect(maps.Keys(pairs))
	}
}
