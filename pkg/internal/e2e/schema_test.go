package e2e

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// schemas are the published ones, closed: a field that they do not describe is an error here.
var schemas = sync.OnceValue(func() map[string]*jsonschema.Schema {
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.UseLoader(closingLoader{})
	all := map[string]*jsonschema.Schema{}
	for _, name := range []string{"report", "plan", "probe", "journal", "snapshot", "ignore", "history", "evidence", "fleet", "watch"} {
		all[name] = compiler.MustCompile(filepath.Join("..", "..", "..", "docs", "schemas", name+".json"))
	}
	return all
})

type closingLoader struct{ jsonschema.FileLoader }

func (l closingLoader) Load(url string) (any, error) {
	document, err := l.FileLoader.Load(url)
	closeObjects(document)
	return document, err
}

func closeObjects(node any) {
	if schema, ok := node.(map[string]any); ok {
		if schema["type"] == "object" && schema["properties"] != nil {
			schema["additionalProperties"] = false
		}
		for _, child := range schema {
			closeObjects(child)
		}
	}
}

func violation(schema, document string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(document))
	if err != nil {
		return err
	}
	if fields, ok := value.(map[string]any); ok && schema == "" {
		schema = map[any]string{"RepairPlan": "plan", "ProbeResult": "probe", "Report": "report", "Inspection": "report", "History": "history", "NodeEvidence": "evidence", "FleetReport": "fleet"}[fields["kind"]]
	}
	return schemas()[schema].Validate(value)
}

// conforms checks printed JSON against the schema of its kind.
func conforms(t testing.TB, document string) {
	t.Helper()
	if err := violation("", document); err != nil {
		t.Error(err)
	}
}

func linesConform(t testing.TB, schema, lines string) {
	t.Helper()
	for line := range strings.Lines(lines) {
		// A killed run may leave half a line.
		if !strings.HasSuffix(line, "}\n") {
			continue
		}
		if err := violation(schema, line); err != nil {
			t.Errorf("%v\n%s", err, line)
		}
	}
}

func (u user) checkJournals() {
	paths, _ := filepath.Glob(u.path(".local/state/kubectl-safety/*/*.jsonl"))
	for _, path := range paths {
		linesConform(u.t, "journal", read(u.t, path))
	}
}

func gunzipped(t testing.TB, path string) string {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	must(t, err)
	content, err := io.ReadAll(unpacked)
	must(t, err)
	return string(content)
}

func TestSchemasNoticeDrift(t *testing.T) {
	t.Parallel()
	report := newUser(t).run(0, "demo", "-o", "json").stdout
	conforms(t, report)
	for old, drifted := range map[string]string{`"repairable"`: `"mendable"`, `"critical"`: `"fatal"`, `"summary"`: `"extra": 1, "summary"`} {
		if violation("report", strings.Replace(report, old, drifted, 1)) == nil {
			t.Errorf("%s passes for %s", drifted, old)
		}
	}
}
