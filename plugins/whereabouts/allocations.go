package whereabouts

import (
	"cmp"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// allocation has no time, node or pod UID. ID is the sandbox's, which no Pod shows.
type allocation struct {
	ID     string `json:"id"`
	PodRef string `json:"podref"`
	IfName string `json:"ifname,omitempty"`
}

// UnmarshalJSON turns a malformed entry into an empty one, which is reported
// and never repaired, instead of failing the list of every pool.
func (a *allocation) UnmarshalJSON(data []byte) error {
	type plain allocation
	var parsed plain
	if json.Unmarshal(data, &parsed) == nil {
		*a = allocation(parsed)
	}
	return nil
}

// allocations is a JSON object of allocations, kept as a list in the order of their keys.
type allocations []packedAllocation

// packedAllocation has exported fields so that equal strings are kept once.
type packedAllocation struct {
	// Key should be the decimal offset from the start of the pool's range.
	Key            string
	PodRef, IfName string
	Sandbox        state.HexID
	// OtherID is set in place of Sandbox if the id has another form.
	OtherID *string
}

func (a allocation) pack(key string) packedAllocation {
	packed := packedAllocation{Key: key, PodRef: a.PodRef, IfName: a.IfName}
	if id, ok := state.ParseHexID(a.ID); ok {
		packed.Sandbox = id
	} else {
		packed.OtherID = new(a.ID)
	}
	return packed
}

func (p *packedAllocation) unpack() allocation {
	if p.OtherID != nil {
		return allocation{ID: *p.OtherID, PodRef: p.PodRef, IfName: p.IfName}
	}
	return allocation{ID: p.Sandbox.String(), PodRef: p.PodRef, IfName: p.IfName}
}

func (all allocations) get(key string) (allocation, bool) {
	index, found := all.find(key)
	if !found {
		return allocation{}, false
	}
	return all[index].unpack(), true
}

func (all allocations) find(key string) (index int, found bool) {
	return slices.BinarySearchFunc(all, key, func(p packedAllocation, key string) int { return byOffset(p.Key, key) })
}

func byOffset(a, b string) int {
	if len(a) != len(b) {
		return cmp.Compare(len(a), len(b))
	}
	return cmp.Compare(a, b)
}

// byKey keeps the difference between null and an empty object.
func (all allocations) byKey() map[string]allocation {
	if all == nil {
		return nil
	}
	byKey := make(map[string]allocation, len(all))
	for i := range all {
		byKey[all[i].Key] = all[i].unpack()
	}
	return byKey
}

// MarshalJSONTo writes the object as Whereabouts has it.
func (all allocations) MarshalJSONTo(out *jsontext.Encoder) error {
	return jsonv2.MarshalEncode(out, all.byKey())
}

// UnmarshalJSONFrom reads the object as Whereabouts has it.
func (all *allocations) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	byKey := all.byKey()
	if err := jsonv2.UnmarshalDecode(in, &byKey); err != nil {
		return err
	}
	if byKey == nil {
		*all = nil
		return nil
	}
	*all = make(allocations, 0, len(byKey))
	for key, a := range byKey {
		*all = append(*all, a.pack(key))
	}
	slices.SortFunc(*all, func(a, b packedAllocation) int { return byOffset(a.Key, b.Key) })
	return nil
}
