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

func TestOnlyAPodThatHasEndedMayBeLeftInTheCache(t *testing.T) {
	pod := func(phase string) []*state.Pod {
		return []*state.Pod{{
			Meta:   state.Meta{Namespace: "default", Name: "web", UID: state.UIDOf("uid-1")},
			Spec:   state.PodSpec{NodeName: "node-1", Blueprint: &state.Blueprint{Containers: []state.Container{{Name: "app"}}}},
			Status: (&state.ReportedStatus{Phase: phase}).Pack(),
		}}
	}
	for name, c := range map[string]struct {
		inAPI, desired []*state.Pod
		want           bool
	}{
		"it runs":                        {inAPI: pod("Running"), desired: pod("Running")},
		"it has finished":                {inAPI: pod("Succeeded"), desired: pod("Succeeded"), want: true},
		"it is deleted":                  {want: true},
		"a stale kubelet still wants it": {desired: pod("Running")},
	} {
		complete := state.Read{Outcome: state.Complete}
		listed := []state.Object{&state.Pod{Meta: state.Meta{Namespace: "default", Name: "other"}}}
		var asked []state.Object
		for _, pod := range c.inAPI {
			listed, asked = append(listed, pod), append(asked, pod)
		}
		look := state.New(state.Time(0))
		look.Apply(
			state.Answer{Need: state.Need{Verb: state.List, Kind: state.Nodes.Kind}, Read: complete, Objects: []state.Object{&state.Node{Meta: state.Meta{Name: "node-1"}}}},
			state.Answer{Need: state.Need{Verb: state.List, Kind: state.Pods.Kind}, Read: complete, Objects: listed},
			state.Answer{Need: state.Need{Verb: state.Get, Kind: state.Pods.Kind, Scope: state.Scope{Namespace: "default"}, Name: "web"}, Read: complete, Objects: asked},
			state.Answer{Need: state.Need{Verb: state.RunningPods, Name: "node-1"}, Read: state.Read{Outcome: state.Complete, Pods: pod("")}},
			state.Answer{Need: state.Need{Verb: state.DesiredPods, Name: "node-1"}, Read: state.Read{Outcome: state.Complete, Pods: c.desired}},
		)
		if got := RunsEndedPod(look.View(), "node-1"); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
