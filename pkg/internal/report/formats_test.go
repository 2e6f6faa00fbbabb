package report

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode"

	json "github.com/go-json-experiment/json/v1"
	junit "github.com/joshdk/go-junit"
	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	unsafely "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"sigs.k8s.io/yaml"

	"github.com/kubectl-safety/kubectl-safety/pkg/api"
	"github.com/kubectl-safety/kubectl-safety/pkg/check"
	"github.com/kubectl-safety/kubectl-safety/pkg/state"
	"github.com/kubectl-safety/kubectl-safety/pkg/text"
)

// nasty is markup, quotes and escapes for every format at once.
const nasty = "<script>alert(1)</script><img src=x> ]]> [a](https://x.test) www.x.test *b* `c` ``` | \"q\" 'r' \\ {0} &amp; \x1b[2J\x07\u009b\u202e\n# h\r\x00 end"

var catalog = check.Catalog{{Name: "p", Rules: []*check.Rule{
	{ID: "p.fires", Severity: check.Critical, Title: "T", Explanation: "E", Advice: "A"},
	{ID: "p.blind", Severity: check.Warning, Title: "T", Explanation: "E", Advice: "A"},
}}}

func finding(subject string) check.Finding {
	return check.Finding{
		ID: check.FindingID("p.fires", subject), Rule: "p.fires", Subject: subject, Severity: check.Critical, Confidence: check.Confirmed,
		Origin: check.FromManifest, Summary: subject, Evidence: []string{subject}, Advice: []check.Advice{check.Say(subject), check.Command("kubectl", "get", subject)},
		Objects:  []state.Ref{{Kind: "Pod", Name: subject}},
		Holders:  []check.Holder{{Pod: subject, Node: subject, State: "running"}, {Pod: "b", Node: "node-2", State: "ghost"}},
		Location: &state.Location{File: "deploy/my volumes.yaml", Line: 12},
	}
}

func reportOn(subject string) *api.Report {
	return &api.Report{
		APIVersion: api.Version, Kind: "Report", Cluster: state.Cluster{Context: subject}, Time: 1e15,
		Findings: []check.Finding{finding(subject)}, Resolved: []check.Finding{finding(subject)},
		Suppressed: []api.Suppressed{{Finding: finding(subject + "2"), Reason: subject}}, Pools: []check.Usage{{Pool: subject, Used: 3, Leaked: 1}},
		Coverage: []api.Coverage{{Rule: "p.fires", Status: check.Ran}, {Rule: "p.blind", Status: check.Incomplete, Reason: subject, Gaps: []string{subject}}},
	}
}

var clean = &api.Report{Complete: true, Time: 1e15, Coverage: []api.Coverage{{Rule: "p.fires", Status: check.Ran}}}

func render(t *testing.T, format string, r *api.Report) []byte {
	t.Helper()
	var out bytes.Buffer
	must(t, Write(&out, format, r, Options{Catalog: catalog, Version: "v1", FailOn: check.Warning, Command: "scan"}))
	return out.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestNoFormatLetsATerminalAct(t *testing.T) {
	for _, format := range Formats() {
		out := string(render(t, format, reportOn(nasty)))
		if i := strings.IndexFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }); i >= 0 {
			t.Errorf("%s has %q", format, out[i:min(len(out), i+20)])
		}
	}
}

func TestJSONAndYAMLKeepEveryCharacter(t *testing.T) {
	converted, err := yaml.YAMLToJSON(render(t, "yaml", reportOn(nasty)))
	must(t, err)
	for _, data := range [][]byte{render(t, "json", reportOn(nasty)), converted} {
		var r api.Report
		if must(t, json.Unmarshal(data, &r)); r.Findings[0].Subject != nasty {
			t.Errorf("got %q", r.Findings[0].Subject)
		}
	}
}

