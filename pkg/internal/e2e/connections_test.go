package e2e

import (
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

// relay passes connections on to a server, and counts them.
type relay struct {
	url            string
	opened, closed atomic.Int32
}

func relayTo(t *testing.T, server string) *relay {
	listener, url := listening(t)
	r := &relay{url: url}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.opened.Add(1)
			go r.pass(client, strings.TrimPrefix(server, "https://"))
		}
	}()
	return r
}

func (r *relay) pass(client net.Conn, address string) {
	defer r.closed.Add(1)
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	_, _ = io.Copy(server, client)
}

func (r *relay) allClosed() bool { return r.opened.Load() > 0 && r.closed.Load() == r.opened.Load() }

func TestAFleetClosesTheConnectionsOfAScannedCluster(t *testing.T) {
	w := simulated(t)
	// The second check of this finding keeps the program running.
	w.plantDoubleMount()
	healthy := testcluster.Borrow(t, testcluster.Options{})
	counted, f := relayTo(t, healthy.Front.URL), w.fleet()
	f.add("sick", w.Cluster, w.Front.URL)
	f.add("healthy", healthy, counted.url)
	cmd := f.user().command("scan", "--all-contexts", "--settle=1h")
	must(t, cmd.Start())
	w.Await("the healthy cluster's connections to close", counted.allClosed)
	must(t, cmd.Process.Kill())
	if _ = cmd.Wait(); cmd.ProcessState.Exited() {
		t.Error("the connections closed only because the program ended")
	}
}

func TestWatchClosesTheConnectionsThatItHasGivenUp(t *testing.T) {
	w := watched(t)
	counted := relayTo(t, w.Front.URL)
	v := w.watch("--server="+counted.url, "--rules=volume.double-mount")
	w.Front.Intercept(func(out http.ResponseWriter, _ *http.Request, _ http.Handler) {
		testcluster.Fail(out, http.StatusUnauthorized, "Unauthorized")
	})
	v.awaitLog("rejected the credentials")
	w.Await("the connections to close", counted.allClosed)
}
