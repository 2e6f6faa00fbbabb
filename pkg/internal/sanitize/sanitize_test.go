package sanitize

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	untouched = `# Source: chart/templates/config.yaml
kind:   ConfigMap   # odd spacing stays
apiVersion: v1

metadata: {name: settings, uid: kept}
data:
    list: |
        ---
        kind: PersistentVolume
`
	exported = `# The database's disk.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: pv-1
  # A comment on a field that goes.
  uid: a
  annotations:
    pv.kubernetes.io/bound-by-controller: "yes"
spec:
  persistentVolumeReclaimPolicy: Delete # from the class
  accessModes:
  - ReadWriteOnce
  claimRef: {namespace: shop, name: data, uid: b, resourceVersion: "7"}
status:
  phase: Bound
---
kind: PersistentVolumeClaim
apiVersion: v1
metadata:
  namespace: shop
  name: data
  annotations:
    pv.kubernetes.io/bind-completed: "yes"
    team: "on"
spec:
  storageClassName: ""
`
	safe = `# The database's disk.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: pv-1
spec:
  persistentVolumeReclaimPolicy: Retain # from the class
  accessModes:
  - ReadWriteOnce
  claimRef: {namespace: shop, name: data}
---
kind: PersistentVolumeClaim
apiVersion: v1
metadata:
  namespace: shop
  name: data
  annotations:
    team: "on"
spec:
  storageClassName: ""
  volumeName: pv-1
`
)

func sanitized(t testing.TB, text string) *Result {
	t.Helper()
	result, err := Files([]string{"-"}, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestKeepsOrderCommentsAndOtherObjects(t *testing.T) {
	const comment = "# A comment on a field that goes.\n"
	want := untouched + "---\n" + safe
	for name, text := range map[string]string{
		"as written": untouched + "---\n" + exported,
		"CRLF, BOM":  "\uFEFF" + strings.ReplaceAll(untouched+"---\n"+exported, "\n", "\r\n"),
		"appended":   untouched + "---\n" + strings.Replace(exported, "---\n", "", 1),
	} {
		result := sanitized(t, text)
		got := string(result.Text)
		if !strings.Contains(got, comment) || strings.Replace(got, comment, "", 1) != want {
			t.Errorf("%s:\n%s", name, got)
		}
		if len(result.Warnings) > 0 || len(result.Unretained) != 1 {
			t.Errorf("%s: %q %q", name, result.Warnings, result.Unretained)
		}
		if again := sanitized(t, got); string(again.Text) != got || again.Notes[0] != "nothing needed to be changed" {
			t.Errorf("%s: a second pass changed it: %q", name, again.Notes)
		}
	}
}

func TestJSONStaysJSON(t *testing.T) {
	const list = `{"kind": "PersistentVolumeList", "apiVersion": "v1", "items": [
		{"spec": {"z": [1.50, true, null, "\ud83d\ude00 \"1\""], "claimRef": {"uid": "b", "name": "data"}}, "metadata": {"name": "pv-1"}}]}`
	const want = `{"kind":"PersistentVolumeList","apiVersion":"v1","items":[{"spec":{"z":[1.50,true,null,"😀\"1\""],"claimRef":{"name":"data"},` +
		`"persistentVolumeReclaimPolicy":"Retain"},"metadata":{"name":"pv-1"}}]}`
	if got := strings.Join(strings.Fields(string(sanitized(t, list).Text)), ""); got != want {
		t.Error(got)
	}
}

func TestAliasesHideNothingAndChangeNothingElse(t *testing.T) {
	got, err := yaml.YAMLToJSON(sanitized(t, `apiVersion: v1
kind: List
items:
- {apiVersion: x/v1, kind: Backup, metadata: {name: b}, spec: &spec {persistentVolumeReclaimPolicy: Delete, claimRef: {name: data, uid: old}}}
- {apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-1}, spec: {<<: *spec}}
`).Text)
	backup, volume, _ := strings.Cut(string(got), `"PersistentVolume"`)
	if err != nil || !strings.Contains(backup, "old") || !strings.Contains(backup, "Delete") || strings.Contains(volume, "old") || !strings.Contains(volume, "Retain") {
		t.Errorf("%v: %s", err, got)
	}
}

func TestWarnsOfHalfAPair(t *testing.T) {
	volume, claim, _ := strings.Cut(safe, "---\n")
	for text, want := range map[string]string{
		volume: "PVC shop/data, which is not in the input", claim: "PV pv-1, which is not in the input", untouched: "no PV or PVC",
		strings.Replace(volume, "claimRef", "other", 1): "not reserved for a PVC",
	} {
		if got := strings.Join(sanitized(t, text).Warnings, "\n"); !strings.Contains(got, want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}

func FuzzSanitize(f *testing.F) {
	f.Add(untouched + "---\n" + exported)
	f.Add(`{"kind": "PersistentVolume", "apiVersion": "v1", "metadata": {"uid": "a"}, "spec": {}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if result, err := Files([]string{"-"}, strings.NewReader(text)); err == nil && len(result.Text) == 0 {
			t.Errorf("objects were read from %q, and none was printed", text)
		}
	})
}
