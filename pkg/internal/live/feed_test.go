package live

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAChangedPodSharesWithTheListAndLeavesEarlierAnswersAlone(t *testing.T) {
	source := &Source{options: Options{Schema: state.NewSchema()}}
	need := state.Need{Verb: state.List, Kind: state.Pods.Kind}
	f := &feed{need: need, mirror: &Mirror{source: source, rotation: newRotation(source, 0)}}
	// Each event comes on a watch of its own, which has seen no other.
	receive := func(change, name string) []state.Object {
		event := &metav1.WatchEvent{Type: change, Object: runtime.RawExtension{Raw: []byte(fx.JSON(fx.Pod(name, "node-1")))}}
		if err := f.receive(event, &cursor{kind: need.Kind}, state.NewSharer()); err != nil {
			t.Fatal(err)
		}
		return f.answer(need).Objects
	}
	first := receive("ADDED", "web-b")
	original := first[0].(*state.Pod)
	receive("MODIFIED", "web-b")
	receive("ADDED", "web-a")
	all := receive("ADDED", "web-c")
	receive("DELETED", "web-a")

	if first[0] != original || all[0].Metadata().Name != "web-a" {
		t.Error("an event has changed an earlier answer")
	}
	for _, object := range all {
		if pod := object.(*state.Pod); pod == original || pod.Spec.Blueprint != original.Spec.Blueprint {
			t.Errorf("%s is out of date, or has a spec of its own", pod.Name)
		}
	}
}
