package state

import (
	"cmp"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	json "github.com/go-json-experiment/json/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Tags is a small string map, such as labels, kept as a sorted slice because
// 150,000 Go maps do not fit the memory budget. It satisfies labels.Labels.
type Tags []Tag

// Tag is one entry of Tags.
type Tag struct{ Key, Value string }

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

// Match reports whether a selector selects these labels. One that is nil or invalid selects nothing.
func (t Tags) Match(selector *metav1.LabelSelector) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(t)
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
	return jsonv2.Unmarshal(data, (*tagReader)(t), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// tagReader fills Tags without a map in between.
type tagReader Tags

func (t *tagReader) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*t = nil
	switch opening, err := in.ReadToken(); {
	case err != nil, opening.Kind() == 'n':
		return err
	case opening.Kind() != '{':
		return fmt.Errorf("labels and annotations are maps, and %.40q is none", opening.String())
	}
	tags := make(Tags, 0, 16)
	for in.PeekKind() != '}' {
		key, keyErr := readText(in)
		value, valueErr := readText(in)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return err
		}
		tags = append(tags, Tag{key, value})
	}
	slices.Reverse(tags) // Of two with one key, the last counts.
	slices.SortStableFunc(tags, func(a, b Tag) int { return cmp.Compare(a.Key, b.Key) })
	*t = append(*t, slices.CompactFunc(tags, func(a, b Tag) bool { return a.Key == b.Key })...)
	_, err := in.ReadToken()
	return err
}

// readText returns a string's value, "" for null, and any other value as it is written.
func readText(in *jsontext.Decoder) (string, error) {
	if in.PeekKind() == '"' {
		token, err := in.ReadToken()
		return token.String(), err
	}
	value, err := in.ReadValue()
	if value.Kind() == 'n' {
		return "", err
	}
	return string(value), err
}
