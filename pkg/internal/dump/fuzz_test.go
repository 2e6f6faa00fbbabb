package dump

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func FuzzLoad(f *testing.F) {
	f.Add(`{"apiVersion":"safety/v1","kind":"Snapshot","format":1,"cluster":{}}
{"apiVersion":"safety/v1","kind":"SnapshotLook","time":"2030-01-01T00:00:00Z"}
{"apiVersion":"safety/v1","kind":"SnapshotRead","need":{"verb":"list"},"resource":"pods","read":{"outcome":"complete","pods":[{}]},"objects":1}
{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","labels":{"a":1}},"spec":{"volumes":[{"emptyDir":{"sizeLimit":"1Gi"}}]}}
{"apiVersion":"safety/v1","kind":"SnapshotEnd"}`)
	f.Add("apiVersion: v1\nitems:\n- metadata: {name: a, uid: b}\nkind: NodeList\n")
	schema := state.NewSchema()
	f.Fuzz(func(t *testing.T, text string) {
		source, err := Load(Options{Paths: []string{"-"}, Stdin: strings.NewReader(text), Schema: schema})
		if err != nil {
			return
		}
		for _, kind := range schema.Kinds {
			answers, err := source.Fetch(t.Context(), []state.Need{{Verb: state.List, Kind: kind}, {Verb: state.Get, Kind: kind, Name: "a"}})
			if err != nil || len(answers) != 2 {
				t.Fatalf("%d answers: %v", len(answers), err)
			}
			state.New(source.Now()).Apply(answers...)
		}
	})
}
