package istio

import (
	"slices"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	rt "github.com/kubectl-safety/kubectl-safety/plugins/internal/ruletest"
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
	want := []string{"warning istio.validation-failed default/web"}
	evicts := func(objects ...fx.Object) rt.Case {
		return rt.Case{Objects: with("", objects...), Want: want, Writes: "GraceSeconds"}
	}
	refuses := func(objects ...fx.Object) rt.Case {
		return rt.Case{Objects: with("", slices.Concat(objects, rt.Objects{up, down})...), Want: want, Refused: "no istiod of revision down is Ready"}
	}
	rt.Run(t, Plugin(), map[string]rt.Case{
		"its revision is down":           refuses(injectedBy("down")),
		"its own label moves it":         refuses(injectedBy("up").Label(revisionLabel, "down")),
		"its namespace has moved":        refuses(injectedBy("up").Label(revisionLabel, "up"), namespace.Label(revisionLabel, "down")),
		"a tag names the revision":       refuses(injectedBy("down"), namespace.Label(revisionLabel, "stable")),
		"istio-injection outranks a rev": refuses(injectedBy("down"), namespace.Label(revisionLabel, "up").Label("istio-injection", "enabled")),
		"the only istiod is down":        {Objects: with("", injectedBy("gone"), down), Want: want, Refused: "no istiod is Ready"},

		"another revision is down":     evicts(injectedBy("up"), up, down),
		"it moves to a Ready one":      evicts(injectedBy("down"), namespace.Label(revisionLabel, "up"), up, down),
		"its revision was uninstalled": evicts(injectedBy("gone"), up, down),
		"istiod is outside":            evicts(injectedBy("default")),
	})
}
