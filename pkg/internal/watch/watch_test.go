package watch

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestRecordingsStayWithinTheirLimit(t *testing.T) {
	r := &Recordings{Dir: t.TempDir(), Limit: 250}
	if err := os.WriteFile(filepath.Join(r.Dir, "safety-notes.json.gz"), make([]byte, 1000), 0o600); err != nil {
		t.Fatal(err)
	}
	var saved []string
	for i := range 4 {
		event := api.Event{Time: state.At(time.Unix(int64(1+i), 0)), Finding: check.Finding{ID: check.FindingID("a", "b")}}
		path, err := r.save(event, func(w io.Writer) error {
			_, err := w.Write(make([]byte, 100))
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		saved = append(saved, path)
	}
	left, _ := filepath.Glob(filepath.Join(r.Dir, "*"))
	if want := slices.Concat(saved[2:], []string{filepath.Join(r.Dir, "safety-notes.json.gz")}); !slices.Equal(left, want) {
		t.Errorf("left %q, want %q", left, want)
	}
}

func TestARejectedNominationIsTriedLessAndLessOften(t *testing.T) {
	s, scans := schedule{settle: 15 * time.Second}, 0
	stubborn := map[string]bool{"a": true}
	now := time.Unix(0, 0)
	for range 3600 {
		if now = now.Add(time.Second); s.due(stubborn, now) {
			s.started(stubborn, now)
			s.running, scans = 0, scans+1
		}
	}
	if scans < 6 || scans > 12 {
		t.Errorf("%d scans in an hour", scans)
	}
	if !s.due(map[string]bool{"a": true, "b": true}, s.lastStart.Add(4*time.Second)) {
		t.Error("a new nomination had to wait for the old one")
	}
}

func TestAScanThatCameTooEarlyIsSoonRepeated(t *testing.T) {
	s, began := schedule{settle: 15 * time.Second}, time.Unix(0, 0)
	fault := map[string]bool{"a": true}
	s.started(fault, began)
	if s.due(fault, began.Add(5*time.Second)) {
		t.Error("a scan was repeated while it waited for its second check")
	}
	s.running = 0
	if !s.due(fault, began.Add(5*time.Second)) {
		t.Error("a fault of 25 s would be over before the next scan had checked it twice")
	}
}

func TestCoverageTellsWhatItLoses(t *testing.T) {
	var lines []string
	c := coverage{log: func(line string) { lines = append(lines, line) }}
	revoked := &api.Report{Notices: []string{"forbidden to ask kubelets"}}
	c.notice(&api.Report{})
	c.notice(revoked)
	c.notice(revoked)
	c.update([]string{"kubelet of node-1: refused"})
	c.notice(&api.Report{Uninspected: []string{"node-1"}})
	c.update(nil)
	want := []string{"notice: forbidden to ask kubelets", "lost coverage: kubelet of node-1: refused", "coverage is restored, except for the pods on node-1, where the kubelet does not answer"}
	if !slices.Equal(lines, want) {
		t.Errorf("%q", lines)
	}
}

func TestOnlyAWatchThatReadsNothingIsBlind(t *testing.T) {
	withoutRights, oneGap := &api.Report{}, &api.Report{Examined: map[string]int{"pods": 1}}
	emptyCluster := &api.Report{Complete: true}
	if !blind(withoutRights) || blind(oneGap) || blind(emptyCluster) {
		t.Error(blind(withoutRights), blind(oneGap), blind(emptyCluster))
	}
}
