package istio

import (
	"slices"
	"testing"

	rt "github.com/kubectl-safety/kubectl-safety/pkg/ruletest"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

func TestAnEvictionNeedsTheIstiodThatWouldInjectThePod(t *testing.T) {
	istiod := func(key, revision string) fx.Object {
		return fx.Pod(key, "node-2").Label("app", "istiod").Label(revisionLabel, revision)
	}
	injectedBy := func(revision string) fx.Object {
		return fx.PendingPod("web", "node-1").Meshed("istio-proxy", "istio-validation").OwnedBy(owner).
			Annotate(sidecarKey, `{"revision":"`+revision+`"}`).FailingInit("istio-validation", 126)
	}
	namespace := fx.New("v1", "Namespace", "default")
	up, down := istiod("mesh-b/istiod", "up"), istiod("mesh-a/istiod", "down").Readiness("False", 0)
	ended := down.With("status: {phase: Failed}")
	want := []string{"warning istio.validation-failed default/web"}
	evicts := func(objects ...fx.Object) rt.Case {
		return rt.Case{Objects: with("", objects...), Want: want, Steps: recreated, Writes: "GraceSeconds"}
	}
	refuses := func(objects ...fx.Object) rt.Case {
		return rt.Case{Objects: with("", slices.Concat(objects, rt.Objects{up, down})...), Want: want, Steps: recreated, Refused: "no istiod of revision down is Ready"}
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its own label asks for it":      refuses(injectedBy("up").Label(revisionLabel, "down")),
		"its namespace has moved":        refuses(injectedBy("up").Label(revisionLabel, "up"), namespace.Label(revisionLabel, "down")),
		"a tag may have moved":           refuses(injectedBy("up"), namespace.Label(revisionLabel, "stable")),
		"the default may have moved":     refuses(injectedBy("up")),
		"istio-injection outranks a rev": refuses(injectedBy("up"), namespace.Label(revisionLabel, "up").Label("istio-injection", "enabled")),
		"one of two installs is down":    refuses(injectedBy("down"), namespace.Label(revisionLabel, "down"), istiod("mesh-0/istiod", "down")),
		"its revision has no pods": {
			Objects: with("", injectedBy("gone"), namespace.Label(revisionLabel, "gone"), up), Want: want, Refused: "no istiod of revision gone is Ready", Steps: recreated,
		},
		"only an ended istiod": {Objects: with("", injectedBy("down"), ended), Want: want, Refused: "no istiod is Ready", Steps: recreated},

		"it asks for a Ready one":      evicts(injectedBy("down"), namespace.Label(revisionLabel, "up"), up, down),
		"its revision was uninstalled": evicts(injectedBy("down"), namespace.Label(revisionLabel, "stable"), up, ended),
		"istiod is outside":            evicts(injectedBy("default")),
	})
}
