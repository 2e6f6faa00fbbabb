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

func TestABadValueIsNamedByItsWholePath(t *testing.T) {
	for fields, want := range map[string]string{
		`"metadata": {"name": "a", "uid": 5}`:                                         "metadata.uid",
		`"metadata": {"name": "a", "ownerReferences": [{"name": 1}]}`:                 "metadata.ownerReferences.0.name",
		`"metadata": {"name": "a"}, "spec": {"containers": [{"args": ["a", 1]}]}`:     "spec.containers.0.args.1",
		`"metadata": {"name": "a"}, "spec": {"volumes": [{"nfs": {"path": 1}}]}`:      "spec.volumes.0.nfs.path",
		`"metadata": {"name": "a"}, "status": {"containerStatuses": [{"ready": ""}]}`: "status.containerStatuses.0.ready",
	} {
		pod := `{"apiVersion": "v1", "kind": "Pod", ` + fields + `}`
		_, err := Load(Options{Paths: []string{"-"}, Stdin: strings.NewReader(pod), Schema: state.NewSchema()})
		if err == nil || !strings.Contains(err.Error(), "field "+want+" has the wrong type") {
			t.Errorf("%s: got %v, want the path %s", fields, err, want)
		}
	}
}
