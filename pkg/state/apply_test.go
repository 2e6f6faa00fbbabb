package state

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func podOn(namespace, name, node, version string) *Pod {
	return &Pod{Meta: Meta{Namespace: namespace, Name: name, UID: UIDOf("u"), ResourceVersion: VersionOf(version)}, Spec: PodSpec{NodeName: node}}
}

func listOf(scope Scope, pods ...Object) Answer {
	return Answer{Need: Need{Verb: List, Kind: Pods.Kind, Scope: scope}, Read: Read{Outcome: Complete}, Objects: pods}
}

func TestSelectFindsWhatItsScopeContains(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var pods []Object
	for i := range 300 {
		pods = append(pods, podOn(fmt.Sprint("ns", random.IntN(12)), fmt.Sprint("p", i), fmt.Sprint("n", random.IntN(12)), "1"))
	}
	s := New(0)
	s.Apply(listOf(Scope{}, pods...))
	for i := range 13 {
		namespace, node := fmt.Sprint("ns", i), fmt.Sprint("n", i)
		for _, scope := range []Scope{{Namespace: namespace}, OnNode(node), {Namespace: namespace, Field: "spec.nodeName", Value: node}} {
			want := slices.DeleteFunc(slices.Clone(s.Objects(Pods.Kind)), func(pod Object) bool { return !scope.Contains(pod) })
			s.Apply(listOf(scope, want...))
			if got, _ := Pods.Select(s.View(), scope); !slices.Equal(got, typed[*Pod](want)) {
				t.Errorf("%+v: %d pods, want %d", scope, len(got), len(want))
			}
		}
	}
}

func TestNarrowListsUpdateOnlyTheirScope(t *testing.T) {
	s := New(0)
	s.Apply(listOf(Scope{}, podOn("a", "gone", "n1", "1"), podOn("a", "moved", "n1", "1"), podOn("a", "other", "n3", "1")))
	seen := s.View()
	Pods.All(seen)

	s.Apply(listOf(OnNode("n3"), podOn("a", "other", "n3", "1")))
	if seen.Outdated() {
		t.Error("a list that changes nothing has outdated a view")
	}

	s.Apply(listOf(OnNode("n2"), podOn("a", "moved", "n2", "2")), listOf(OnNode("n1")))
	var got []string
	for _, pod := range Pods.All(s.View()) {
		got = append(got, pod.Name+" "+pod.Spec.NodeName)
	}
	if want := []string{"moved n2", "other n3"}; !slices.Equal(got, want) || !seen.Outdated() {
		t.Errorf("got %v, want %v; outdated: %t", got, want, seen.Outdated())
	}
}

func TestOnlyAnAdvisoryLookTakesANamespaceFromTheWholeList(t *testing.T) {
	shop := Scope{Namespace: "shop"}
	for name, c := range map[string]struct {
		advisory  bool
		whole     Outcome
		scope     Scope
		wantFresh bool
	}{
		"advisory":           {advisory: true, whole: Complete, scope: shop},
		"before a write":     {whole: Complete, scope: shop, wantFresh: true},
		"a partial list":     {advisory: true, whole: Partial, scope: shop, wantFresh: true},
		"the pods of a node": {advisory: true, whole: Complete, scope: OnNode("n"), wantFresh: true},
	} {
		s, list := New(0), listOf(Scope{}, podOn("shop", "a", "n", "1"), podOn("bank", "b", "n", "1"))
		s.Advisory, list.Outcome = c.advisory, c.whole
		s.Apply(list)
		v := s.View()
		pods, whole := Pods.Select(v, c.scope)
		if v.Waiting() != c.wantFresh || !c.wantFresh && (!whole || len(pods) != 1) {
			t.Errorf("%s: %d pods, whole %t, waiting %t", name, len(pods), whole, v.Waiting())
		}
	}
}
