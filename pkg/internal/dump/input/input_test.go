package input

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

const (
	podYAML  = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: a\n  labels: {note: \"é\"}\n"
	nodeYAML = "apiVersion: v1\nkind: Node\nmetadata:\n  name: b\n"
	podJSON  = "{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"Pod\",\n  \"metadata\": {\"name\": \"a\", \"labels\": {\"note\": \"é\"}}\n}\n"
	nodeJSON = `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "b"}}` + "\n"
)

func objects(r io.Reader) ([]Object, error) {
	var all []Object
	err := Walk(Stdin, r, func(file File) error {
		return file.Read(Visitor{Object: func(object Object) error {
			all = append(all, object)
			return nil
		}})
	})
	return all, err
}

func summary(r io.Reader) string {
	all, err := objects(r)
	if err != nil {
		return err.Error()
	}
	var parts []string
	for _, object := range all {
		var fields struct {
			Metadata struct {
				Name   string
				Labels struct{ Note string }
			}
		}
		_ = object.Decode(&fields)
		parts = append(parts, object.APIVersion+"/"+object.Kind+"/"+fields.Metadata.Name+fields.Metadata.Labels.Note)
	}
	return strings.Join(parts, " ")
}

func item(document, indent string) string {
	return indent + "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  "+indent) + "\n"
}

func utf16(order unicode.Endianness, mark unicode.BOMPolicy) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
		return encoded
	}
}

