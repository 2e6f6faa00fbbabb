package state

import (
	"slices"
	"strings"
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

func TestTagsFindEachValue(t *testing.T) {
	long := strings.Repeat("x", 20000) // Its length takes three bytes.
	tags := TagsOf(Tag{"c", "3"}, Tag{"b", ""}, Tag{"a", long}).With("d", "").With("c", "changed")
	values := map[string]string{"a": long, "b": "", "c": "changed", "d": ""}
	digest := strings.Repeat("0f", 32)
	for _, value := range []string{digest, strings.ToUpper(digest), digest[1:], digest + "00", digest[:31] + "x" + digest[32:], "d" + digest[:32]} {
		values["like "+value] = value
		tags = tags.With("like "+value, value)
	}
	for key, want := range values {
		if got, found := tags.Lookup(key); got != want || !found {
			t.Errorf("%s: got %.20q, %t", key, got, found)
		}
	}
	onlyC := tags.Only(func(key string) bool { return key == "c" })
	if onlyC.Has("a") || !onlyC.Equal(TagsOf(Tag{"c", "changed"})) || onlyC.Equal(TagsOf(Tag{"c", "3"})) {
		t.Errorf("got %v", onlyC.All())
	}
}
