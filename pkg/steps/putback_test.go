package steps_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kubectl-safety/kubectl-safety/pkg/internal/dump"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/scan"
	"github.com/kubectl-safety/kubectl-safety/pkg/internal/source"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/steps"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAPodThatWasThereBeforeIsNotTakenForTheReplacement(t *testing.T) {
	set := fx.Workload("ReplicaSet", "web-abc", 2, fx.Pod("web", "")).Label(steps.HashLabel, "abc")
	old := fx.Pod("web-abc-old00", "node-1").Label(steps.DetachedLabel, fmt.Sprint("abc.", time.Now().Add(-time.Minute).Unix()))
	sameSecond := fx.Ago(time.Minute)
	member := func(name string) fx.Object {
		return fx.Pod(name, "node-1").OwnedBy(set).With("metadata: {creationTimestamp: %q}", sameSecond)
	}
	objects := fx.JSON([]fx.Object{set, old, member("web-abc-one00"), member("web-abc-two00")})
	schema := state.NewSchema()
	loaded, err := dump.Load(dump.Options{Paths: []string{"-"}, Stdin: strings.NewReader(objects), Schema: schema, AssumeComplete: true})
	if err != nil {
		t.Fatal(err)
	}

	for earlier, replacement := range map[string]string{"web-abc-one00": "web-abc-two00", "web-abc-two00": "web-abc-one00"} {
		var displaced []state.Ref
		look := (&scan.Runner{Source: loaded, Schema: schema}).NewState()
		_, err := source.Resolve(t.Context(), loaded, look, func(v *state.View) {
			detached, _ := state.Pods.Get(v, "default", old.Name())
			sibling, _ := state.Pods.Get(v, "default", earlier)
			if detached != nil && sibling != nil {
				planned := steps.EndDetachment(v, detached, []*state.Pod{sibling}).Steps
				if len(planned) > 0 {
					displaced = planned[len(planned)-1].Displaced()
				}
			}
		})
		if err != nil || len(displaced) != 1 || displaced[0].Name != replacement {
			t.Errorf("with %s there before, %v would go (error: %v), want %s", earlier, displaced, err, replacement)
		}
	}
}