func compressed(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

var shapes = map[string]string{
	"documents":       podYAML + "---\n" + nodeYAML,
	"empty documents": "---\n# nothing\n---\n" + podYAML + "...\n---\n\n--- # again\n" + nodeYAML + "---\n",
	"a tight comment": podYAML + "---# next\n" + nodeYAML,
	"appended":        podYAML + nodeYAML,
	"list":            "apiVersion: v1\nitems:\n" + item(podYAML, "") + item(nodeYAML, "") + "kind: List\nmetadata: {}\n",
	"indented list":   "kind: List\napiVersion: v1\nitems: # all\n" + item(podYAML, "  ") + "\n# between\n" + item(nodeYAML, "  "),
	"typed lists":     "apiVersion: v1\nitems:\n- metadata: {name: a, labels: {note: é}}\nkind: PodList\n---\nkind: NodeList\napiVersion: v1\nitems: [{metadata: {name: b}}]\n",
	"null items":      "apiVersion: v1\nitems: null\nkind: List\n---\n" + podYAML + "---\n" + nodeYAML,
	"bare sequence":   item(podYAML, "") + item(nodeYAML, ""),
	"anchors":         "items:\n- {apiVersion: &v v1, kind: Pod, metadata: &m {name: a, labels: {note: é}}}\n- {apiVersion: *v, kind: Node, metadata: {<<: *m, name: b, labels: {}}}\nkind: List\n",
	"a key twice":     "spec: 1\n" + podYAML + "spec: 2\n---\n" + nodeYAML,
	"early keys":      "action: a\n" + podYAML + "action: b\n" + nodeYAML,
	"arrays of lists": "[[" + podJSON + `], {"items": [` + nodeJSON + "]}]",
	"JSON values":     podJSON + nodeJSON,
	"JSON list":       `{"apiVersion": "v1", "items": [` + podJSON + "," + nodeJSON + `], "kind": "List", "novel": {"items": 1}}`,
	"JSON array":      "[" + podJSON + "," + nodeJSON + "]",
	"JSON typed":      `{"items": [{"metadata": {"name": "a", "labels": {"note": "é"}}}], "kind": "PodList", "apiVersion": "v1"}{"kind": "List", "items": null}` + nodeJSON,
	"JSON documents":  podJSON + "---\n" + nodeJSON,
	"JSON, then YAML": podJSON + "---\n" + nodeYAML,
	"YAML, then JSON": podYAML + "---\n" + nodeJSON,
}

func TestEveryShapeInEveryEncoding(t *testing.T) {
	for shape, text := range shapes {
		for saved, save := range map[string]func(string) string{
			"as is":            func(s string) string { return s },
			"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
			"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
			"pasted":           func(s string) string { return "```yaml\n" + s + "\n```\n" },
			"BOM":              func(s string) string { return "\uFEFF" + s },
			"no final newline": strings.TrimSpace,
			"warnings": func(s string) string {
				return "Warning: v1 is deprecated: use v2\nW0101 10:00:00.000000 1 x.go:1] slow\n\n" + s
			},
			"PowerShell": utf16(unicode.LittleEndian, unicode.UseBOM), "UTF-16BE": utf16(unicode.BigEndian, unicode.UseBOM),
			"gzip": compressed,
		} {
			if got := summary(strings.NewReader(save(text))); got != "v1/Pod/aé v1/Node/b" {
				t.Errorf("%s, %s: %s", shape, saved, got)
			}
		}
	}
}

func TestLinesStayTrueAcrossBatches(t *testing.T) {
	const count = 8000
	for head, entry := range map[string]string{"Warning: x\nkind: List\nitems:\n": item(podYAML, ""), "Warning: x\n\n[\n": podJSON} {
		separator, tail := "", ""
		if entry == podJSON {
			separator, tail = ",", "]"
		}
		all, err := objects(strings.NewReader(head + strings.Repeat(entry+separator, count-1) + entry + tail))
		if err != nil || len(all) != count || all[count-1].At.Line != 4+5*(count-1) {
			t.Errorf("%v: %d objects, the last at %v", err, len(all), all[len(all)-1].At)
		}
	}
}

func TestAnAnchorReachesPastAShortBatch(t *testing.T) {
	filler := item(podYAML, "")
	count := 4 * batchBytes / len(filler)
	all, err := objects(strings.NewReader("kind: List\nitems:\n" + strings.Repeat(filler, count) + "- &first {kind: Node}\n" + strings.Repeat(filler, count) + "- *first\n"))
	if err != nil || len(all) != 2*count+2 || all[len(all)-1].Kind != "Node" {
		t.Errorf("%v: %d objects", err, len(all))
	}
}

// Documents are converted side by side.
func TestTheFirstFaultOfAFileIsTheOneReported(t *testing.T) {
	for name, later := range map[string]io.Reader{"broken": strings.NewReader("a: [\n"), "endless": &endless{text: "x"}} {
		var kinds []string
		text := io.MultiReader(strings.NewReader("kind: A\n---\nkind: B\n---\nkind: C\n  a: b\n---\nkind: D\n---\n"), later)
		err := Read("f", text, Visitor{Object: func(object Object) error {
			kinds = append(kinds, object.Kind)
			return nil
		}})
		if err == nil || !strings.HasPrefix(err.Error(), "f:6: ") || strings.Join(kinds, "") != "AB" {
			t.Errorf("%s: read %v, then %v", name, kinds, err)
		}
	}
}

func TestAKYAMLListIsReadInBatches(t *testing.T) {
	const count = 150_000 // It has too many values to be parsed whole.
	entry := "    kind: \"Pod\",\n    note: \"}, {\",\n"
	text := "---\n{\n  apiVersion: \"v1\",\n  items: [{\n" + strings.Repeat(entry+"  }, {\n", count-1) + entry + "  }],\n  kind: \"List\",\n}\n"
	all, err := objects(strings.NewReader(text))
	if err != nil || len(all) != count {
		t.Fatalf("%v: %d objects", err, len(all))
	}
	if line := all[count-1].At.Line; line != 4+3*(count-1) {
		t.Errorf("the last is on line %d", line)
	}
}

// endless repeats a text for ever, so that only a limit can end the read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[(e.read+i)%len(e.text)]
	}
	e.read += len(p)
	return len(p), nil
}