func TestSARIF(t *testing.T) {
	// The schema is that of the OASIS SARIF Technical Committee, as go-sarif carries it.
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile("testdata/sarif-schema-2.1.0.json")
	must(t, err)
	parse := func(r *api.Report) *sarif.Run {
		data := render(t, "sarif", r)
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		must(t, err)
		must(t, schema.Validate(document))
		log, err := sarif.FromBytes(data)
		must(t, err)
		return log.Runs[0]
	}
	if run := parse(clean); len(run.Results) != 0 || !*run.Invocations[0].ExecutionSuccessful || !bytes.Contains(render(t, "sarif", clean), []byte(`"results": []`)) {
		t.Errorf("%+v", run)
	}
	run := parse(reportOn(nasty))
	result, place := run.Results[0], run.Results[0].Locations[0].PhysicalLocation
	if *place.ArtifactLocation.URI != "deploy/my%20volumes.yaml" || *place.Region.StartLine != 12 || result.Level != "error" ||
		*run.Tool.Driver.Rules[result.RuleIndex].ID != "p.fires" || *run.Invocations[0].ExecutionSuccessful {
		t.Errorf("%s", render(t, "sarif", reportOn(nasty)))
	}
	notes := run.Invocations[0].ToolExecutionNotifications
	if last := notes[len(notes)-1]; len(run.Results) != 1 || last.Level != "note" || !strings.HasPrefix(*last.Message.Text, "Ignored: p.fires ") {
		t.Errorf("an ignored finding must be a notification, and no result: %s", render(t, "sarif", reportOn(nasty)))
	}
	if message := *result.Message.Text; !strings.Contains(message, `\[a\](`) || !strings.Contains(message, "{{0}}") {
		t.Errorf("a link or a placeholder is live: %s", message)
	}
}

func TestJUnit(t *testing.T) {
	parse := func(r *api.Report) junit.Suite {
		suites, err := junit.Ingest(render(t, "junit", r))
		must(t, err)
		return suites[0]
	}
	if totals := parse(clean).Totals; totals.Tests != 1 || totals.Passed != 1 {
		t.Errorf("%+v", totals)
	}
	suite := parse(reportOn(nasty))
	if totals := suite.Totals; totals.Tests != 3 || totals.Failed != 1 || totals.Error != 1 || totals.Skipped != 1 || suite.Tests[0].Name != text.Safe(nasty) {
		t.Errorf("%+v", suite)
	}
}

func TestPrometheus(t *testing.T) {
	samples := func(r *api.Report) (all []string) {
		parser := expfmt.NewTextParser(model.LegacyValidation)
		families, err := parser.TextToMetricFamilies(bytes.NewReader(render(t, "prometheus", r)))
		must(t, err)
		for name, family := range families {
			for _, metric := range family.GetMetric() {
				line := strings.TrimPrefix(name, "kubectl_safety_")
				for _, label := range metric.GetLabel() {
					line += " " + label.GetValue()
				}
				all = append(all, fmt.Sprint(line, " ", metric.GetGauge().GetValue()))
			}
		}
		return all
	}
	for r, wanted := range map[*api.Report][]string{
		clean:           {"scan_complete 1", "findings p.fires critical 0", "scan_timestamp_seconds 1e+09"},
		reportOn(nasty): {"scan_complete 0", "findings p.fires critical 1", "rule_status p.blind incomplete 1", "pool_addresses " + text.Safe(nasty) + " leaked 1"},
	} {
		got := samples(r)
		for _, want := range wanted {
			if !slices.Contains(got, want) || slices.Contains(got, "findings p.blind warning 0") {
				t.Errorf("want %q, and no zero for a blind rule: %q", want, got)
			}
		}
	}
}

// outline is a page's elements with their attribute names, and its text.
func outline(t *testing.T, page []byte) (elements []string, words string) {
	root, err := html.Parse(bytes.NewReader(page))
	must(t, err)
	for node := range root.Descendants() {
		if node.Type == html.TextNode {
			words += node.Data
			continue
		}
		elements = append(elements, node.Data)
		for _, attribute := range node.Attr {
			elements = append(elements, "@"+attribute.Key)
		}
	}
	return elements, words
}

func TestPagesHaveTheSameShapeWhateverTheText(t *testing.T) {
	github := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(unsafely.WithUnsafe()))
	for format, toHTML := range map[string]func([]byte) []byte{
		"html": func(page []byte) []byte { return page },
		"markdown": func(source []byte) []byte {
			var page bytes.Buffer
			must(t, github.Convert(source, &page))
			return page.Bytes()
		},
	} {
		want, _ := outline(t, toHTML(render(t, format, reportOn("plain"))))
		for _, subject := range []string{nasty, "1. first", "- item", "    code", "a@x.test"} {
			got, words := outline(t, toHTML(render(t, format, reportOn(subject))))
			if !slices.Equal(got, want) || strings.Count(words, strings.TrimSpace(text.Safe(subject))) < 8 {
				t.Errorf("%s, %q:\n got %v\nwant %v\n%s", format, subject, got, want, words)
			}
		}
		if slices.ContainsFunc(want, func(name string) bool { return name == "script" || name == "link" || name == "@src" }) {
			t.Errorf("%s is not self-contained: %v", format, want)
		}
		if _, words := outline(t, toHTML(render(t, format, clean))); !strings.Contains(words, "No problems found.") {
			t.Errorf("%s: %s", format, words)
		}
	}
}
