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

// Tags is a small string map, such as labels. It satisfies labels.Labels, and its zero value is empty.
// Maps that differ only in their values, as Calico's annotations do from pod to pod, share their keys.
type Tags struct {
	_      [0]func() // With == it would compare addresses.
	packed *packedTags
}

type packedTags struct {
	keys   Items[string] // sorted
	values packedTexts
}

// Tag is one entry of Tags.
type Tag struct{ Key, Value string }

// TagsOf sorts the entries that it is given. Of two with one key, the last counts.
func TagsOf(entries ...Tag) Tags {
	if len(entries) == 0 {
		return Tags{}
	}
	slices.SortStableFunc(entries, func(a, b Tag) int { return cmp.Compare(a.Key, b.Key) })
	keys := make([]string, 0, len(entries))
	values := make([]byte, 0, 256)
	for i, entry := range entries {
		if overridden := i+1 < len(entries) && entries[i+1].Key == entry.Key; !overridden {
			keys = append(keys, entry.Key)
			values = appendValue(values, entry.Value)
		}
	}
	return Tags{packed: &packedTags{keys: ItemsOf(keys...), values: packedTexts(values)}}
}

// Keys returns the keys, sorted. The slice is shared.
func (t Tags) Keys() []string {
	if t.packed == nil {
		return nil
	}
	return t.packed.keys.All()
}

// Len is the number of entries.
func (t Tags) Len() int { return len(t.Keys()) }

// IsZero reports that there are no entries.
func (t Tags) IsZero() bool { return t.packed == nil }

// All returns the entries in a new slice, sorted by key.
func (t Tags) All() []Tag {
	if t.packed == nil {
		return nil
	}
	entries := make([]Tag, t.Len())
	for i, value := range t.packed.values.all() {
		entries[i] = Tag{t.Keys()[i], unpackValue(value)}
	}
	return entries
}

// Equal reports the same keys with the same values.
func (t Tags) Equal(other Tags) bool {
	return slices.Equal(t.Keys(), other.Keys()) && (t.IsZero() || t.packed.values == other.packed.values)
}

// With returns a copy in which key has this value.
func (t Tags) With(key, value string) Tags { return TagsOf(append(t.All(), Tag{key, value})...) }

// Only returns the entries whose key is wanted.
func (t Tags) Only(wanted func(key string) bool) Tags {
	if !slices.ContainsFunc(t.Keys(), func(key string) bool { return !wanted(key) }) {
		return t
	}
	return TagsOf(slices.DeleteFunc(t.All(), func(entry Tag) bool { return !wanted(entry.Key) })...)
}

// Lookup returns the value of key and whether it is set.
func (t Tags) Lookup(key string) (string, bool) {
	if i := slices.Index(t.Keys(), key); i >= 0 {
		return unpackValue(t.packed.values.at(i)), true
	}
	return "", false
}

// Get returns the value of key, or "".
func (t Tags) Get(key string) string {
	value, _ := t.Lookup(key)
	return value
}

// Has reports whether key is set.
func (t Tags) Has(key string) bool { return slices.Contains(t.Keys(), key) }

// Match reports whether a selector selects these labels. One that is nil or invalid selects nothing.
func (t Tags) Match(selector *metav1.LabelSelector) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(t)
}

// MarshalJSON writes a JSON object.
func (t Tags) MarshalJSON() ([]byte, error) {
	entries := make(map[string]string, t.Len())
	for _, tag := range t.All() {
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
	*t = tagReader{}
	switch opening, err := in.ReadToken(); {
	case err != nil, opening.Kind() == 'n':
		return err
	case opening.Kind() != '{':
		return fmt.Errorf("labels and annotations must be maps, but %.40q is not a map", opening.String())
	}
	tags := make([]Tag, 0, 16)
	for in.PeekKind() != '}' {
		key, keyErr := readText(in)
		value, valueErr := readText(in)
		if err := cmp.Or(keyErr, valueErr); err != nil {
			return err
		}
		tags = append(tags, Tag{key, value})
	}
	*t = tagReader(TagsOf(tags...))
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
