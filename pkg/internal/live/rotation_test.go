package live

import (
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAPodThatStartedJustBeforeTheListCountsAsRunning(t *testing.T) {
	var pods []state.Object
	for name, age := range map[string]time.Duration{"new": time.Second, "old": time.Hour} {
		pod := &state.Pod{}
		if err := json.Unmarshal([]byte(fx.JSON(fx.Pod(name, "node-1").RunningFor(age))), pod); err != nil {
			t.Fatal(err)
		}
		pods = append(pods, pod)
	}
	r := newRotation(&Source{}, time.Minute)
	r.listed(pods)

	empty := state.Answer{Need: state.Need{Verb: state.RunningPods, Name: "node-1"}, Read: state.Read{Outcome: state.Complete}}
	if running := r.updated(&rotated{answer: empty, asked: time.Now()}).Pods; len(running) != 1 || running[0].Name != "new" {
		t.Errorf("an answer that may lag gives %s, want only the new pod", fx.JSON(running))
	}
	if running := r.updated(&rotated{answer: empty, asked: time.Now().Add(time.Minute)}).Pods; len(running) != 0 {
		t.Errorf("a later answer gives %s, want the kubelet's own word", fx.JSON(running))
	}
}
