package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// watchEvent is a line of `watch -o json`.
type watchEvent struct {
	Event, Recording string
	Replaced         bool
	Finding          check.Finding
	// arrived is when the test read it.
	arrived time.Time
}

func (e watchEvent) String() string { return e.Event + " " + e.Finding.Rule + " " + e.Finding.Subject }

// watcher is a running `watch`.
type watcher struct {
	w   *world
	cmd *exec.Cmd
	url string
	// reading ends when all of the output has been read.
	reading sync.WaitGroup

	mutex  sync.Mutex
	events []watchEvent
	log    string
}

var servedAt = regexp.MustCompile(`serving (http://\S+)/metrics`)

// watch starts one, and waits until its first scan has ended.
func (w *world) watch(args ...string) *watcher {
	w.t.Helper()
	v := &watcher{w: w, cmd: w.command(append([]string{"watch", "-o", "json", "--listen", "127.0.0.1:0"}, args...)...)}
	v.cmd.Cancel = func() error { return v.cmd.Process.Signal(os.Interrupt) }
	stdout, err := v.cmd.StdoutPipe()
	must(w.t, err)
	stderr, err := v.cmd.StderrPipe()
	must(w.t, err)
	must(w.t, v.cmd.Start())
	v.reading.Go(func() { v.eachLine(stdout, v.addEvent) })
	v.reading.Go(func() { v.eachLine(stderr, func(line string) { v.log += line + "\n" }) })
	w.t.Cleanup(func() {
		v.reading.Wait()
		_ = v.cmd.Wait()
		if v.cmd.ProcessState.ExitCode() != 0 || strings.Contains(v.log, "DATA RACE") || w.t.Failed() {
			w.t.Errorf("watch ended with %v, after %q:\n%s", v.cmd.ProcessState, v.events, v.log)
		}
	})
	v.awaitLog("serving")
	v.url = servedAt.FindStringSubmatch(v.logged())[1]
	v.awaitHealth(http.StatusOK)
	return v
}

// stop ends the watch, and reads the rest of its output. A test that expects no more events calls it first,
// because the events of one scan arrive one by one.
func (v *watcher) stop() {
	v.w.t.Helper()
	must(v.w.t, v.cmd.Process.Signal(os.Interrupt))
	v.reading.Wait()
}

func (v *watcher) eachLine(stream io.Reader, take func(string)) {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		v.mutex.Lock()
		take(lines.Text())
		v.mutex.Unlock()
	}
}

func (v *watcher) addEvent(line string) {
	event := watchEvent{arrived: time.Now()}
	if err := errors.Join(json.Unmarshal([]byte(line), &event), violation("watch", line)); err != nil {
		v.w.t.Errorf("%v: %s", err, line)
	}
	v.events = append(v.events, event)
}

func (v *watcher) seen() []watchEvent {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return slices.Clone(v.events)
}

func (v *watcher) logged() string {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.log
}

// await waits for an event, given as "opened RULE SUBJECT".
func (v *watcher) await(want string) (event watchEvent) {
	v.w.t.Helper()
	v.w.Await(want, func() bool {
		return slices.ContainsFunc(v.seen(), func(e watchEvent) bool {
			event = e
			return e.String() == want
		})
	})
	return event
}

// awaitLog waits for a phrase, and forgets the log up to it.
func (v *watcher) awaitLog(phrase string) {
	v.w.t.Helper()
	v.w.Await("the log to say "+phrase, func() bool { return strings.Contains(v.logged(), phrase) })
	v.mutex.Lock()
	defer v.mutex.Unlock()
	if _, after, _ := strings.Cut(v.log, phrase); !strings.Contains(v.log, "DATA RACE") {
		v.log = phrase + after
	}
}

// open lists what the events add up to, as "rule subject".
func (v *watcher) open() []string {
	open := map[string]bool{}
	for _, event := range v.seen() {
		name := event.Finding.Rule + " " + event.Finding.Subject
		if open[name] == (event.Event == "opened") {
			v.w.t.Errorf("%s is out of order", event)
		}
		if open[name] = true; event.Event == "resolved" {
			delete(open, name)
		}
	}
	return slices.Sorted(maps.Keys(open))
}

// awaitOpen waits until exactly these findings are open. They are given sorted, as "rule subject".
func (v *watcher) awaitOpen(want ...string) {
	v.w.t.Helper()
	v.w.Await(fmt.Sprintf("the open findings to be %q", want), func() bool { return slices.Equal(v.open(), want) })
}

func (v *watcher) get(path string) (int, string) {
	response, err := http.Get(v.url + path)
	must(v.w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(v.w.t, err)
	return response.StatusCode, string(body)
}

func (v *watcher) awaitHealth(want int) {
	v.w.t.Helper()
	v.w.Await(fmt.Sprint("/healthz to give ", want), func() bool {
		code, _ := v.get("/healthz")
		return code == want
	})
}

// metric returns the value of one series, or -1.
func (v *watcher) metric(series string) float64 {
	_, page := v.get("/metrics")
	for line := range strings.Lines(page) {
		if text, ok := strings.CutPrefix(strings.TrimSpace(line), series+" "); ok {
			value, err := strconv.ParseFloat(text, 64)
			must(v.w.t, err)
			return value
		}
	}
	return -1
}

// replays shows that an event's recording proves its finding without the cluster.
func (v *watcher) replays(event watchEvent) {
	v.w.t.Helper()
	report := v.w.run(1, "scan", "--from", event.Recording, "-o", "json").report()
	if !slices.ContainsFunc(report.Findings, func(f check.Finding) bool {
		return f.ID == event.Finding.ID && f.Confidence == event.Finding.Confidence
	}) {
		v.w.t.Errorf("%s gives %q, without %s", event.Recording, found(report), event)
	}
}

// fullLists counts the lists of every pod.
func fullLists(requests []testcluster.Request) int {
	return len(slices.DeleteFunc(requests, func(r testcluster.Request) bool {
		return r.Path != "/api/v1/pods" || r.Query.Has("watch") || r.Query.Has("fieldSelector") || !strings.HasPrefix(r.UserAgent, "kubectl-safety")
	}))
}
