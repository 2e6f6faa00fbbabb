package calico

import (
	"errors"
	"maps"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"

	"github.com/kubectl-safety/kubectl-safety/pkg/state"
)

// blockJSON is a blockSpec as Calico and our snapshots have it. It takes several times the memory, and so is never kept.
type blockJSON struct {
	CIDR        string          `json:"cidr"`
	Affinity    string          `json:"affinity,omitempty"`
	Allocations []*int          `json:"allocations"`
	Unallocated []int           `json:"unallocated"`
	Attributes  []attributeJSON `json:"attributes"`
	// Sequence numbers start at a time in nanoseconds, which a float64 would round.
	Sequence  *uint64           `json:"sequenceNumber,omitempty"`
	Sequences map[string]uint64 `json:"sequenceNumberForAllocation,omitempty"`
	Deleted   bool              `json:"deleted,omitempty"`
	// Unknown is ours, so that a snapshot keeps it.
	Unknown []string `json:"unknownFields,omitempty"`
}

// attributeJSON is an attribute as Calico has it.
type attributeJSON struct {
	Handle     string     `json:"handle_id,omitempty"`
	Secondary  state.Tags `json:"secondary,omitzero"`
	Alternate  state.Tags `json:"alternateOwnerAttrs,omitzero"`
	ReleasedAt string     `json:"releasedAt,omitempty"`
}

var (
	blockFields = []string{
		"cidr", "affinity", "affinityClaimTime", "strictAffinity", "allocations", "unallocated", "attributes",
		"sequenceNumber", "sequenceNumberForAllocation", "deleted", "unknownFields",
	}
	attributeFields = []string{"handle_id", "secondary", "alternateOwnerAttrs", "releasedAt"}
)

// UnmarshalJSON reads the spec as Calico has it.
func (s *blockSpec) UnmarshalJSON(data []byte) error {
	var raw blockJSON
	err := raw.decode(data)
	*s = raw.pack()
	return err
}

// MarshalJSONTo writes the spec as Calico has it.
func (s blockSpec) MarshalJSONTo(out *jsontext.Encoder) error {
	return jsonv2.MarshalEncode(out, s.unpack())
}

// decode also notes the fields that we do not know, because Calico changes this format.
func (raw *blockJSON) decode(data []byte) error {
	known := struct {
		*blockJSON
		AffinityClaimTime json.RawMessage `json:"affinityClaimTime"`
		StrictAffinity    json.RawMessage `json:"strictAffinity"`
	}{blockJSON: raw}
	if jsonv2.Unmarshal(data, &known, jsonv2.RejectUnknownMembers(true)) == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	var nested struct {
		Attributes []map[string]json.RawMessage `json:"attributes"`
	}
	if err := errors.Join(json.Unmarshal(data, raw), json.Unmarshal(data, &fields), json.Unmarshal(data, &nested)); err != nil {
		return err
	}
	raw.Unknown = append(raw.Unknown, unknownKeys(fields, blockFields)...)
	for _, fields := range nested.Attributes {
		raw.Unknown = append(raw.Unknown, unknownKeys(fields, attributeFields)...)
	}
	raw.Unknown = slices.Compact(slices.Sorted(slices.Values(raw.Unknown)))
	return nil
}

func unknownKeys(fields map[string]json.RawMessage, known []string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(key string) bool { return slices.Contains(known, key) })
}

func (raw *blockJSON) pack() blockSpec {
	s := blockSpec{
		CIDR: raw.CIDR, Affinity: raw.Affinity, Allocations: packIndexes(raw.Allocations), Unallocated: raw.Unallocated,
		Sequence: raw.Sequence, Sequences: packSequences(raw.Sequences), Deleted: raw.Deleted, Unknown: raw.Unknown,
		parsed: parseBlock(raw.CIDR),
	}
	if raw.Attributes != nil {
		s.Attributes = make([]attribute, len(raw.Attributes))
	}
	var lastPacked attribute
	for i, one := range raw.Attributes {
		s.Attributes[i] = one.pack(lastPacked)
		if s.Attributes[i].isPacked() {
			lastPacked = s.Attributes[i]
		}
	}
	return s
}

func (s blockSpec) unpack() blockJSON {
	raw := blockJSON{
		CIDR: s.CIDR, Affinity: s.Affinity, Allocations: s.Allocations.unpack(), Unallocated: s.Unallocated,
		Sequence: s.Sequence, Sequences: s.Sequences.unpack(), Deleted: s.Deleted, Unknown: s.Unknown,
	}
	if s.Attributes != nil {
		raw.Attributes = make([]attributeJSON, len(s.Attributes))
	}
	for i, one := range s.Attributes {
		raw.Attributes[i] = one.unpack()
	}
	return raw
}
