package state

import (
	"fmt"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
)

func TestAKeptAnswerIsAsOldAsWhenItWasGiven(t *testing.T) {
	asked := Time(0).Add(time.Hour)
	first := New(asked)
	first.Apply(
		Answer{Need: Need{Verb: List, Kind: Nodes.Kind}, Read: Read{Outcome: Complete}, Objects: []Object{&Node{Meta: Meta{Name: "node-1"}}}},
		Answer{Need: Need{Verb: RunningPods, Name: "node-1"}, Read: Read{Outcome: Complete}},
	)
	all := func(Need) bool { return true }
	later := first.Fork(asked.Add(time.Minute), all).Fork(asked.Add(2*time.Minute), all)
	for started, wantKnown := range map[time.Duration]bool{-time.Minute: true, -time.Second: false, time.Minute: false} {
		pod := podOn("default", "db", "node-1", "1")
		status := fmt.Sprintf(`{"containerStatuses": [{"state": {"running": {"startedAt": %q}}}]}`, asked.Add(started))
		if err := json.Unmarshal([]byte(status), &pod.Status); err != nil {
			t.Fatal(err)
		}
		if runs, known := later.View().Kubelets().Runs(pod); runs || known != wantKnown {
			t.Errorf("started at %s from the answer: runs %v, known %v", started, runs, known)
		}
	}
}
