package live

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

const (
	// stopRetry is longer than a kubelet leaves a sandbox that it could not stop: its garbage collection tries each minute.
	stopRetry = 70 * time.Second
	stopPause = 3 * time.Second
)

// stopSample is what a kubelet's metrics say about stopping sandboxes.
type stopSample struct {
	at time.Time
	// failures counts the stops that have failed since the kubelet started.
	failures float64
	// stopping counts the pods that the kubelet is stopping, and that the API no longer has.
	stopping float64
	started  state.Time
}

// parseStops reads single lines, because the page has thousands of series that we do not need.
func parseStops(page io.Reader) (stopSample, error) {
	sample := stopSample{at: time.Now()}
	lines := bufio.NewScanner(page)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		series, number, _ := strings.Cut(lines.Text(), " ")
		name, labels, _ := strings.Cut(series, "{")
		value, _ := strconv.ParseFloat(number, 64)
		has := func(label string) bool { return strings.Contains(labels, label) }
		switch {
		case name == "kubelet_runtime_operations_errors_total" && has(`operation_type="stop_podsandbox"`):
			sample.failures = value
		case name == "kubelet_working_pods" && has(`lifecycle="terminating"`) && !has(`config="desired"`):
			sample.stopping += value
		case name == "process_start_time_seconds":
			sample.started = state.At(time.Unix(int64(value), 0))
		}
	}
	return sample, lines.Err()
}

// stopHistory keeps each kubelet's first sample, so that one watch serves the plan and its rechecks.
type stopHistory struct {
	mutex sync.Mutex
	first map[string]stopSample
}

// since returns the sample that a new one is compared with.
func (h *stopHistory) since(node string, now stopSample) stopSample {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.first == nil {
		h.first = map[string]stopSample{}
	}
	first, seen := h.first[node]
	if restarted := now.failures < first.failures; !seen || restarted {
		h.first[node] = now
	}
	return h.first[node]
}

// watchStops finds out whether a kubelet has a sandbox that it cannot stop. Its count of failures never falls,
// so only a rise shows that. A kubelet that has never failed is read once.
func (s *Source) watchStops(ctx context.Context, answer *state.Answer) error {
	page := kube.KubeletPage{Node: answer.Name, Path: "/metrics"}
	for {
		var now stopSample
		err := s.getKubelet(ctx, objectTimeout, page, "text/plain", func(response *http.Response) (err error) {
			now, err = parseStops(io.LimitReader(response.Body, maxKubeletReply))
			return err
		})
		if kube.Code(err) == http.StatusNotFound {
			answer.Outcome = state.NotServed
			return nil
		}
		if err != nil {
			return err
		}
		first := s.stops.since(answer.Name, now)
		end := first.at.Add(stopRetry)
		watched := now.at.After(end)
		switch {
		case now.failures > first.failures, watched && now.stopping > 0:
			answer.Unstopped = true
			return nil
		case watched, now.failures == 0 && now.stopping == 0 && !s.justRestarted(ctx, answer.Name, now.started):
			return nil
		}
		s.options.Progress(kube.Remaining("watching whether "+answer.Name+" fails to stop a sandbox", end))
		if err := kube.Sleep(ctx, stopPause); err != nil {
			return err
		}
	}
}

// justRestarted reports a kubelet that has lost its counts, and has yet to try the sandboxes from before.
// The kubelet that registered a Node started before that, and has none.
func (s *Source) justRestarted(ctx context.Context, name string, started state.Time) bool {
	if s.Now().Sub(started) > stopRetry {
		return false
	}
	record := state.Answer{Need: state.Need{Kind: state.Nodes.Kind, Name: name}}
	if err := s.fetchObject(ctx, &record, state.Nodes.Kind); err != nil || len(record.Objects) == 0 {
		return true
	}
	const rounding = 2 * time.Second
	return started.Sub(record.Objects[0].Metadata().Created) > rounding
}
