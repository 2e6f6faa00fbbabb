package linkerd

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/plugins/internal/cni"
)

const (
	// maxScrapes bounds what a scan costs the API server and the proxies.
	maxScrapes = 500
	// closedPort is above the ephemeral range, where nothing is likely to listen.
	closedPort = 64143
)

// measurement is what can be told about a running pod that has no validator.
type measurement struct {
	pod *state.Pod
	// timing says why its sandbox may predate the plugin, or is "".
	timing string
	// older means that it started before its node's daemon. After an upgrade every healthy pod has.
	older   bool
	witness int

	// At most one of these is set.
	redirected, unwitnessed, refused bool
}

func (m *measurement) missing() bool { return m.unwitnessed || m.refused && m.timing != "" }

func (m *measurement) suspect() bool {
	return !m.redirected && !m.missing() && (m.refused || m.timing != "")
}

func unvalidated(pod *state.Pod) bool { return pod.Spec.Container(validator) == nil }

// proxyReady matters because a proxy that is down, or just up, has counted nothing.
func proxyReady(pod *state.Pod) bool {
	status := pod.ContainerStatus(proxy)
	return status != nil && status.Ready && status.State.Running != nil
}

var measurements = state.Derive(func(v *state.View) []*measurement {
	var all []*measurement
	turn, onNode := map[*measurement]int{}, map[string]int{}
	for _, pod := range installationIn(v).cni {
		if !unvalidated(pod) || !proxyReady(pod) || !cni.Judged(v, pod) || cni.RedirectOf(v, pod).Answer == check.Redirected {
			continue
		}
		if m := prepare(v, pod); m.timing != "" || m.older || m.witness != 0 {
			all = append(all, m)
			// The problem affects whole nodes, so suspects go first, and then one pod of each node in turn.
			if onNode[pod.Spec.NodeName]++; m.timing == "" {
				turn[m] = onNode[pod.Spec.NodeName]
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *measurement) int { return cmp.Compare(turn[a], turn[b]) })
	if len(all) > maxScrapes {
		sample := fmt.Sprintf("some Linkerd proxies without a validator were not checked, because only %d of %d were measured", maxScrapes, len(all))
		if everyNodeMeasured := turn[all[maxScrapes]] > 1; everyNodeMeasured {
			v.Notice(sample)
		} else {
			v.Unchecked("%s", sample)
		}
	}
	for _, m := range all[:min(len(all), maxScrapes)] {
		m.measure(v)
	}
	return all
})

func prepare(v *state.View, pod *state.Pod) *measurement {
	installer := daemon.On(v, pod.Spec.NodeName)
	return &measurement{
		pod: pod, witness: witness(v, pod), timing: timing(v, pod, installer),
		older: installer != nil && pod.Started() <= daemon.Started(installer),
	}
}

// timing compares times of one node's clock. It is sound only for the node's first installer, or across a restart of this one.
func timing(v *state.View, pod, installer *state.Pod) string {
	started, node := daemon.Started(installer), state.Nodes.Find(v, "", pod.Spec.NodeName)
	if started == 0 || node == nil || pod.Started() == 0 || started.Sub(pod.Started()) <= 2*time.Second {
		return ""
	}
	status := installer.ContainerStatus(daemon.Container)
	if status == nil {
		return ""
	}
	// A node gets its daemon within seconds, so a later pod of a changed DaemonSet is an upgrade.
	limit := 2 * time.Minute
	if generation := installer.Labels().Get("pod-template-generation"); generation != "" && generation != "1" {
		limit = 10 * time.Second
	}
	switch last := status.Last.Terminated; {
	case status.Restarts == 0 && installer.Created.Sub(node.Created) < limit:
		return fmt.Sprintf("The pod was running by %s, but the first linkerd-cni pod on the node started at %s.", pod.Started(), started)
	case last != nil && last.FinishedAt < pod.Started():
		return fmt.Sprintf("The pod started at %s, while linkerd-cni was down from %s to %s.", pod.Started(), last.FinishedAt, started)
	}
	return ""
}

func (m *measurement) measure(v *state.View) {
	seen, read, ok := scrape(v, m.pod, false)
	switch {
	case !ok:
	case read.Declined():
		v.Notice("Linkerd proxy metrics were not checked, because " + read.Reason)
	case read.Denied():
		v.AddUnchecked(state.Gap{Text: read.Reason, Cause: read.Cause, Resource: state.PodProxyResource})
	case read.Cause == state.CauseRejected:
		v.Unchecked("some Linkerd proxies were not checked, because a policy denies access to their metrics")
	case read.Outcome != state.Complete:
		v.Gap("the proxy of pod %s could not be checked: %s", m.pod.Key(), read.Reason)
	case !seen.understood:
		v.Notice("some Linkerd proxies were not checked, because they do not report which ports they have served")
	case seen.redirected:
		m.redirected = true
	case m.witness != 0:
		m.unwitnessed = true
	case redirectsInbound(v, m.pod, closedPort):
		m.knock(v)
	}
}

// knock asks for a port on which nothing listens. With a redirect the proxy takes the connection, and counts it.
func (m *measurement) knock(v *state.View) {
	reply, ok := v.Lines(state.PodProxy, m.pod, state.Page{Port: closedPort, Path: "/", Match: "^$"})
	if !ok {
		return
	}
	if reply.Cause == state.CauseConnectionRefused {
		m.refused = true
		return
	}
	seen, _, _ := scrape(v, m.pod, true)
	m.redirected = seen.redirected
}

// untested counts the running pods without a validator of which a scan can tell nothing.
func untested(v *state.View) int {
	told := map[*state.Pod]bool{}
	for _, m := range measurements(v) {
		told[m.pod] = m.redirected || m.missing()
	}
	return len(slices.DeleteFunc(slices.Clone(installationIn(v).cni), func(pod *state.Pod) bool {
		return !unvalidated(pod) || !pod.Running() || told[pod] || cni.RedirectOf(v, pod).Answer != check.Untold
	}))
}
