package report

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"sigs.k8s.io/yaml"
)

func TestYAMLInPiecesReadsLikeItsJSON(t *testing.T) {
	texts := []string{"plain", "two\nlines\n\n", "  indented\n\nfirst", "yes", "007", "a: b # c", strings.Repeat("long words ", 40), ""}
	var findings []map[string]any
	for i := range 3000 {
		findings = append(findings, map[string]any{"id": fmt.Sprint(i), "summary": texts[i%len(texts)], "evidence": texts[:i%3], "count": i})
	}
	document := map[string]any{
		"kind": "Fleet", "note": strings.Repeat("x\n", yamlPieceBytes),
		"clusters": []any{map[string]any{"context": "no", "report": map[string]any{"findings": findings}}, "small", findings},
	}
	var out, asJSON bytes.Buffer
	if err := writeYAML(&out, document, Options{}); err != nil || !strings.HasPrefix(out.String(), "clusters:\n") {
		t.Fatalf("%v\n%.200s", err, &out)
	}
	if err := writeJSON(&asJSON, document, Options{}); err != nil {
		t.Fatal(err)
	}
	var got, want any
	if err := json.Unmarshal(asJSON.Bytes(), &want); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal(out.Bytes(), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the YAML reads differently: %v\n%.2000s", err, &out)
	}
}

func TestYAMLInPiecesHasItsKeysSorted(t *testing.T) {
	document := struct {
		Summary string `json:"summary"`
		Kind    string `json:"kind"`
	}{strings.Repeat("x", yamlPieceBytes), "Report"}
	var out bytes.Buffer
	if err := writeYAML(&out, document, Options{}); err != nil || !strings.HasPrefix(out.String(), "kind: Report\nsummary:") {
		t.Errorf("%v\n%.200s", err, &out)
	}
}
