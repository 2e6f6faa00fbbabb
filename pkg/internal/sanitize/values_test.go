package sanitize

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// awkward are values as people write them, which YAML libraries tend to print as something else.
var awkward = []string{
	">\n  one\n  two\n\n  three\n    indented\n  four", ">-\n  a\n   b\n  c", ">+\n  kept\n\n", "|\n  a\n\n  b", "|2\n    leading\n  b", "|+\n  a\n\n", "|-\n\n  late",
	"one\n  two\n\n  three", `"a\tb\n c \u00e9 \U0001F600"`, "'it''s\n\n  here'", "yes", "No", "0777", "0x1F", "1_000", "1e3", "1.50", "~", "", "null", `""`,
	"2030-01-01", "2030-01-01T00:00:00Z", "12:30", "{a: , b: 2030-01-01, c: [on, 'off']}", "[]", "!!str 5", "!!binary aGk=", "*shared",
	"{a: 1, a: 2}", "{a: 1, <<: *shared}", "{<<: *shared, a: 1}", "{<<: [*shared, {a: 3, c: 4}]}", "plain # note",
}

func drawFields(random *rand.Rand, indent string) string {
	var fields string
	for range 1 + random.IntN(5) {
		value := strings.ReplaceAll(awkward[random.IntN(len(awkward))], "\n", "\n"+indent)
		fields += fmt.Sprintf("%sk%d: %s\n", indent, random.IntN(6), value)
	}
	return fields
}

func TestEveryOtherValueStaysAsKubectlReadsIt(t *testing.T) {
	const template = `apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: a, uid: kept, annotations: {}}
  base: &shared {a: 2, b: [x]}
  data:
%s- apiVersion: v1
  kind: PersistentVolume
  metadata: {name: pv-1%s, annotations: {}}
  spec:
    persistentVolumeReclaimPolicy: %s
    claimRef: {name: data}
%s`
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		other, own := drawFields(random, "    "), drawFields(random, "    ")
		given := fmt.Sprintf(template, other, ", uid: old", "Delete", own)
		want, err := yaml.YAMLToJSON(fmt.Appendf(nil, template, other, "", "Retain", own))
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		result, err := Files([]string{"-"}, strings.NewReader(given))
		if err != nil {
			t.Fatalf("seed %d: %v\n%s", seed, err, given)
		}
		if got, err := yaml.YAMLToJSON(result.Text); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("seed %d: %v\n got %s\nwant %s", seed, err, got, want)
		}
	}
}

func TestAnAliasBehindADuplicateKeyIsRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a0: &a%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for _, hidden := range []string{"a0: &a0 [*a0]\n", laughs} {
		if _, err := Files([]string{"-"}, strings.NewReader("apiVersion: v1\nkind: PersistentVolume\n"+hidden+"a0: 1\n")); err == nil {
			t.Errorf("it read %s", hidden)
		}
	}
}

func TestALongListIsPrintedItemByItemAndAHugeObjectIsRefused(t *testing.T) {
	volume := func(metadata string, values int) string {
		return fmt.Sprintf("{apiVersion: v1, kind: PersistentVolume, metadata: {name: a%s}, x: [%s]}", metadata, strings.Repeat("1,", values))
	}
	list := func(item string) string { return "{apiVersion: v1, kind: List, items: [" + item + ", " + item + "]}" }

	want, err := yaml.YAMLToJSON([]byte(list(volume("", maxEncodedNodes/2))))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := yaml.YAMLToJSON(sanitized(t, list(volume(", uid: old", maxEncodedNodes/2))).Text); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%v: got %.200s", err, got)
	}
	if _, err := Files([]string{"-"}, strings.NewReader(volume(", uid: old", maxEncodedNodes))); !errors.Is(err, errTooLarge) {
		t.Errorf("a huge object gave %v", err)
	}
}

func TestEveryDocumentKeepsItsOwnFields(t *testing.T) {
	const volume, other = "apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: a, uid: old}\n", "data: {a: \"\\u0085\\u007f\"}\napiVersion: v1\nkind: ConfigMap\n"
	want, _ := yaml.YAMLToJSON([]byte(other))
	jsonFile := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(jsonFile, want, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		text  string
		paths []string
	}{
		"after an end marker":  {text: volume + "...\n" + other},
		"after a directive":    {text: "%YAML 1.1\n---\n" + volume + "...\n%YAML 1.1\n---\n" + other},
		"beside its separator": {text: volume + `--- {data: {a: "\u0085\u007f"}, apiVersion: v1, kind: ConfigMap}`},
		"JSON among YAML":      {text: volume, paths: []string{jsonFile}},
	} {
		result, err := Files(append([]string{"-"}, c.paths...), strings.NewReader(c.text))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		documents := bytes.Split(result.Text, []byte("---\n"))
		if got, err := yaml.YAMLToJSON(documents[len(documents)-1]); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s: %v\n%s", name, err, result.Text)
		}
	}
	// kubectl prints this key first, and people write it last.
	_, err := Files([]string{"-"}, strings.NewReader(volume+"allowVolumeExpansion: true\napiVersion: storage.k8s.io/v1\nkind: StorageClass\n"))
	if err == nil || !strings.HasPrefix(err.Error(), "stdin:5: two objects are not separated") {
		t.Errorf("a key between two outputs: %v", err)
	}
}
