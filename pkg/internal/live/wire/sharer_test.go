package wire

import (
	"fmt"
	"reflect"
	"testing"
	"unsafe"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestASharerKeepsEqualPartsOnce(t *testing.T) {
	sharer := NewSharer()
	var pods []*state.Pod
	for i, owner := range []string{"web", "db", "web"} {
		text := fmt.Appendf(nil, `{"metadata": {"name": "p%d", "ownerReferences": [{"name": %q}]}, "spec": {"nodeName": "node-1"}}`, i, owner)
		shared, alone := &state.Pod{}, &state.Pod{}
		for _, pod := range []*state.Pod{shared, alone} {
			if err := json.Unmarshal(text, pod); err != nil {
				t.Fatal(err)
			}
		}
		if sharer.Share(shared); !reflect.DeepEqual(shared, alone) {
			t.Errorf("sharing has changed %+v into %+v", alone, shared)
		}
		pods = append(pods, shared)
	}
	if &pods[0].Owners[0] != &pods[2].Owners[0] || unsafe.StringData(pods[0].Spec.NodeName) != unsafe.StringData(pods[1].Spec.NodeName) {
		t.Error("equal parts are kept twice")
	}
}

func TestPartsWithOneHashAreStillCompared(t *testing.T) {
	const hash = 1
	recent, first, other := alike{}, []string{"a"}, []string{"b"}
	recent.keep(reflect.ValueOf(&first), hash)
	if recent.find(reflect.ValueOf(&other), hash) || other[0] != "b" {
		t.Errorf("a part has become %q", other)
	}
	if recent.find(reflect.ValueOf(&[]int{1}), hash) {
		t.Error("a part of another type was found")
	}
}
