package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	fx "github.com/kubectl-safety/kubectl-safety/pkg/testcluster/fixture"
)

type labelSet map[string]string

// has reports whether the set has all of these labels. An empty value asks that the label is absent.
func (l labelSet) has(want labelSet) bool {
	for name, value := range want {
		if l[name] != value {
			return false
		}
	}
	return true
}

// scrapeTarget is one page of metrics.
type scrapeTarget struct {
	// url is as in http://10.244.1.2:9090/metrics. A certificate is not verified, and no credential is sent.
	url string
	// labels are those that service discovery would add. The job is "kubectl-safety" unless they name another.
	labels      labelSet
	honorLabels bool
}

// prometheusSetup says what a Prometheus scrapes and evaluates.
type prometheusSetup struct {
	// rules holds the text of each rule file.
	rules          []string
	targets        []scrapeTarget
	externalLabels labelSet
	// interval is that of scrapes, and of rule groups that set none. The default is a second.
	interval time.Duration
}

// prometheus is a real one, which runs until the test ends.
type prometheus struct {
	w   *world
	url string
}

// chartFile returns the text of a file that the chart ships, such as alerts.yaml.
func (u user) chartFile(name string) string {
	return read(u.t, inRepository(u.t, "cmd/kubectl-safety/chart/files/"+name))
}

var (
	groupInterval = regexp.MustCompile(`(?m)^( +interval:) \w+$`)
	pendingTime   = regexp.MustCompile(`(?m)^( +for:) \w+$`)
)

// hurried rewrites a rule file, so that it is evaluated every second and each `for` is this long.
func hurried(rules string, pending time.Duration) string {
	rules = groupInterval.ReplaceAllString(rules, "$1 1s")
	return pendingTime.ReplaceAllString(rules, fmt.Sprintf("$1 %.0fs", pending.Seconds()))
}

var listeningOn = regexp.MustCompile(`msg="Listening on" address=(\S+)`)

// startPrometheus returns once every target has been scraped, or has failed to be.
func (w *world) startPrometheus(setup prometheusSetup) *prometheus {
	w.t.Helper()
	dir := w.t.TempDir()
	for i, rules := range setup.rules {
		must(w.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("rules-%d.yaml", i)), []byte(rules), 0o600))
	}
	must(w.t, os.WriteFile(filepath.Join(dir, "prometheus.yaml"), []byte(w.prometheusConfig(setup)), 0o600))
	log, err := os.Create(filepath.Join(dir, "log"))
	must(w.t, err)

	cmd := w.program("prometheus", "--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	cmd.Dir, cmd.Stderr = dir, log
	must(w.t, cmd.Start())
	w.t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test's context has killed it.
		_ = log.Close()
		if w.t.Failed() {
			w.t.Logf("the log of Prometheus:\n%s", read(w.t, log.Name()))
		}
	})

	p := &prometheus{w: w}
	w.Await("Prometheus to be ready", func() bool {
		logged := read(w.t, log.Name())
		return strings.Contains(logged, "Server is ready") && listeningOn.MatchString(logged)
	})
	p.url = "http://" + listeningOn.FindStringSubmatch(read(w.t, log.Name()))[1]
	w.Await("the first scrapes", func() bool { return len(p.query("up")) == len(setup.targets) })
	return p
}

func (w *world) prometheusConfig(setup prometheusSetup) string {
	var jobs []fx.Object
	for i, target := range setup.targets {
		page, err := url.Parse(target.url)
		must(w.t, err)
		job := cmp.Or(target.labels["job"], "kubectl-safety")
		jobs = append(jobs, fx.Object{
			"job_name": fmt.Sprint("target-", i), "honor_labels": target.honorLabels,
			"scheme": page.Scheme, "metrics_path": page.Path, "tls_config": fx.Object{"insecure_skip_verify": true},
			"static_configs":  []fx.Object{{"targets": []string{page.Host}, "labels": target.labels}},
			"relabel_configs": []fx.Object{{"target_label": "job", "replacement": job}},
		})
	}
	interval := fmt.Sprintf("%.0fs", cmp.Or(setup.interval, time.Second).Seconds())
	return fx.JSON(fx.Object{
		"global":     fx.Object{"scrape_interval": interval, "evaluation_interval": interval, "external_labels": setup.externalLabels},
		"rule_files": []string{"rules-*.yaml"}, "scrape_configs": jobs,
	})
}

// get fails the test if Prometheus reports an error, as it does for a query that is not valid.
func (p *prometheus) get(path string, data any) {
	p.w.t.Helper()
	response, err := http.Get(p.url + "/api/v1/" + path)
	must(p.w.t, err)
	defer response.Body.Close()
	answer := struct {
		Error string
		Data  any
	}{Data: data}
	must(p.w.t, json.NewDecoder(response.Body).Decode(&answer))
	if answer.Error != "" {
		p.w.t.Fatalf("%s: %s", path, answer.Error)
	}
}

// query returns the labels of each series that an expression gives now.
func (p *prometheus) query(expression string) []labelSet {
	p.w.t.Helper()
	var data struct{ Result []struct{ Metric labelSet } }
	p.get("query?query="+url.QueryEscape(expression), &data)
	var series []labelSet
	for _, result := range data.Result {
		series = append(series, result.Metric)
	}
	return series
}

// awaitSeries waits until an expression gives something.
func (p *prometheus) awaitSeries(expression string) (series []labelSet) {
	p.w.t.Helper()
	p.w.Await("an answer to "+expression, func() bool {
		series = p.query(expression)
		return len(series) > 0
	})
	return series
}

type alert struct {
	Labels, Annotations labelSet
	State               string
	// ActiveAt is when its expression first held.
	ActiveAt time.Time
}

// firing returns the alerts of one name that fire now. It fails the test if any rule could not be evaluated.
func (p *prometheus) firing(name string) []alert {
	p.w.t.Helper()
	var data struct {
		Groups []struct {
			Rules []struct {
				Name, LastError string
				Alerts          []alert
			}
		}
	}
	p.get("rules", &data)
	var alerts []alert
	for _, group := range data.Groups {
		for _, rule := range group.Rules {
			if rule.LastError != "" {
				p.w.t.Fatalf("%s: %s", rule.Name, rule.LastError)
			}
			if rule.Name == name {
				alerts = append(alerts, rule.Alerts...)
			}
		}
	}
	return slices.DeleteFunc(alerts, func(a alert) bool { return a.State != "firing" })
}

// awaitAlert waits until an alert fires that has at least these labels.
func (p *prometheus) awaitAlert(name string, want labelSet) (found alert) {
	p.w.t.Helper()
	var last []alert
	defer func() {
		if found.State == "" {
			p.w.t.Logf("these fire: %+v", last)
		}
	}()
	p.w.Await(fmt.Sprint(name, " to fire with ", want), func() bool {
		last = p.firing(name)
		i := slices.IndexFunc(last, func(a alert) bool { return a.Labels.has(want) })
		if i >= 0 {
			found = last[i]
		}
		return i >= 0
	})
	return found
}

// awaitSilence waits until no alert of a name fires.
func (p *prometheus) awaitSilence(name string) {
	p.w.t.Helper()
	p.w.Await(name+" to resolve", func() bool { return len(p.firing(name)) == 0 })
}
