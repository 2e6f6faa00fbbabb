package redact

import (
	"reflect"
	"strings"
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// A field whose name is replaced is lost on replay.
func TestEveryFieldOfARecordKeepsItsName(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(reflect.Type)
	visit = func(record reflect.Type) {
		switch {
		case seen[record]:
		case record.Kind() == reflect.Pointer, record.Kind() == reflect.Slice:
			visit(record.Elem())
		case record.Kind() == reflect.Struct:
			seen[record] = true
			for field := range record.Fields() {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if name != "-" && (position{isKey: true}).classify(name) != harmless {
					t.Errorf("%s of %s is taken for a name", name, record)
				}
				visit(field.Type)
			}
		}
	}
	for _, kind := range append(state.NewSchema().Kinds, state.Pods.Kind, state.StatefulSets.Kind, state.Budgets.Kind, state.Autoscalers.Kind) {
		visit(reflect.TypeOf(kind.New()))
	}
	if !seen[reflect.TypeFor[state.AntiAffinity]()] || !seen[reflect.TypeFor[state.Termination]()] {
		t.Error("the walk stops short")
	}
}
