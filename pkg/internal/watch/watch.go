// Package watch follows a cluster, and tells of findings as they open, change and resolve.
//
// The rules run again and again on a mirror of the cluster. That only nominates:
// where the result differs from the open findings, an ordinary scan decides.
package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/live/kube"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/snapshot/take"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/watch/events"
)

const longestReconnectPause = 15 * time.Second

// Watcher watches one cluster.
type Watcher struct {
	// Runner has no source.
	Runner  scan.Runner
	Filter  scan.Filter
	Catalog check.Catalog
	// Connect reads the kubeconfig afresh, so that renewed credentials are used.
	Connect         func(context.Context) (*live.Source, error)
	KubeletInterval time.Duration
	// Recordings may be nil.
	Recordings *Recordings
	// Events is nil unless findings are put on their objects.
	Events *events.Publisher
	Status *Status
	Emit   func(api.Event) error
	Log    func(string)

	open     openFindings
	coverage coverage
}

// fatal is an error that connecting again would not mend.
type fatal struct{ error }

// Run watches until the context ends. Only the first connection must succeed.
func (w *Watcher) Run(ctx context.Context) error {
	w.open, w.coverage = openFindings{}, coverage{log: w.Log, lost: map[string]bool{}}
	source, err := w.connectFirst(ctx)
	if err != nil {
		return err
	}
	cluster := source.Cluster()
	var mirror *live.Mirror
	for {
		connected, disconnect := context.WithCancel(ctx)
		mirror, connected = source.Mirror(connected, w.KubeletInterval, mirror)
		if w.Events != nil {
			go w.Events.Run(connected, source.Config(), source.Now)
		}
		err := w.newSession(mirror).run(connected)
		disconnect()
		source.Close()
		if ending, ok := errors.AsType[fatal](err); ok {
			return ending.error
		}
		if source = w.reconnect(ctx, err); source == nil {
			return nil
		}
		if uid := source.Cluster().UID; uid != "" && cluster.UID != "" && uid != cluster.UID {
			return fmt.Errorf("context %s now points to another cluster, so the open findings cannot be checked; start the watch again", cluster.Context)
		}
	}
}

// connectFirst says so if a login keeps the watch from starting.
func (w *Watcher) connectFirst(ctx context.Context) (*live.Source, error) {
	dog := watchdog{status: w.Status, log: w.Log}
	dog.expect(loginLimit, loginIsStuck)
	source, err := w.Connect(ctx)
	dog.stop()
	w.coverage.remember(dog.reported())
	return source, err
}

// reconnect returns nil if the context ends first.
func (w *Watcher) reconnect(ctx context.Context, cause error) *live.Source {
	for pause := time.Second; ctx.Err() == nil; pause = min(2*pause, longestReconnectPause) {
		w.Status.disconnected()
		w.coverage.update([]string{cause.Error()})
		if kube.Sleep(ctx, pause) != nil {
			break
		}
		var source *live.Source
		if source, cause = w.Connect(ctx); cause == nil {
			return source
		}
	}
	return nil
}

// session lasts as long as one connection.
type session struct {
	*Watcher
	mirror   *live.Mirror
	schedule schedule
	// newest is when the last scan that was taken in began.
	newest time.Time
	// nominated is the mirror's latest report.
	nominated *scan.Result
	proofs    proofs
	watchdog  watchdog
}

func (w *Watcher) newSession(mirror *live.Mirror) *session {
	return &session{
		Watcher: w, mirror: mirror, schedule: schedule{settle: w.Runner.Settle},
		proofs: proofs{limit: w.Runner.Settle + scanLimit}, watchdog: watchdog{status: w.Status, log: w.Log},
	}
}

type scanResult struct {
	began     time.Time
	recording *take.Recording
	err       error
}

