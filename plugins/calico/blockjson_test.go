package calico

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

const (
	plainSandbox   = "5a4685c8da1d2514c96dd049203581557f86fb3521928ab2b7ffcfacb3ab175f"
	plainTimestamp = "2026-03-04 05:06:07.12345678 +0000 UTC"
)

// sometimes returns the usual value, or now and then an odd one.
func sometimes(r *rand.Rand, usual any, odd ...any) any {
	if r.IntN(6) > 0 {
		return usual
	}
	return odd[r.IntN(len(odd))]
}

// absent stands for a field that is left out.
type absent struct{}

func object(fields map[string]any) map[string]any {
	for key, value := range fields {
		if _, omit := value.(absent); omit {
			delete(fields, key)
		}
	}
	return fields
}

func randomAttribute(r *rand.Rand) any {
	start := sometimes(r, "k8s-pod-network.", "", ".", "other.net.", "shop.", "net.vmi.", "net\r.")
	id := sometimes(r, plainSandbox, "", "web", plainSandbox[:12], plainSandbox+"0", strings.ToUpper(plainSandbox),
		plainSandbox+"\reth0", strings.Repeat("0", 64), strings.Repeat("g", 64))
	secondary := object(map[string]any{
		"namespace": sometimes(r, "shop", absent{}, "", nil, 7),
		"pod":       sometimes(r, "web", absent{}, "", plainSandbox),
		"node":      sometimes(r, "node-1", absent{}, "", "node-2"),
		"timestamp": sometimes(r, plainTimestamp, absent{}, "", "yesterday", "2026-03-04 05:06:07.10 +0000 UTC", "2026-03-04 05:06:07 +0100 CET",
			"1970-01-01 00:00:00 +0000 UTC", "0001-01-01 00:00:00 +0000 UTC", "1969-01-01 00:00:00 +0000 UTC"),
		fmt.Sprint(sometimes(r, "type", "vmi-name", "colour")): sometimes(r, absent{}, "", "x"),
	})
	return sometimes(r, object(map[string]any{
		"handle_id":           sometimes(r, fmt.Sprint(start, id), absent{}, nil),
		"secondary":           sometimes(r, secondary, absent{}, nil, map[string]any{}),
		"alternateOwnerAttrs": sometimes(r, absent{}, nil, map[string]any{"pod": "twin"}),
		"releasedAt":          sometimes(r, absent{}, "", "2026-03-04T05:06:07Z"),
	}), nil, map[string]any{"future": 1})
}

func randomBlockSpec(r *rand.Rand) []byte {
	var allocations, attributes []any
	numbers := map[string]any{}
	for ordinal := range r.IntN(9) {
		allocations = append(allocations, sometimes(r, ordinal, nil, 0, -1, -2, 99, 32767, 32768, 1<<40))
		attributes = append(attributes, randomAttribute(r))
		key := sometimes(r, ordinal, "", "01", "+1", "-1", "-0", "x", 4095, 4096, 1<<40)
		numbers[fmt.Sprint(key)] = sometimes(r, r.Uint64(), 0, nil)
	}
	return check.JSON(object(map[string]any{
		"cidr":                        sometimes(r, "10.0.0.0/29", "fd00::/125", "nonsense", absent{}),
		"allocations":                 sometimes(r, allocations, nil, []any{}, absent{}),
		"unallocated":                 sometimes(r, []int{7}, nil, []any{}, []int{-1, 99}),
		"attributes":                  sometimes(r, attributes, nil, []any{}, absent{}),
		"sequenceNumber":              sometimes(r, r.Uint64(), 0, nil, absent{}),
		"sequenceNumberForAllocation": sometimes(r, numbers, nil, absent{}),
		"deleted":                     sometimes(r, absent{}, true, false),
		"future":                      sometimes(r, absent{}, true),
	}))
}

func TestPackingLosesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	packed := 0
	for range 2000 {
		data := randomBlockSpec(r)
		var raw blockJSON
		var spec, reread blockSpec
		if err := raw.decode(data); err != nil {
			t.Fatalf("%s: %v", data, err)
		}
		want := check.JSON(raw)
		if err := json.Unmarshal(data, &spec); err != nil || !bytes.Equal(check.JSON(spec), want) {
			t.Fatalf("got %s (%v)\nwant %s", check.JSON(spec), err, want)
		}
		if err := json.Unmarshal(want, &reread); err != nil || !bytes.Equal(check.JSON(reread), want) {
			t.Fatalf("read again, got %s (%v)\nwant %s", check.JSON(reread), err, want)
		}
		for ordinal := range 9 {
			number, present := spec.Sequences.at(ordinal)
			if wantNumber, wantPresent := raw.Sequences[strconv.Itoa(ordinal)]; number != wantNumber || present != wantPresent {
				t.Fatalf("%s: ordinal %d has sequence %d, %t", data, ordinal, number, present)
			}
		}
		for i, a := range spec.Attributes {
			checkAttribute(t, a, raw.Attributes[i])
			if a.isPacked() {
				packed++
			}
		}
	}
	if packed < 500 {
		t.Errorf("only %d attributes were packed", packed)
	}
}

// checkAttribute compares what the rules read of an attribute with what its JSON says.
func checkAttribute(t *testing.T, a attribute, raw attributeJSON) {
	t.Helper()
	id, _, _ := strings.Cut(raw.Handle, "\r")
	sandbox, fields := id[strings.LastIndex(id, ".")+1:], raw.Secondary
	got := []string{a.handle(), a.handleID(), a.sandbox(), a.Namespace, a.Pod, a.node(), a.timestamp()}
	want := []string{raw.Handle, id, sandbox, fields.Get("namespace"), fields.Get("pod"), fields.Get("node"), fields.Get("timestamp")}
	if !slices.Equal(got, want) || !slices.Equal(a.unknownToAPod(), raw.unknownToAPod()) {
		t.Fatalf("%s reads as %q", check.JSON(raw), got)
	}
	if a.isPods() != raw.isPods() || a.cooling() != (raw.ReleasedAt != "" && raw.Handle == "") {
		t.Fatalf("%s: isPods %t, cooling %t", check.JSON(raw), a.isPods(), a.cooling())
	}
	wantNetwork, wantNamed := strings.CutSuffix(id, "."+sandbox)
	wantNamed = wantNamed && raw.isPods() && id != a.Namespace+"."+a.Pod
	if network, named := a.network(); named != wantNamed || named && network != wantNetwork {
		t.Fatalf("%s has network %q, %t", check.JSON(raw), network, named)
	}
}

func TestAPodsAttributeIsPacked(t *testing.T) {
	a := newAttribute("k8s-pod-network."+plainSandbox, map[string]string{"namespace": "shop", "pod": "web", "node": "node-1", "timestamp": plainTimestamp})
	if !a.isPacked() || a.Created == 0 {
		t.Errorf("got %+v", a)
	}
}
