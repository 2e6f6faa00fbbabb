//go:build nodes && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
)

const hostLocalStore = "/run/ipam/test"

// hostLocal runs the real plugin on a machine's own store, and returns the address of an ADD.
func hostLocal(m *testcluster.Machine, command, sandbox string) (string, error) {
	cmd := exec.Command(filepath.Join(m.Dir, "bin", "host-local"))
	cmd.Env = []string{"CNI_COMMAND=" + command, "CNI_CONTAINERID=" + sandbox, "CNI_NETNS=/none", "CNI_IFNAME=eth0", "CNI_PATH=/none"}
	cmd.Stdin = strings.NewReader(fmt.Sprintf(`{"cniVersion": "1.0.0", "name": "test", "ipam": {"type": "host-local", "subnet": "10.244.1.0/24", "dataDir": "%s/run/ipam"}}`, m.Root()))
	out, err := cmd.Output()
	var result struct{ IPs []struct{ Address string } }
	if json.Unmarshal(out, &result) != nil || len(result.IPs) == 0 {
		return "", err
	}
	return strings.TrimSuffix(result.IPs[0].Address, "/24"), err
}

func sandboxID(n int) string { return fmt.Sprintf("%064x", n) }

func storeFile(m *testcluster.Machine, ip string) string {
	return filepath.Join(m.Root(), hostLocalStore, ip)
}

func backdate(t testing.TB, m *testcluster.Machine, ip string) {
	must(t, os.Chtimes(storeFile(m, ip), time.Time{}, time.Now().Add(-time.Hour)))
}

func TestNodesHostLocalLeaksAreFreed(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.Create(quick("web", one.Name))
		live := w.awaitReady("web", one.Name).Text("status", "podIP")
		backdate(t, one, live)
		var leaks []string
		for n := 1; ; n++ {
			ip, err := hostLocal(one, "ADD", sandboxID(n))
			if err != nil {
				break
			}
			backdate(t, one, ip)
			leaks = append(leaks, ip)
		}
		// A sandbox that its runtime has forgotten still has its address.
		forgotten := leaks[len(leaks)-1]
		one.Shell("ip netns add lost; ip -n lost link set lo up; ip -n lost addr add " + forgotten + "/32 dev lo")
		w.Create(quick("waiting", one.Name))
		w.Await("the range to be full", func() bool { return strings.Contains(w.try("scan").stdout, "network.exhausted") })

		proof := w.collect(one)
		w.run(1, "scan", proof).says("critical", "hostlocal.orphan", fmt.Sprint(len(leaks), " IPs")).neverSays("network.exhausted")
		w.run(1, "repair", "--yes", proof).says("kubectl-safety repair --local")
		w.on(one, 2, "repair --local").says("add --yes")
		w.on(one, 1, "repair --local --dry-run=server")
		w.on(two, 0, "repair --local --yes")
		if files, _ := filepath.Glob(storeFile(one, "10.*")); len(files) != len(leaks)+1 {
			t.Fatalf("%d files are left, and nothing was confirmed", len(files))
		}

		w.on(one, 1, "repair --local --yes --journal local.jsonl").says("repaired", "An interface on the node still has the IP")
		reissued := w.awaitReady("waiting", one.Name).Text("status", "podIP")
		holder := read(t, storeFile(one, reissued))
		if files, _ := filepath.Glob(storeFile(one, "10.*")); len(files) != 3 || reissued == live || reissued == forgotten {
			t.Errorf("the waiting pod got %s, and the store has %q", reissued, files)
		}
		linesConform(t, "journal", read(t, w.path("local.jsonl")))

		w.on(two, 1, "undo local.jsonl --yes").says("this command is not running on that node")
		w.on(one, 1, "undo local.jsonl --yes").says(reissued + " has been allocated to another pod sandbox")
		for n, ip := range leaks {
			if want := map[bool]string{true: holder, false: sandboxID(n+1) + "\r\neth0"}[ip == reissued]; read(t, storeFile(one, ip)) != want {
				t.Errorf("after the undo, %s holds %q", ip, read(t, storeFile(one, ip)))
			}
		}

		record := read(t, storeFile(one, live))
		must(t, os.Remove(storeFile(one, live)))
		w.awaitAge(w.Find("v1", "Pod", "default/web").Text("metadata", "creationTimestamp"), 15*time.Second)
		w.on(one, 0, "repair --local --yes --rules hostlocal.unrecorded").says("repaired")
		if got := read(t, storeFile(one, live)); got != record {
			t.Errorf("recorded %q, want %q", got, record)
		}
	})
}

