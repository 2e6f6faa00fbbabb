package cni

import (
	"errors"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAReplacementInACrashLoopHasItsAddress(t *testing.T) {
	for name, test := range map[string]struct {
		pod  fx.Object
		want error
	}{
		"running":      {fx.Pod("web", "node-1"), nil},
		"crash loop":   {fx.Pod("web", "node-1").CrashLooping(), nil},
		"yet to start": {fx.PendingPod("web", "node-1"), ErrNotStarted},
	} {
		var pod state.Pod
		if err := json.Unmarshal([]byte(fx.JSON(test.pod)), &pod); err != nil {
			t.Fatal(err)
		}
		if got := hasStarted(nil, &pod); !errors.Is(got, test.want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}
