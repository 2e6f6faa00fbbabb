package sanitize

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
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
