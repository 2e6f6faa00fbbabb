package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/cli"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
	"github.com/kubectl-safety/kubectl-safety/plugins/all"
)

const (
	criticalAlert = "KubectlSafetyCritical"
	publishedAt   = "https://github.com/kubectl-safety/kubectl-safety/blob/main/"
)

// expand renders an annotation as Prometheus does. Real ones do that for a few rules, and this lets a test try all.
func expand(t *testing.T, annotation string, labels labelSet) string {
	t.Helper()
	functions := template.FuncMap{"reReplaceAll": func(pattern, replacement, text string) string {
		return regexp.MustCompile(pattern).ReplaceAllString(text, replacement)
	}}
	parsed, err := template.New("").Funcs(functions).Parse("{{ $labels := . }}" + annotation)
	must(t, err)
	var out strings.Builder
	must(t, parsed.Execute(&out, labels))
	return out.String()
}

func leadsToAHeading(t *testing.T, link string) bool {
	page, anchor, _ := strings.Cut(strings.TrimPrefix(link, publishedAt), "#")
	return hasAnchor(read(t, inRepository(t, page)), anchor)
}

func TestTheCommandsAndLinksOfAlertsSuitEveryRule(t *testing.T) {
	t.Parallel()
	program, links := cli.Program{Catalog: all.Plugins()}, map[string]bool{}
	const hostile = "$(reboot)"
	for _, shipped := range shippedAlerts(t) {
		for _, rule := range all.Plugins().Rules() {
			labels := labelSet{"rule": rule.ID, "cluster": hostile, "namespace": hostile, "object": hostile, "node": hostile, "pod": hostile}
			links[expand(t, shipped.Annotations["runbook_url"], labels)] = true
			command := expand(t, shipped.Annotations["command"], labels)
			if !strings.HasPrefix(command, "kubectl ") || strings.Contains(command, hostile) {
				t.Fatalf("%s suggests %q", shipped.Alert, command)
			}
			args, ours := strings.CutPrefix(command, "kubectl safety ")
			if !ours {
				continue
			}
			must(t, program.Parse(strings.Fields(args)))
			if slices.Contains(rule.Inputs.Verbs, state.ForceDeletes) && strings.Contains(args, rule.ID) {
				t.Errorf("only `watch` sees %s, and %s suggests a scan", rule.ID, shipped.Alert)
			}
		}
	}
	for link := range links {
		if !leadsToAHeading(t, link) {
			t.Errorf("%s leads nowhere", link)
		}
	}
}

// A suggested scan names one rule. Exit 2 would mean that the rule cannot be named.
func TestAScanCanNameEveryRuleThatAlerts(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var ids []string
	for _, rule := range all.Plugins().Rules() {
		if rule.Judges(check.FromCluster) {
			ids = append(ids, rule.ID)
		}
	}
	u.run(1, "scan", "--rules", strings.Join(ids, ","), "-o", "wide", "--from", u.write("dump.json", deadNodeDump())).says("identity.stranded")
}

// target is the page of a watch.
func (v *watcher) target(labels labelSet, honorLabels bool) scrapeTarget {
	return scrapeTarget{url: v.url + "/metrics", labels: labels, honorLabels: honorLabels}
}

// follow does what the person who is paged does. The command must show the finding, which the link explains.
func (w *world) follow(a alert, shown string) {
	w.t.Helper()
	w.shell(1, a.Annotations["command"]+" --settle=300ms").says(a.Labels["rule"], shown)
	if link := a.Annotations["runbook_url"]; link != publishedAt+"docs/rules.md#"+strings.ReplaceAll(a.Labels["rule"], ".", "") {
		w.t.Errorf("the link is %s", link)
	}
}

// One replica is scraped with honor_labels and one without, so an alert that differs between the two would fire twice.
func TestARealPrometheusPagesOnceForEachFinding(t *testing.T) {
	w := watched(t)
	w.plantDoubleMount()
	w.kubelets[1].Haunt(fx.Pod("db", "node-2").Reborn("01d00000-0000-4000-8000-000000000001"))
	w.Patch(w.kubelets[0].Node, "spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoSchedule}]}")
	one, two := w.watch("--kubelet-interval=1s"), w.watch("--kubelet-interval=1s")
	own := labelSet{"namespace": "monitoring", "node": "node-9"}
	p := w.startPrometheus(prometheusSetup{
		rules: []string{hurried(w.chartFile("alerts.yaml"), 0)}, externalLabels: labelSet{"cluster": "prod"},
		targets: []scrapeTarget{one.target(own, true), two.target(own, false)},
	})
	p.awaitSeries(`count(kubectl_safety_finding_info{severity="critical"}) == 6`)
	// An evaluation has seen both replicas once its result is newer than their first series.
	p.awaitSeries(`timestamp(kubectl_safety:open_finding) > on () group_left () max(min_over_time(timestamp(kubectl_safety_finding_info)[1m:1s])) + 1`)

	for _, want := range []struct {
		labels         labelSet
		summary, shown string
	}{
		{labelSet{"harm": "runs-twice", "namespace": "default", "node": "node-1,node-2"}, "Cluster prod: pod/default/db may be running twice.", "default/db"},
		{labelSet{"harm": "two-writers", "namespace": "default", "node": "node-1,node-2"}, "Cluster prod: pvc/default/data has more than one writer.", "default/restore"},
		{labelSet{"harm": "other", "namespace": "", "node": ""}, "Cluster prod: node/node-1 has a critical finding of volume.out-of-service-live.", "node-1"},
	} {
		page := p.awaitAlert(criticalAlert, want.labels)
		if page.Annotations["summary"] != want.summary {
			t.Errorf("got %q, want %q", page.Annotations["summary"], want.summary)
		}
		w.follow(page, want.shown)
	}
	if pages := p.firing(criticalAlert); len(pages) != 3 {
		t.Errorf("want three pages: %+v", pages)
	}

	p.awaitSilence("KubectlSafetyBlind")
	one.stop()
	two.stop()
	if blind := p.awaitAlert("KubectlSafetyBlind", nil); !strings.HasPrefix(blind.Annotations["summary"], "Cluster prod: kubectl safety watch") {
		t.Errorf("%+v", blind)
	}
	if pages := p.firing(criticalAlert); len(pages) != 3 {
		t.Errorf("the end of the monitor has resolved pages: %+v", pages)
	}
}