func (s *session) run(ctx context.Context) error {
	results := make(chan scanResult, maxScans)
	defer s.watchdog.stop()
	for next := time.After(0); ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case result := <-results:
			s.watchdog.expect(roundLimit, roundIsStuck)
			if err := s.takeIn(ctx, result); err != nil {
				return err
			}
		case <-next:
			s.watchdog.expect(roundLimit, roundIsStuck)
			began, mirror := time.Now(), &timedSource{Source: s.mirror}
			if err := s.nominate(ctx, mirror, results); err != nil {
				return err
			}
			next = time.After(restAfter(time.Since(began), mirror.waited))
		}
		s.watchdog.stop()
		s.coverage.remember(s.watchdog.reported())
		s.publish()
	}
}

// publish updates /metrics and /healthz.
func (s *session) publish() {
	switch {
	case s.newest.IsZero():
		// Until a scan has ended, no findings would pass for a healthy cluster.
	case len(s.proofs.lacking(time.Now())) > 0:
		s.Status.update(unchecked(s.nominated.Report), s.open.list(), false)
	default:
		s.Status.update(s.nominated.Report, s.open.list(), !s.mirror.Failing() && !blind(s.nominated.Report))
	}
}

func (s *session) nominate(ctx context.Context, mirror source.Source, results chan<- scanResult) error {
	runner, filter := s.Runner, s.Filter
	runner.Source, filter.Warn = mirror, func(string) {}
	seen, err := scan.Run(ctx, &runner, filter)
	if err != nil {
		return err
	}
	s.nominated = seen.Detached()
	first := s.schedule.lastStart.IsZero()
	if first {
		s.coverage.announce(s.nominated.Report)
	}
	s.coverage.notice(s.nominated.Report)
	differences := s.open.differences(s.nominated)
	if len(differences) == 0 {
		s.proofs.failed = nil // Nothing is left to prove.
	}
	reasons := slices.Concat(s.mirror.Breaks(), gapsIn(s.nominated.Report), s.proofs.lacking(time.Now()))
	if restored := s.coverage.update(reasons); restored {
		clear(s.schedule.tried)
	}
	if now := time.Now(); first || s.schedule.due(differences, now) {
		if first {
			filter.Warn = s.Log
		}
		s.schedule.started(differences, now)
		s.proofs.started(now)
		runner.Source = s.mirror.Consistent()
		go func() {
			recording, err := take.Record(ctx, &runner, filter)
			results <- scanResult{began: now, recording: recording, err: err}
		}()
	}
	return nil
}

func (s *session) takeIn(ctx context.Context, result scanResult) error {
	s.schedule.running--
	s.proofs.ended(result.began)
	// A later scan ends sooner only if it had nothing to check twice, so it knows better.
	if result.err != nil || result.began.Before(s.newest) {
		return result.err
	}
	s.newest = result.began
	report := result.recording.Detached()
	s.coverage.lose(gapsIn(report.Report))
	s.proofs.failed = gapsOnlyIn(report.Report, s.nominated.Report)
	if len(s.proofs.failed) > 0 {
		clear(s.schedule.tried) // The scan has rejected nothing, so the next need not wait longer.
	}
	changes := s.open.update(report)
	if s.Events != nil {
		s.Events.Update(s.open.list(), changes)
	}
	path := s.record(ctx, result.recording, changes)
	for _, event := range changes {
		if event.Event == api.Opened {
			event.Recording = path
			s.Status.opened(&event.Finding)
		}
		s.watchdog.expect(outputLimit, outputIsStuck)
		if err := s.Emit(event); err != nil {
			return fatal{err}
		}
	}
	return nil
}

// record saves the scan if it has opened a finding, and returns the file. A full disk does not end the watch.
func (s *session) record(ctx context.Context, recording *take.Recording, changes []api.Event) string {
	if s.Recordings == nil {
		return ""
	}
	i := slices.IndexFunc(changes, func(event api.Event) bool { return event.Event == api.Opened })
	if i < 0 {
		return ""
	}
	// The proof is in hand, and is worth saving even if the rest cannot be read.
	_ = recording.Extend(ctx, s.Catalog, func(string) {})
	path, err := s.Recordings.save(changes[i], recording.Save)
	if err != nil {
		s.Log("warning: nothing was recorded: " + err.Error())
	}
	return path
}
