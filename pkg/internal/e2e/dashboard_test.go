package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

type dashboard struct {
	Panels []struct {
		Title      string
		Datasource struct{ UID string }
		Targets    []struct{ Expr string }
	}
	Templating struct {
		List []struct{ Name, Query, AllValue string }
	}
}

var labelValues = regexp.MustCompile(`^label_values\((\w+), cluster\)$`)

func TestARealPrometheusAnswersEveryQueryOfTheDashboard(t *testing.T) {
	w := watched(t)
	var d dashboard
	must(t, json.Unmarshal([]byte(w.chartFile("dashboard.json")), &d))
	w.plantLeak()
	w.plantDoubleMount()
	w.Patch(w.kubelets[0].Node, "spec: {podCIDR: 10.244.1.0/24}")
	for i := 2; i <= 4; i++ {
		w.Create(fx.Pod(fmt.Sprint("web-", i), "node-1").IP(fmt.Sprint("10.244.1.", i)))
	}
	prod, lost := w.watch("--cluster-label=prod"), w.watch("--cluster-label=lost")
	p := w.startPrometheus(prometheusSetup{targets: []scrapeTarget{prod.target(nil, true), lost.target(nil, true)}})
	p.awaitSeries(`kubectl_safety_finding_info{cluster="prod", rule="volume.double-mount"}`)

	variable := d.Templating.List[1]
	if source := labelValues.FindStringSubmatch(variable.Query); variable.Name != "cluster" || source == nil || len(p.query(source[1])) != 2 {
		t.Fatalf("the variable does not offer both clusters: %+v", variable)
	}
	for _, panel := range d.Panels {
		if panel.Datasource.UID != "${datasource}" || len(panel.Targets) == 0 {
			t.Errorf("%s does not query the chosen data source", panel.Title)
		}
		for _, target := range panel.Targets {
			for choice, hasData := range map[string]bool{variable.AllValue: true, "prod": true, "unknown": false} {
				if series := p.query(strings.ReplaceAll(target.Expr, "$cluster", choice)); len(series) > 0 != hasData {
					t.Errorf("%s gives %v for the cluster %s", panel.Title, series, choice)
				}
			}
		}
	}

	// The first panel shows -1 as BLIND, and 1 as COMPLETE.
	sight := "(" + strings.ReplaceAll(d.Panels[0].Targets[0].Expr, "$cluster", variable.AllValue) + ")"
	lost.stop()
	if blind, complete := p.awaitSeries(sight+" == -1"), p.query(sight+" == 1"); blind[0]["cluster"] != "lost" || len(complete) != 1 {
		t.Errorf("blind: %v, complete: %v", blind, complete)
	}
}
