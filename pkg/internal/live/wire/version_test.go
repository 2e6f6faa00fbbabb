package wire

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestOnlyAKnownVersionIsNotDecodedAgain(t *testing.T) {
	known := &state.Pod{}
	decoder := NewDecoder(state.Pods.Kind, state.NewSchema())
	decoder.Known = func(version Version) state.Object {
		if version == (Version{Namespace: "shop", Name: "db-0", UID: state.UIDOf("u1"), ResourceVersion: state.VersionOf("7")}) {
			return known
		}
		return nil
	}
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", GenerateName: "db-", Name: "db-0", UID: "u1", ResourceVersion: "7"}}
	if got := must(decoder.Decode(must(pod.Marshal()))); got != known {
		t.Errorf("an unchanged pod was decoded again: %+v", got)
	}
	pod.ResourceVersion = "8"
	if got := must(decoder.Decode(must(pod.Marshal()))); got.Metadata().ResourceVersion.String() != "8" {
		t.Errorf("a changed pod reads %+v", got)
	}
}
