package whereabouts

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/check"
)

func randomAllocations(r *rand.Rand) []byte {
	const id = "f9863b6fa829fa6e80ffce0a30779b91c9affd96c0ee47f303c2c000b84a7b24"
	oneOf := func(values ...any) any { return values[r.IntN(len(values))] }
	keys := []string{"0", "1", "2", "10", "11", "01", "+1", "-1", "", "x", "9223372036854775808"}
	byKey := map[string]any{}
	for range r.IntN(len(keys)) {
		wellFormed := map[string]any{
			"id":     oneOf(id, id, id[:12], id+"0", strings.ToUpper(id), strings.Repeat("0", 64), strings.Repeat("z", 64), "", nil),
			"podref": oneOf("shop/web", "shop/web", "web", "", nil),
			"ifname": oneOf("net1", "", nil),
		}
		byKey[keys[r.IntN(len(keys))]] = oneOf(wellFormed, wellFormed, wellFormed, nil, "text", map[string]any{"id": 1})
	}
	return check.JSON(oneOf(byKey, byKey, byKey, nil))
}

func TestPackingLosesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		data := randomAllocations(r)
		var want map[string]allocation
		var got allocations
		if err := json.Unmarshal(data, &want); err != nil {
			t.Fatal(err)
		}
		if err := json.Unmarshal(data, &got); err != nil || !bytes.Equal(check.JSON(got), check.JSON(want)) {
			t.Fatalf("got %s (%v)\nwant %s", check.JSON(got), err, check.JSON(want))
		}
		for key, a := range want {
			if found, ok := got.get(key); !ok || found != a {
				t.Fatalf("%s: key %q has %v, %t", data, key, found, ok)
			}
		}
		if _, ok := got.get("3"); ok {
			t.Fatalf("%s has key 3", data)
		}
	}
}
