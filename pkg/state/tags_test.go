package state

import (
	"slices"
	"testing"

	json "github.com/go-json-experiment/json/v1"
)

func TestTagsReadAsAMapWould(t *testing.T) {
	for text, want := range map[string][]Tag{
		`null`:                              nil,
		`{}`:                                nil,
		`{"b": "2", "a": "\u00e9"}`:         {{"a", "é"}, {"b", "2"}},
		`{"a": "first", "a": "last"}`:       {{"a", "last"}},
		`{"a": 1.10, "b": true, "c": null}`: {{"a", "1.10"}, {"b", "true"}, {"c", ""}},
	} {
		got := TagsOf(Tag{"left", "over"})
		if err := json.Unmarshal([]byte(text), &got); err != nil || !slices.Equal(got.All(), want) {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{`[]`, `"a"`, `1`} {
		if err := json.Unmarshal([]byte(text), new(Tags)); err == nil {
			t.Errorf("%s was taken for a map", text)
		}
	}
}
