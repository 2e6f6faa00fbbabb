package e2e

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

// alertCase is a history of metrics, with a sample each minute.
type alertCase struct {
	series []inputSeries
	// firing has all the alerts that fire at a minute, each with all of its labels.
	firing map[int][]labelSet
}

type inputSeries struct {
	Series string `json:"series"`
	Values string `json:"values"`
}

// lastMinute is when every history ends.
const lastMinute = 90

// span is the minutes in which a series exists. After them it is marked as stale, as Prometheus does when it scrapes.
type span struct{ from, until int }

var throughout = span{0, lastMinute}

func (s span) values(value func(minute int) int) string {
	values := slices.Repeat([]string{"_"}, s.from)
	for minute := s.from; minute <= s.until; minute++ {
		values = append(values, fmt.Sprint(value(minute)))
	}
	return strings.Join(append(values, "stale"), " ")
}

func (s span) series(name string, labels labelSet, value int) inputSeries {
	return inputSeries{Series: name + labels.String(), Values: s.values(func(int) int { return value })}
}

// unmarked is a series that ends without a stale marker, as it does behind remote write.
func unmarked(series ...inputSeries) []inputSeries {
	for i := range series {
		series[i].Values = strings.TrimSuffix(series[i].Values, " stale")
	}
	return series
}

func (l labelSet) String() string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if l[name] != "" {
			pairs = append(pairs, fmt.Sprintf("%s=%q", name, l[name]))
		}
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

func (l labelSet) with(more labelSet) labelSet {
	joined := labelSet{}
	maps.Copy(joined, l)
	maps.Copy(joined, more)
	return joined
}

// alertRule is one of a rule file. Alert is empty for a recording rule.
type alertRule struct {
	Alert               string
	Labels, Annotations labelSet
}

func alertFiles(t *testing.T) []string {
	paths, err := filepath.Glob(inRepository(t, "cmd/kubectl-safety/chart/files/*alerts.yaml"))
	must(t, err)
	return paths
}

func shippedAlerts(t *testing.T) []alertRule {
	var rules []alertRule
	for _, path := range alertFiles(t) {
		var file struct{ Groups []struct{ Rules []alertRule } }
		must(t, yaml.Unmarshal([]byte(read(t, path)), &file))
		for _, group := range file.Groups {
			rules = append(rules, group.Rules...)
		}
	}
	if len(rules) == 0 {
		t.Fatal("no rules were found")
	}
	return slices.DeleteFunc(rules, func(rule alertRule) bool { return rule.Alert == "" })
}

func TestAlertsFireAndStaySilent(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.shell(0, "promtool check rules --lint-fatal "+strings.Join(alertFiles(t), " "))
	for name, c := range alertCases() {
		var checks []fx.Object
		for minute, alerts := range c.firing {
			var samples []fx.Object
			for _, labels := range alerts {
				samples = append(samples, fx.Object{"labels": labels.String(), "value": 1})
			}
			checks = append(checks, fx.Object{
				"expr": `count without (alertstate) (ALERTS{alertstate="firing"})`, "eval_time": fmt.Sprint(minute, "m"), "exp_samples": samples,
			})
		}
		u.write("tests/"+name+".yaml", fx.JSON(fx.Object{
			"rule_files": alertFiles(t), "evaluation_interval": "1m",
			"tests": []fx.Object{{"interval": "1m", "input_series": c.series, "promql_expr_test": checks}},
		}))
	}
	u.shell(0, "promtool test rules tests/*")
}

func TestEveryAlertHasACaseInWhichItFiresAndIsSilent(t *testing.T) {
	for _, rule := range shippedAlerts(t) {
		isOfRule := func(labels labelSet) bool { return labels["alertname"] == rule.Alert && labels.has(rule.Labels) }
		tested := false
		for _, c := range alertCases() {
			fires := map[bool]bool{}
			for _, alerts := range c.firing {
				fires[slices.ContainsFunc(alerts, isOfRule)] = true
			}
			tested = tested || fires[true] && fires[false]
		}
		if !tested {
			t.Errorf("%s%s needs a case in alertCases", rule.Alert, rule.Labels)
		}
	}
}
