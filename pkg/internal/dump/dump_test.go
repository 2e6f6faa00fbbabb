package dump

import (
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestANarrowListBringsOnlyItsOwnObjects(t *testing.T) {
	const pods = `{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "a"}, "spec": {"nodeName": "node-1"}}
{"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "bank", "name": "b"}, "spec": {"nodeName": "node-2"}}`
	source, err := Load(Options{Paths: []string{"-"}, Stdin: strings.NewReader(pods), Schema: state.NewSchema()})
	if err != nil {
		t.Fatal(err)
	}
	for scope, want := range map[state.Scope]string{{}: "ba", {Namespace: "shop"}: "a", state.OnNode("node-2"): "b", state.OnNode("node-3"): ""} {
		answers, err := source.Fetch(t.Context(), []state.Need{{Verb: state.List, Kind: state.Pods.Kind, Scope: scope}})
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, pod := range answers[0].Objects {
			got += pod.Metadata().Name
		}
		if got != want {
			t.Errorf("%+v: got pods %q, want %q", scope, got, want)
		}
	}
}
