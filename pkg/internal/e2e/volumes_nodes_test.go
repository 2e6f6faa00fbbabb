//go:build nodes

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/testcluster"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestNodesAWriterInACrashLoop(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		w.bind(newHostDisk(t).volume("pv-1"), "data")
		w.Create(quick("a", one.Name).Using("data"))
		w.Create(quick("b", two.Name).Using("data").With(`spec: {restartPolicy: Always, containers: [{name: app, image: %q,
			volumeMounts: [{name: data, mountPath: /data}], command: [sh, -c, 'echo x >>/data/log; exit 1']}]}`, fx.Image))
		w.awaitReady("a", one.Name)
		// A 1.37 kubelet may back off without ever showing CrashLoopBackOff in the pod's status.
		w.Await("b to back off", func() bool { return len(w.List("v1", "Event", "reason=BackOff,involvedObject.name=b")) > 0 })
		// A scan may catch b in the moment that it runs, and must find the double mount then too.
		w.Await("a scan between two starts of b", func() bool {
			scan := w.run(1, "scan", "--settle=0", "-o", "wide").says("volume.double-mount")
			return strings.Contains(flat(scan.stdout), "while its containers restart")
		})
	})
}

func TestNodesTwoWriters(t *testing.T) {
	onMachines(t, func(w *world, one, two *testcluster.Machine) {
		disk := newHostDisk(t)
		w.bind(disk.volume("pv-1"), "data")
		writer := func(name, node string) fx.Object {
			return quick(name, node).Using("data").With(`spec: {containers: [{name: app, image: %q, volumeMounts: [{name: data, mountPath: /data}],
				command: [sh, -c, 'trap exit TERM; while sleep 0.1; do echo $HOSTNAME >>/data/log; done']}]}`, fx.Image)
		}
		writers := func() int {
			_ = os.Remove(filepath.Join(string(disk), "log"))
			w.Await("twenty more lines", func() bool {
				log, _ := os.ReadFile(filepath.Join(string(disk), "log"))
				return bytes.Count(log, []byte("\n")) >= 20
			})
			names := map[string]bool{}
			for name := range strings.FieldsSeq(read(t, filepath.Join(string(disk), "log"))) {
				names[name] = true
			}
			return len(names)
		}
		w.Create(writer("a", one.Name))
		w.Create(writer("b", two.Name))
		kept := w.awaitReady("a", one.Name)
		w.awaitReady("b", two.Name)
		w.awaitFindings("volume.double-mount pv-1")
		before := writers()
		w.run(0, "repair", "--yes", "--keep", "default/a", "--settle=5s") // A kubelet's answer lags by up to 3 s.
		if after := writers(); before != 2 || after != 1 || !runs(one, kept) {
			t.Fatalf("%d writers, then %d", before, after)
		}

		w.Delete(kept)
		w.Await("a to go", func() bool { return w.Get(kept) == nil })
		w.Create(fx.Workload("Deployment", "web", 2, writer("web", "").With(`spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
			[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}}`)))
		holders := w.awaitFindings("volume.double-mount pv-1").Findings[0].Holders
		w.writes()
		advice := w.run(1, "repair", "--yes", "--keep", holders[0].Pod).says("a controller would re-create the pod").commands("kubectl patch deployment web")
		w.wroteNothing()
		w.shell(0, advice[0])
		w.awaitFindings()
		if n := writers(); n != 1 {
			t.Errorf("%d writers after our advice", n)
		}
	})
}
