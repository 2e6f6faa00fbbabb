package metrics

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

type series struct {
	labels map[string]string
	value  float64
}

// gather returns the series by the name of their metric, without the prefix.
func gather(t *testing.T, findings []check.Finding) map[string][]series {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector(func() []Cluster { return []Cluster{{Label: "prod", Report: &api.Report{Findings: findings}}} }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][]series{}
	for _, family := range families {
		name := strings.TrimPrefix(family.GetName(), Prefix)
		for _, metric := range family.GetMetric() {
			one := series{labels: map[string]string{}, value: metric.GetGauge().GetValue()}
			for _, label := range metric.GetLabel() {
				one.labels[label.GetName()] = label.GetValue()
			}
			all[name] = append(all[name], one)
		}
	}
	return all
}

func sumBy(label string, all []series) map[string]int {
	sums := map[string]int{}
	for _, one := range all {
		sums[one.labels[label]] += int(one.value)
	}
	return sums
}

func many(count int, rule string, severity check.Severity, harm check.Harm) []check.Finding {
	var findings []check.Finding
	for i := range count {
		pod := state.Pods.Named("shop", fmt.Sprint("pod-", i))
		findings = append(findings, check.Finding{
			ID: check.FindingID(rule, pod.Key()), Rule: rule, Subject: pod.Key(), Severity: severity, Harm: harm,
			Objects: []state.Ref{pod}, Nodes: []string{fmt.Sprint("node-", i)},
		})
	}
	return findings
}

func tenThousand() []check.Finding {
	return slices.Concat(
		many(2, "a.note", check.Info, ""),
		many(4000, "a.leak", check.Warning, ""),
		many(5000, "a.flood", check.Critical, ""),
		many(898, "b.flood", check.Critical, ""),
		many(100, "z.stranded", check.Warning, check.DeadNode),
	)
}

func TestTenThousandFindingsGiveABoundedNumberOfSeries(t *testing.T) {
	all, count := gather(t, tenThousand()), 0
	for _, family := range all {
		count += len(family)
	}
	if count > 2*maxListed+20 {
		t.Errorf("there are %d series", count)
	}
	listed, omitted := sumBy("rule", all["finding_info"]), sumBy("rule", all["findings_omitted"])
	if listed["z.stranded"] != 100 || listed["a.leak"] != fairShare || listed["a.note"] != 2 {
		t.Errorf("want all that have a harm, and a share for each mild rule: %v", listed)
	}
	if difference := listed["a.flood"] - listed["b.flood"]; difference < -1 || difference > 1 {
		t.Errorf("equal rules must take turns: %v", listed)
	}
	for rule, open := range sumBy("rule", all["findings"]) {
		if listed[rule]+omitted[rule] != open {
			t.Errorf("%s has %d findings, of which %d are listed and %d omitted", rule, open, listed[rule], omitted[rule])
		}
	}
	if harms := sumBy("harm", all["finding_harm"]); !maps.Equal(harms, map[string]int{"dead-node": 100, "other": maxListed - 100}) {
		t.Errorf("harms: %v", harms)
	}
}

func TestTheListedFindingsAreStable(t *testing.T) {
	findings := tenThousand()
	before := sumBy("id", gather(t, findings)["finding_info"])
	rand.Shuffle(len(findings), func(i, j int) { findings[i], findings[j] = findings[j], findings[i] })
	if shuffled := sumBy("id", gather(t, findings)["finding_info"]); !maps.Equal(before, shuffled) {
		t.Error("the choice depends on the order of the findings")
	}
	after := sumBy("id", gather(t, append(findings, many(1, "c.new", check.Critical, "")...))["finding_info"])
	maps.DeleteFunc(before, func(id string, _ int) bool { return after[id] == 1 })
	if len(before) != 1 {
		t.Errorf("one more finding displaced %d", len(before))
	}
}

func TestTheLabelsOfAFinding(t *testing.T) {
	pod, claim := state.Pods.Named("shop", "db-0"), state.Claims.Named("shop", "data")
	pv, node := state.Volumes.Named("", "pv-1"), state.Nodes.Named("", "node-1")
	for name, c := range map[string]struct {
		finding                 check.Finding
		namespace, object, node string
	}{
		"a pod":            {check.Finding{Subject: "shop/db-0", Objects: []state.Ref{node, pod}, Nodes: []string{"a", "b"}}, "shop", "pod/shop/db-0", "a,b"},
		"a disk":           {check.Finding{Subject: "csi:vol-1", Objects: []state.Ref{pv, pod, claim}}, "shop", "pvc/shop/data", ""},
		"an unclaimed PV":  {check.Finding{Subject: "pv-1", Objects: []state.Ref{pv}}, "", "pv/pv-1", ""},
		"a node with pods": {check.Finding{Subject: "node-1", Objects: []state.Ref{node, pod}, Nodes: []string{"node-1"}}, "", "node/node-1", "node-1"},
		"many nodes":       {check.Finding{Nodes: []string{"a", "b", "c", "d"}}, "", "", "a,b,c,..."},
		"hostile text": {
			check.Finding{Objects: []state.Ref{state.Pods.Named("a\n\xff", "\x1b[2J")}, Nodes: []string{strings.Repeat("n", 1000)}},
			`a\n?`, `pod/a\n?/\x1b[2J`, strings.Repeat("n", longestName),
		},
	} {
		c.finding.ID, c.finding.Rule, c.finding.Severity = "1", "a.b", check.Warning
		want := map[string]string{"cluster": "prod", "id": "1", "rule": "a.b", "severity": "warning", "namespace": c.namespace, "object": c.object, "node": c.node}
		if got := gather(t, []check.Finding{c.finding})["finding_info"][0].labels; !maps.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", name, got, want)
		}
	}
}