// An ADD that gets the lock first takes the leak's address, in a file of the same name.
func TestNodesHostLocalAddressIsReissuedBeforeTheWrite(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		ip, err := hostLocal(one, "ADD", sandboxID(1))
		must(t, err)
		backdate(t, one, ip)
		lock := flock.New(storeFile(one, "lock"))
		must(t, lock.Lock())
		done := make(chan result)
		go func() { done <- w.finish(w.commandOn(one, "repair --local --yes --journal local.jsonl")) }()
		w.Await("the repair to ask for the lock", func() bool {
			journal, _ := os.ReadFile(w.path("local.jsonl"))
			return strings.Contains(string(journal), `"hold"`)
		})
		must(t, os.WriteFile(storeFile(one, ip), []byte(sandboxID(2)+"\r\neth0"), 0o600))
		backdate(t, one, ip)
		must(t, lock.Unlock())
		(<-done).says("dropped", "has been allocated again")
		if got := read(t, storeFile(one, ip)); !strings.HasPrefix(got, sandboxID(2)) {
			t.Errorf("the file holds %q", got)
		}
	})
}

// Sandboxes come and go through the real plugin, unknown to the runtime as those being made are. A third never get their DEL,
// and some get it late, which lets their address be reissued under a planned release. Every file of a live holder must last.
func TestNodesHostLocalRace(t *testing.T) {
	onMachines(t, func(w *world, one, _ *testcluster.Machine) {
		w.Create(quick("web", one.Name))
		pod := w.awaitReady("web", one.Name).Text("status", "podIP")
		backdate(t, one, pod)
		var repairs sync.WaitGroup
		var over atomic.Bool
		var runs atomic.Int32
		repairs.Go(func() {
			for ; !over.Load(); runs.Add(1) {
				w.finish(w.commandOn(one, "repair --local --yes --settle=0 --journal race.jsonl"))
			}
		})
		random := rand.New(rand.NewPCG(1, 2))
		live := map[string]string{pod: strings.Fields(read(t, storeFile(one, pod)))[0]}
		var order, leaked []string
		adds, dels := 0, 0
		freedSoFar := func() int {
			journal, _ := os.ReadFile(w.path("race.jsonl")) // There is none until the first release.
			return bytes.Count(journal, []byte(`"result":"applied"`))
		}
		for n := 1; int64(dels) < 3**raceAllocations || freedSoFar() == 0; n++ {
			ip, err := hostLocal(one, "ADD", sandboxID(n))
			if err != nil {
				time.Sleep(50 * time.Millisecond) // The range is full until the next repair.
				continue
			}
			if adds++; live[ip] != "" {
				t.Fatalf("%s was issued twice", ip)
			}
			if live[ip], order = sandboxID(n), append(order, ip); len(order) < 100 {
				continue
			}
			oldest := order[0]
			if !strings.HasPrefix(read(t, storeFile(one, oldest)), live[oldest]) {
				t.Fatalf("%s was freed under its holder", oldest)
			}
			ending := []string{live[oldest]}
			if random.IntN(3) == 0 {
				backdate(t, one, oldest)
				leaked, ending = append(leaked, live[oldest]), nil
			} else if len(leaked) > 0 && random.IntN(5) == 0 {
				ending, leaked = append(ending, leaked[0]), leaked[1:]
			}
			delete(live, oldest)
			order = order[1:]
			for _, sandbox := range ending {
				_, err = hostLocal(one, "DEL", sandbox)
				must(t, err)
				dels++
			}
		}
		over.Store(true)
		repairs.Wait()
		w.on(one, 0, "repair --local --yes")
		for ip, sandbox := range live {
			if !strings.HasPrefix(read(t, storeFile(one, ip)), sandbox) {
				t.Errorf("%s was freed under its holder", ip)
			}
		}
		freed := freedSoFar()
		files, _ := filepath.Glob(storeFile(one, "10.*"))
		if t.Logf("%d ADDs, %d DELs, %d runs of repair, %d addresses freed", adds, dels, runs.Load(), freed); freed == 0 || len(files) != len(live) {
			t.Errorf("%d files for %d holders", len(files), len(live))
		}
	})
}
