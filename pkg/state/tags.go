package state

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Tags is a small string map, such as labels, kept as a sorted slice because
// 150,000 Go maps do not fit the memory budget. It satisfies labels.Labels.
type Tags []Tag

// Tag is one entry of Tags.
type Tag struct{ Key, Value string }

// tagsOf converts a map.
func tagsOf(entries map[string]string) Tags {
	tags := slices.Grow(Tags(nil), len(entries))
	for key, value := range entries {
		tags = append(tags, Tag{key, value})
	}
	slices.SortFunc(tags, func(a, b Tag) int { return cmp.Compare(a.Key, b.Key) })
	return tags
}

// Lookup returns the value of key and whether it is set.
func (t Tags) Lookup(key string) (string, bool) {
	for i := range t {
		if t[i].Key == key {
			return t[i].Value, true
		}
	}
	return "", false
}

// Get returns the value of key, or "".
func (t Tags) Get(key string) string {
	value, _ := t.Lookup(key)
	return value
}

// Has reports whether key is set.
func (t Tags) Has(key string) bool {
	_, ok := t.Lookup(key)
	return ok
}

// MarshalJSON writes a JSON object.
func (t Tags) MarshalJSON() ([]byte, error) {
	entries := make(map[string]string, len(t))
	for _, tag := range t {
		entries[tag.Key] = tag.Value
	}
	return json.Marshal(entries)
}

// UnmarshalJSON reads a JSON object. A value that YAML turned into a number or
// a boolean is kept as its text.
func (t *Tags) UnmarshalJSON(data []byte) error {
	var entries map[string]string
	if json.Unmarshal(data, &entries) == nil {
		*t = tagsOf(entries)
		return nil
	}
	var raw map[string]json.RawMessage
	if err := json.Unmarshal(data, &raw); err != nil {
		return err
	}
	entries = make(map[string]string, len(raw))
	for key, value := range raw {
		var text string
		if json.Unmarshal(value, &text) != nil {
			text = string(value)
		}
		entries[key] = text
	}
	*t = tagsOf(entries)
	return nil
}