func TestLimits(t *testing.T) {
	laughs := "kind: Pod\na0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	then := func(head, repeated string) io.Reader {
		return io.MultiReader(strings.NewReader(head), &endless{text: repeated})
	}
	for name, c := range map[string]struct {
		in   io.Reader
		want string
	}{
		"JSON string":        {then(`{"kind": "`, "x"), "larger than 32 MiB"},
		"JSON item":          {then(`{"items": [{"a": [`, "1,"), "larger than 32 MiB"},
		"JSON nesting":       {then(`{"a": `, "["), "depth"},
		"YAML line":          {then("kind: ", "x"), "larger than 32 MiB"},
		"YAML object":        {then("kind: Pod\na:\n", "  - some words that fill the line, and a few more\n"), "larger than 32 MiB"},
		"short lines":        {then("", "y\n"), "values"},
		"comments":           {then("", "---\n#"+strings.Repeat(" ", 1<<10)+"\n"), "no object in it"},
		"empty lists":        {then("", "[]"), "5000000 objects"},
		"YAML nesting":       {strings.NewReader("kind: Pod\na: " + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000)), "depth"},
		"alias cycle":        {strings.NewReader("kind: Pod\na: &a [*a]"), "more than 200 levels"},
		"aliases":            {strings.NewReader(laughs), "aliases expand"},
		"no kinds":           {then("[", "{},"), "have no kind"},
		"bomb":               {then("", compressed(strings.Repeat("{}"+strings.Repeat(" ", 1<<15)+"\n", 256))), "times its size"},
		"flow sequence":      {strings.NewReader("kind: Pod\na: [" + strings.Repeat("1,", 2<<20) + "]"), "values"},
		"JSON values":        {strings.NewReader(`{"kind": "Pod", "a": [` + strings.Repeat("{},", 2<<20) + "{}]}"), "values"},
		"nested lists":       {strings.NewReader(strings.Repeat(`{"kind": "List", "items": [`, 2000) + strings.Repeat("]}", 2000)), "nested more than"},
		"Latin-1 YAML":       {strings.NewReader("kind: Pod\na: \xe9\n"), "not UTF-8"},
		"Latin-1 JSON":       {strings.NewReader("{\"kind\": \"Pod\", \"a\": \"\xe9\"}"), "not UTF-8"},
		"no byte order mark": {strings.NewReader(utf16(unicode.LittleEndian, unicode.IgnoreBOM)(podYAML)), "byte order mark"},
		"nested":             {strings.NewReader(compressed(compressed(compressed(compressed(compressed(podYAML)))))), "nested more than"},
	} {
		if got := summary(c.in); !strings.Contains(got, c.want) || !strings.HasPrefix(got, "stdin") {
			t.Errorf("%s: %.200s", name, got)
		}
	}
}

// kubectl's library reads one document and drops the rest, whichever line break comes before it.
func TestNoDocumentIsDroppedBehindAnother(t *testing.T) {
	for _, lineBreak := range []string{"\n", "\r\n", "\r", "\u0085", "\u2028", "\u2029"} {
		for _, separator := range []string{"---", "...", "%YAML 1.1" + lineBreak + "---"} {
			text := "apiVersion: v1\nkind: Pod\nmetadata: {name: a}" + lineBreak + separator + lineBreak + `{apiVersion: v1, kind: Node, metadata: {name: b}}`
			if all, err := objects(strings.NewReader(text)); err == nil && len(all) != 2 {
				t.Errorf("%q: %d objects and no error", text, len(all))
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range shapes {
		f.Add([]byte(text))
	}
	f.Add([]byte(compressed(podYAML)))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, err := objects(bytes.NewReader(data))
		if err != nil && !errors.As(err, new(*Error)) {
			t.Errorf("the error names no file: %v", err)
		}
		for _, object := range all {
			if !json.Valid(object.JSON) || object.At.Line < 1 {
				t.Errorf("line %d: %s", object.At.Line, object.JSON)
			}
		}
	})
}

// FuzzListsSurviveSplitting puts any text into the items of a list, as kubectl would print it.
func FuzzListsSurviveSplitting(f *testing.F) {
	f.Add("---\nkind: Pod\n- a", "items", uint8(2))
	f.Add("Warning: x\n==== START logs for ", "yes", uint8(1))
	f.Fuzz(func(t *testing.T, value, key string, count uint8) {
		one := map[string]any{"apiVersion": "v1", "kind": "Pod", "data": map[string]any{"k" + key: value, "list": []any{value}}}
		var items []any
		for range count%4 + 1 {
			items = append(items, one)
		}
		text, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
		var want struct{ Items []any }
		if err != nil || yaml.Unmarshal(text, &want) != nil {
			return
		}
		all, err := objects(bytes.NewReader(text))
		var got []any
		for _, object := range all {
			var decoded any
			_ = object.Decode(&decoded)
			got = append(got, decoded)
		}
		if err != nil || !reflect.DeepEqual(got, want.Items) {
			t.Errorf("%v\n got %q\nwant %q\n%s", err, got, want.Items, text)
		}
	})
}
