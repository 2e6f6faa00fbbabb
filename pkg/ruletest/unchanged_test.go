package ruletest

import (
	"testing"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

func TestAWriteThroughACopyOfARecordIsNoticed(t *testing.T) {
	pod := state.PodNamed("shop", "web", state.UID{})
	served := servedRecords{}
	served.note([]state.Answer{{Objects: []state.Object{pod}}})

	careful := *pod
	careful.Spec.Unshare()
	careful.Spec.HostNetwork = true
	if err := served.checkUnchanged(); err != nil {
		t.Error(err)
	}
	careless := *pod
	careless.Spec.HostNetwork = true
	if served.checkUnchanged() == nil {
		t.Error("the change was not noticed")
	}
}
