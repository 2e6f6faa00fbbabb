package watch

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func served(s *Status, path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	s.Server().Handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

func cleanReport(seconds int64) *api.Report {
	return &api.Report{Complete: true, Time: state.At(time.Unix(seconds, 0)), Coverage: []api.Coverage{{Rule: "a.b", Status: check.Ran}}}
}

func TestALoopThatIsStuckIsNotHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status, logged := NewStatus("", nil), make(chan string, 1)
		status.update(cleanReport(100), nil, true)
		dog := watchdog{status: status, log: func(line string) { logged <- line }}
		dog.expect(roundLimit, roundIsStuck)
		dog.stop()
		time.Sleep(time.Hour)
		if code := served(status, "/healthz").Code; code != http.StatusOK {
			t.Errorf("a loop that rests gives %d", code)
		}
		dog.expect(roundLimit, roundIsStuck)
		line, page := <-logged, served(status, "/metrics").Body.String()
		if served(status, "/healthz").Code == http.StatusOK || !strings.Contains(page, "scan_complete 0") || strings.Contains(page, "safety_findings{") {
			t.Errorf("after %q:\n%s", line, page)
		}
	})
}

func TestTheTimestampStandsStillWhileTheClusterIsNotRead(t *testing.T) {
	status := NewStatus("", nil)
	status.update(cleanReport(100), nil, true)
	status.update(cleanReport(200), nil, false)
	if page := served(status, "/metrics").Body.String(); !strings.Contains(page, "scan_timestamp_seconds 100\n") {
		t.Error(page)
	}
}

func TestAWatchIsConnectedOnlyWhileItReadsTheCluster(t *testing.T) {
	status := NewStatus("prod", nil)
	want := func(value string) {
		t.Helper()
		if page := served(status, "/metrics").Body.String(); !strings.Contains(page, `watch_connected{cluster="prod"} `+value) {
			t.Error(page)
		}
	}
	want("0")
	status.update(cleanReport(100), nil, true)
	want("1")
	status.disconnected()
	want("0")
}

func TestAScanThatNeverEndsIsLostCoverage(t *testing.T) {
	p, began := proofs{limit: scanLimit}, time.Unix(0, 0)
	p.started(began)
	p.started(began.Add(time.Second))
	p.ended(began.Add(time.Second))
	if early, late := p.lacking(began.Add(scanLimit)), p.lacking(began.Add(time.Hour)); len(early) != 0 || len(late) != 1 {
		t.Error(early, late)
	}
	if p.ended(began); len(p.lacking(began.Add(time.Hour))) != 0 {
		t.Error("the scan has ended, and still counts")
	}
}

// pipeListener accepts connections in memory, on which a test's clock can skip the waits.
type pipeListener chan net.Conn

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l pipeListener) Close() error {
	close(l)
	return nil
}

func (pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

func TestSlowAndSilentClientsAreHungUpOn(t *testing.T) {
	const head = "GET /healthz HTTP/1.1\r\nHost: watch\r\n"
	for name, sent := range map[string]string{
		"half a header": head, "no body": head + "Content-Length: 5\r\n\r\n", "idle": head + "\r\n", "never reads": head + "\r\n",
	} {
		synctest.Test(t, func(t *testing.T) {
			server, listener := NewStatus("", nil).Server(), make(pipeListener)
			go func() { _ = server.Serve(listener) }()
			defer server.Close()
			client, accepted := net.Pipe()
			defer client.Close()
			listener <- accepted
			_, _ = io.WriteString(client, sent)
			if name == "never reads" {
				time.Sleep(time.Hour)
			}
			_ = client.SetReadDeadline(time.Now().Add(time.Hour))
			if reply, err := io.ReadAll(client); err != nil || name == "never reads" && len(reply) > 0 {
				t.Errorf("%s: the connection stayed open: %q, %v", name, reply, err)
			}
		})
	}
}
