package snapshot_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestFormatOneGetsItsCausesAndForgetsFilesystems(t *testing.T) {
	const snapshot = `{"apiVersion":"safety/v1","kind":"Snapshot","format":FORMAT,"cluster":{}}
{"apiVersion":"safety/v1","kind":"SnapshotLook","time":"2026-01-01T00:00:00Z"}
{"apiVersion":"safety/v1","kind":"SnapshotRead","need":{"verb":"pod-proxy"},"read":{"outcome":"failed","reason":"could not get pods/proxy: no (HTTP 403)"}}
{"apiVersion":"safety/v1","kind":"SnapshotRead","need":{"verb":"list"},"resource":"persistentvolumes","read":{"outcome":"complete"},"objects":1}
{"apiVersion":"v1","kind":"PersistentVolume","metadata":{"name":"pv"},"spec":{"iscsi":{"iqn":"i"}}}
{"apiVersion":"safety/v1","kind":"SnapshotEnd"}
`
	for format, want := range map[string]string{"1": "rejected, unrecorded", "2": ", "} {
		source, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(strings.Replace(snapshot, "FORMAT", format, 1)), Schema: state.NewSchema()})
		if err != nil {
			t.Fatal(err)
		}
		answers, _ := source.Fetch(t.Context(), []state.Need{{Verb: state.PodProxy}, {Verb: state.List, Kind: state.Volumes.Kind}})
		pv, _ := answers[1].Objects[0].(*state.Volume)
		if got := fmt.Sprint(answers[0].Cause, ", ", pv.Spec.InTree().ISCSI.FSType); got != want {
			t.Errorf("format %s: got %q, want %q", format, got, want)
		}
	}
}
