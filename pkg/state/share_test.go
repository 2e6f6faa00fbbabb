package state

import (
	standard "encoding/json" //nolint:depguard // An outside plugin may use it.
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"unsafe"

	json "github.com/go-json-experiment/json/v1"
)

func decodePod(t *testing.T, text string) *Pod {
	t.Helper()
	pod := &Pod{}
	if err := json.Unmarshal([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

// replica differs from the other pods of its workload as real ones do.
func replica(t *testing.T, workload string, n int) *Pod {
	t.Helper()
	return decodePod(t, fmt.Sprintf(`{
		"metadata": {"name": "%[1]s-%[2]d", "labels": {"app": %[1]q}, "annotations": {"sandbox": "%[2]d"}, "ownerReferences": [{"name": %[1]q}]},
		"spec": {"nodeName": "node-%[2]d", "restartPolicy": "Always", "containers": [{"name": %[1]q}],
			"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": {"matchLabels": {"a": "1", "b": "2"}}}]}}},
		"status": {"phase": "Running", "podIP": "10.0.0.%[2]d", "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": "2030-01-01T00:0%[2]d:30Z"}],
			"containerStatuses": [{"name": %[1]q, "state": {"running": {"startedAt": "2030-01-01T00:00:0%[2]dZ"}}}]}}`, workload, n))
}

func TestThePodsOfAWorkloadShareAllButTheirOwn(t *testing.T) {
	web1, db, web2 := replica(t, "web", 1), replica(t, "db", 1), replica(t, "web", 2)
	sharer := NewSharer()
	for _, pod := range []*Pod{web1, db, web2} {
		sharer.Share(pod)
	}
	for part, shared := range map[string]bool{
		"the labels and owners":   web1.Common == web2.Common,
		"the annotations' keys":   web1.Annotations.packed.keys.list == web2.Annotations.packed.keys.list,
		"the spec":                web1.Spec.Blueprint == web2.Spec.Blueprint,
		"the status":              web1.Status.shape == web2.Status.shape,
		"the policy of workloads": web1.Spec.PodPolicy == db.Spec.PodPolicy,
		"the node's name":         unsafe.StringData(web1.Spec.NodeName) == unsafe.StringData(db.Spec.NodeName),
	} {
		if !shared {
			t.Errorf("%s is kept twice", part)
		}
	}
	if !reflect.DeepEqual(web2, replica(t, "web", 2)) {
		t.Errorf("sharing has changed the pod into %+v", web2)
	}
}

func TestAPodFitsItsSizeClass(t *testing.T) {
	if size := unsafe.Sizeof(Pod{}); size > 128 {
		t.Errorf("a Pod takes %d bytes; the next size class costs the largest cluster 2.4 MB, so put the new field in a shared part", size)
	}
}

func TestAnAdoptedRecordLendsItsPartsAndStaysAsItIs(t *testing.T) {
	listed, changed := replica(t, "web", 1), replica(t, "web", 2)
	before := *listed
	sharer := NewSharer()
	sharer.Share(replica(t, "web", 3))
	sharer.Adopt(listed)
	sharer.Share(changed)
	if changed.Spec.Blueprint != before.Spec.Blueprint || changed.Common != before.Common {
		t.Error("the new record has parts of its own")
	}
	if listed.Spec.Blueprint != before.Spec.Blueprint || !reflect.DeepEqual(listed, replica(t, "web", 1)) {
		t.Error("the adopted record has changed")
	}
}

func TestACopyIsChangedWithoutItsNeighbours(t *testing.T) {
	first, second := replica(t, "web", 1), replica(t, "web", 2)
	sharer := NewSharer()
	sharer.Share(first)
	sharer.Share(second)
	copied := *first
	copied.Unshare().Deleted = 1
	copied.Spec.Unshare()
	copied.Spec.HostNetwork, copied.Spec.Containers = true, nil
	if !reflect.DeepEqual(second, replica(t, "web", 2)) {
		t.Errorf("the neighbour is now %+v", second)
	}
}

// mixed has each kind of field that a plugin's record may have.
type mixed struct {
	Meta
	Parts []*mixedPart
}

type mixedPart struct {
	Texts  []string
	Flag   *bool
	Counts map[string]int
	Ratio  float64
	Raw    [2]byte
	Extra  any
	hidden []int8
}

func randomMixed(seed uint64) *mixed {
	random := rand.New(rand.NewPCG(seed, 0))
	record := &mixed{}
	for range random.IntN(3) {
		part := &mixedPart{}
		// One field is set, so that parts often differ in little, or in nothing.
		choice := random.IntN(5)
		switch random.IntN(7) {
		case 0:
			part.Texts = [][]string{{}, {""}, {"", ""}, {"a", "b"}, {"a\x01b"}}[choice]
		case 1:
			part.Flag = new(choice > 2)
		case 2:
			part.Counts = []map[string]int{{}, {"a": 0}, {"a": 1}, {"b": 1}, {"a": 1, "b": 1}}[choice]
		case 3:
			part.Ratio = float64(choice) / 2
		case 4:
			part.Raw[choice%2] = 1
		case 5:
			part.Extra = []any{"a", "b", 0, 1, false}[choice]
		case 6:
			part.hidden = [][]int8{{}, {0}, {1}, {-1}, {0, 0}}[choice]
		}
		record.Parts = append(record.Parts, part)
	}
	return record
}

func TestSharingNeverChangesARecord(t *testing.T) {
	sharer := NewSharer()
	records := make([]*mixed, 20000) // This many make it forget several times.
	for seed := range records {
		records[seed] = randomMixed(uint64(seed))
		records[seed].Parts = append(records[seed].Parts, &mixedPart{Texts: []string{fmt.Sprint(seed)}})
		sharer.Share(records[seed])
	}
	for seed, got := range records {
		want := randomMixed(uint64(seed))
		want.Parts = append(want.Parts, &mixedPart{Texts: []string{fmt.Sprint(seed)}})
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %+v, want %+v", seed, got.Parts[0], want.Parts[0])
		}
	}
}

func TestEveryDecodedPodCanBeRead(t *testing.T) {
	for _, text := range []string{`{}`, `{"spec": null, "status": null, "metadata": null}`, `{"spec": {"nodeName": "a"}}`, `{"spec": {"volumes": []}}`} {
		pod := decodePod(t, text)
		if pod.Spec.HostNetwork || len(pod.Spec.Containers) > 0 || pod.Terminating() {
			t.Errorf("%s reads as %+v", text, pod)
		}
	}
}

func TestTheStandardLibraryDecodesAMetaToo(t *testing.T) {
	var meta Meta
	err := standard.Unmarshal([]byte(`{"uid": "u", "labels": {"app": "web"}, "finalizers": ["f"], "ownerReferences": [{"uid": "o"}]}`), &meta)
	got := fmt.Sprint(meta.UID, meta.Labels().All(), meta.Finalizers(), len(meta.Owners()), err)
	if want := "u [{app web}] [f] 1 <nil>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
