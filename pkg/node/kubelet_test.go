package node

import (
	"fmt"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestAKeptAnswerIsAsOldAsWhenItWasGiven(t *testing.T) {
	asked := state.Time(0).Add(time.Hour)
	first := state.New(asked)
	first.Apply(
		state.Answer{Need: state.Need{Verb: state.List, Kind: state.Nodes.Kind}, Read: state.Read{Outcome: state.Complete}, Objects: []state.Object{&state.Node{Meta: state.Meta{Name: "node-1"}}}},
		state.Answer{Need: state.Need{Verb: state.RunningPods, Name: "node-1"}, Read: state.Read{Outcome: state.Complete}},
	)
	all := func(state.Need) bool { return true }
	later := first.Fork(asked.Add(time.Minute), all).Fork(asked.Add(2*time.Minute), all)
	for started, wantKnown := range map[time.Duration]bool{-time.Minute: true, -time.Second: false, time.Minute: false} {
		pod := &state.Pod{Spec: state.PodSpec{NodeName: "node-1"}}
		status := fmt.Sprintf(`{"containerStatuses": [{"state": {"running": {"startedAt": %q}}}]}`, asked.Add(started))
		if err := json.Unmarshal([]byte(status), &pod.Status); err != nil {
			t.Fatal(err)
		}
		if runs, known := Runs(later.View(), pod); runs || known != wantKnown {
			t.Errorf("started at %s from the answer: runs %v, known %v", started, runs, known)
		}
	}
}
